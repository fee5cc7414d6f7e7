"""Patterns as .gitignore has them, within limits that keep matching quick."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_PATTERN_LENGTH = 1_000
MAX_DOUBLE_STARS = 3
MAX_EXTRA_STARS = 2
"""Stars after the first in a file's or folder's name. Each multiplies the time of a mismatch."""


def ignore_spec(lines: Sequence[str]) -> "GitIgnoreSpec":
    """Compile the patterns. Raise ValueError for one that is malformed or exceeds a limit."""
    from pathspec import GitIgnoreSpec  # slow to import

    for line in lines:
        if not line.startswith("#"):
            _check_limits(line)
    try:
        return GitIgnoreSpec.from_lines(lines)
    except re.error as problem:
        raise ValueError(f"a pattern is malformed: {problem.msg}") from None


def _check_limits(pattern: str) -> None:
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ValueError(f"a pattern is over {MAX_PATTERN_LENGTH:,} characters long")
    names = pattern.removeprefix("!").split("/")
    if names.count("**") > MAX_DOUBLE_STARS:
        raise ValueError(f"a pattern has ** over {MAX_DOUBLE_STARS} times")
    extra_stars = sum(name.count("*") - 1 for name in names if "*" in name and name != "**")
    if extra_stars > MAX_EXTRA_STARS:
        raise ValueError(
            f'the pattern "{pattern}" has too many stars: '
            f"it may have one in each name, and {MAX_EXTRA_STARS} more in all"
        )

"""Patterns as .gitignore has them, within limits that keep matching quick."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_PATTERN_LENGTH = 1_000
MAX_DOUBLE_STARS = 3
MAX_EXTRA_STARS = 2
"""Stars after the first in a file's or folder's name. Each multiplies the time of a mismatch."""


def ignore_spec(lines: Sequence[str]) -> "GitIgnoreSpec":
    """Compile patterns in which `pattern_fault` finds nothing."""
    from pathspec import GitIgnoreSpec  # slow to import

    return GitIgnoreSpec.from_lines(lines)


@lru_cache(maxsize=1024)
def pattern_fault(pattern: str) -> str | None:
    """Why a pattern cannot be used, if it is malformed or exceeds a limit."""
    if pattern.startswith("#"):
        return None
    if len(pattern) > MAX_PATTERN_LENGTH:
        return f"a pattern is over {MAX_PATTERN_LENGTH:,} characters long"
    names = pattern.removeprefix("!").split("/")
    if names.count("**") > MAX_DOUBLE_STARS:
        return f"a pattern has ** over {MAX_DOUBLE_STARS} times"
    extra_stars = sum(name.count("*") - 1 for name in names if "*" in name and name != "**")
    if extra_stars > MAX_EXTRA_STARS:
        return (
            f'the pattern "{pattern}" has too many stars: '
            f"it may have one in each name, and {MAX_EXTRA_STARS} more in all"
        )
    try:
        ignore_spec([pattern])
    except re.error as problem:
        return f"a pattern is malformed: {problem.msg}"
    except ValueError as problem:
        return str(problem)
    return None

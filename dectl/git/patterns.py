"""Patterns as .gitignore has them, matched without a search that grows with each star."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_DOUBLE_STARS = 3
MAX_PATTERN = 1_000

# In pathspec's expression: a star, then plain characters up to the next star of the same name.
# Atomic groups, because Python before 3.11.5 gets a group's `*+` wrong.
_STAR = r"\[\^/\]\*"
_CHARACTER = r"\\.|\[\^?+\]?+(?>(?:\\.|[^\]\\])*)\]?+|[^/\\()\[]"
_PIECE = re.compile(rf"{_STAR}((?>(?:(?!{_STAR})(?:{_CHARACTER}))*))(?={_STAR})|{_CHARACTER}")


def ignore_spec(lines: Iterable[str]) -> "GitIgnoreSpec":
    """Raise ValueError for a pattern that is malformed or past a limit."""
    from pathspec import GitIgnoreSpec  # slow to import

    try:
        spec = GitIgnoreSpec.from_lines([_within_limits(line) for line in lines])
    except re.error as problem:
        raise ValueError(f"a pattern is malformed: {problem.msg}") from None
    patterns: Iterable[Any] = spec.patterns
    for pattern in patterns:
        if pattern.regex:
            pattern.regex = re.compile(_PIECE.sub(_first_fit, pattern.regex.pattern))
    return spec


def _within_limits(line: str) -> str:
    if not line.startswith("#"):
        if len(line) > MAX_PATTERN:
            raise ValueError(f"a pattern is over {MAX_PATTERN:,} characters long")
        if line.split("/").count("**") > MAX_DOUBLE_STARS:
            raise ValueError(f"a pattern has ** over {MAX_DOUBLE_STARS} times")
    return line


def _first_fit(piece: re.Match[str]) -> str:
    """Between two stars the first place that fits is as good as any, so no other is tried."""
    return piece[0] if piece[1] is None else f"(?>[^/]*?{piece[1]})"

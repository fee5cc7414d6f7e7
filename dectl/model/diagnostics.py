"""Findings as data, and the one exception that carries them to the user."""

import difflib
from bisect import bisect
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

_LONGEST_TYPO = 150
_MOST_NAMES = 300


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"  # shown with -v only


@dataclass(frozen=True)
class Location:
    """A place in a file. `source` is the line's text, left out where it could hold a secret."""

    file: str
    line: int | None = None
    source: str | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class Diagnostic:
    severity: Severity
    code: str
    message: str
    location: Location | None = None
    hint: str | None = None
    variable: str | None = None
    """The name given to `--var`, if the finding is about one."""


@dataclass(frozen=True)
class Validation:
    """What checking a project's files found."""

    environments: tuple[str, ...]
    objects: int
    diagnostics: tuple[Diagnostic, ...]
    left_out: tuple[str, ...] = ()
    """The environments that were not checked, as their settings could not be filled in."""


def error(
    code: str, message: str, location: Location | None = None, hint: str | None = None
) -> Diagnostic:
    return Diagnostic(Severity.ERROR, code, message, location, hint)


def warning(
    code: str, message: str, location: Location | None = None, hint: str | None = None
) -> Diagnostic:
    return Diagnostic(Severity.WARNING, code, message, location, hint)


def system_error(failure: OSError) -> Diagnostic:
    """The error for a failure of the operating system, such as a full disk."""
    return error("system", f"{failure.filename or 'the system'}: {failure.strerror or failure}")


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.severity is Severity.ERROR for diagnostic in diagnostics)


def closest_name(word: str, known: Iterable[str]) -> str | None:
    """The known name that `word` is probably a typo of, if any.

    Comparing is slow, so of many names only those that sort near the word are tried.
    """
    if len(word) > _LONGEST_TYPO:
        return None
    names = sorted(known)
    start = max(0, min(bisect(names, word) - _MOST_NAMES // 2, len(names) - _MOST_NAMES))
    close = difflib.get_close_matches(word, names[start : start + _MOST_NAMES], n=1)
    return close[0] if close else None


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """A hint that names the closest known name, if one is close."""
    close = closest_name(word, known)
    return None if close is None else f'Did you mean "{close}"?'


def close_or_all(word: str, choices: Collection[str]) -> str:
    """A hint that names the choice that was probably meant, or else every one."""
    return did_you_mean(word, choices) or f"Choose one of {', '.join(choices)}."


class DectlError(Exception):
    """dectl cannot do the job; `diagnostics` says why."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        errors = [
            diagnostic.message
            for diagnostic in self.diagnostics
            if diagnostic.severity is Severity.ERROR
        ]
        super().__init__("; ".join(errors))

    @classmethod
    def of(
        cls, code: str, message: str, location: Location | None = None, hint: str | None = None
    ) -> Self:
        return cls([error(code, message, location, hint)])

"""What went wrong in a round, in words that are safe to show, and when to try again."""

from collections.abc import Iterable
from dataclasses import dataclass
from traceback import extract_tb

from dectl.api import DectlError, Diagnostic
from dectl.watch.state import Failure, Stage

_MOST_TOLD = 3


@dataclass(frozen=True)
class Pause:
    """A wait that doubles for as long as the same thing keeps failing."""

    subject: str | None = None
    seconds: float = 0
    until: float = 0

    def after_failure(self, subject: str, now: float, first: float, longest: float) -> "Pause":
        seconds = min(self.seconds * 2, max(first, longest)) if subject == self.subject else first
        return Pause(subject, seconds, now + seconds)

    def holds(self, subject: str, now: float) -> bool:
        return subject == self.subject and now < self.until


def failure_from(stage: Stage, problem: Exception, lead: str = "") -> Failure:
    if isinstance(problem, DectlError):
        return failure_of(stage, problem.diagnostics, lead)
    if isinstance(problem, OSError) and problem.strerror:
        return Failure(stage, "system", f"{problem.filename or 'the system'}: {problem.strerror}")
    # Its text is left out, since nothing has masked it.
    frame = extract_tb(problem.__traceback__)[-1]
    message = f"{lead}unexpected {type(problem).__name__} in {frame.name}"
    hint = "This is a fault of dectl. Please report it."
    return Failure(Stage.INTERNAL, "internal", message, hint, f"{frame.filename}:{frame.lineno}")


def failure_of(stage: Stage, diagnostics: Iterable[Diagnostic], lead: str = "") -> Failure:
    errors = [found for found in diagnostics if found.severity == "error"]
    message = lead + some((found.message.removesuffix(".") for found in errors), "; ")
    first = errors[0]
    hint = next((found.hint for found in errors if found.hint), None)
    return Failure(stage, first.code, message, hint, str(first.location or "") or None)


def some(texts: Iterable[str], separator: str = ", ") -> str:
    """On one line, however many they are."""
    every = list(texts)
    told, more = separator.join(every[:_MOST_TOLD]), len(every) - _MOST_TOLD
    return f"{told}{separator}and {more} more" if more > 0 else told

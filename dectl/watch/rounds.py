"""What the round in progress has found, what went wrong in it, and when to try again."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from traceback import extract_tb

from dectl.api import DectlError, Diagnostic
from dectl.model.diagnostics import Severity, system_error
from dectl.watch.events import EventType
from dectl.watch.reading import CommitInfo, Reading
from dectl.watch.state import Detail, Failure, RoundResult, Stage

_MOST_LISTED = 3


@dataclass(frozen=True)
class Backoff:
    """A wait that doubles for as long as the same thing keeps failing."""

    subject: str | None = None
    seconds: float = 0
    until: float = 0

    def after_failure(self, subject: str, now: float, first: float, longest: float) -> "Backoff":
        seconds = min(self.seconds * 2, max(first, longest)) if subject == self.subject else first
        return Backoff(subject, seconds, now + seconds)

    def is_waiting(self, subject: str, now: float) -> bool:
        return subject == self.subject and now < self.until


def failure_from_exception(stage: Stage, problem: Exception, prefix: str = "") -> Failure:
    if isinstance(problem, DectlError):
        return failure_from_diagnostics(stage, problem.diagnostics, prefix)
    if isinstance(problem, OSError) and problem.strerror:
        diagnostic = system_error(problem)
        return Failure(stage, diagnostic.code, diagnostic.message)
    # The exception's text is left out, because it may hold a secret.
    frame = extract_tb(problem.__traceback__)[-1]
    message = f"{prefix}unexpected {type(problem).__name__} in {frame.name}"
    hint = "This is a bug in dectl. Please report it."
    return Failure(Stage.INTERNAL, "internal", message, hint, f"{frame.filename}:{frame.lineno}")


def failure_from_diagnostics(
    stage: Stage, diagnostics: Iterable[Diagnostic], prefix: str = ""
) -> Failure:
    errors = [diagnostic for diagnostic in diagnostics if diagnostic.severity is Severity.ERROR]
    message = prefix + first_few(
        (diagnostic.message.removesuffix(".") for diagnostic in errors), "; "
    )
    first = errors[0]
    hint = next((diagnostic.hint for diagnostic in errors if diagnostic.hint), None)
    details = tuple(Detail(e.message, str(e.location or "") or None, e.hint) for e in errors)
    return Failure(stage, first.code, message, hint, details[0].location, details)


def first_few(texts: Iterable[object], separator: str = ", ") -> str:
    """Join the first few texts, and count the rest."""
    every = list(map(str, texts))
    listed, more = separator.join(every[:_MOST_LISTED]), len(every) - _MOST_LISTED
    return f"{listed}{separator}and {more} more" if more > 0 else listed


@dataclass
class RoundInProgress:
    tip: CommitInfo | None = None
    reading: Reading | None = None
    failures: list[Failure] = field(default_factory=list)
    did: list[str] = field(default_factory=list)
    """Each object that was changed, with what was done to it."""
    has_applied: bool = False
    is_interrupted: bool = False
    is_plan_outdated: bool = False
    """The plan is out of date: the ref or the cluster moved, or the apply freed an image."""
    has_new_tip: bool = False
    """A push has ended this attempt. Such an attempt does not count towards the limit."""

    @contextmanager
    def stage(self, stage: Stage, prefix: str = "") -> Iterator[None]:
        """Record any error of the block as a failure of `stage`, instead of raising it."""
        try:
            yield
        except Exception as problem:  # no error may end the loop
            self.failures.append(failure_from_exception(stage, problem, prefix))

    @property
    def summary(self) -> str:
        return (self.reading and self.reading.plan_summary) or ""

    @property
    def in_sync(self) -> bool:
        return self.reading is not None and self.reading.matches_commit and not self.failures

    @property
    def result(self) -> RoundResult:
        if any(failure.code == EventType.FAILED for failure in self.failures):
            return RoundResult.FAILED
        if self.failures:
            return RoundResult.ERROR
        if self.is_interrupted:
            return RoundResult.INTERRUPTED
        if self.has_applied:
            return RoundResult.APPLIED
        return RoundResult.IN_SYNC if self.in_sync else RoundResult.OUT_OF_SYNC

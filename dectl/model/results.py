"""What commands report: changed fields, the progress of an apply, and its outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from dectl.model.address import Address


class Result(StrEnum):
    DONE = "done"
    FAILED = "failed"
    TIMED_OUT = "timed out"
    ROLLED_BACK = "rolled back"
    BLOCKED = "blocked"
    SKIPPED = "skipped"
    INTERRUPTED = "interrupted"
    NOT_STARTED = "not started"


@dataclass(frozen=True)
class Outcome:
    address: Address
    result: Result
    message: str
    code: str | None = None
    """The guard that blocked it, or the code of the error that ended it."""
    skipped_for: Address | None = None
    verified: bool | None = None
    """Whether its events proved it healthy; None if they were not looked at."""
    hint: str | None = None

    @property
    def is_failure(self) -> bool:
        return self.result in (Result.FAILED, Result.TIMED_OUT)


class Step(StrEnum):
    """What an apply is doing to an object."""

    SAVING = "saving"
    DEPLOYING = "deploying"
    VERIFYING = "verifying"
    RESTORING = "restoring"
    DELETING = "deleting"


@dataclass(frozen=True)
class Progress:
    """One step of one object, or of the whole run. `result` is set on an object's last step."""

    address: Address | None
    message: str
    finished: int = 0
    total: int = 0
    result: Result | None = None
    step: Step | None = None
    """None on an object's last step, and for the whole run."""
    wave: int | None = None
    events: int | None = None
    """While a pipeline is verified, how many of its events have finished."""
    failures: int | None = None
    """How many of those events, and of its inits, have failed."""
    revision: int | None = None
    """The latest revision that this run has seen become Ready, or has given to a function."""
    images: Mapping[str, str] | None = None
    """The images of that revision, by the name of the deployment or function."""


@dataclass(frozen=True)
class FieldChange:
    """A difference that is safe to show. None is "absent"; the notes are image tags."""

    path: tuple[str, ...]
    before: Any
    after: Any
    before_note: str | None = None
    after_note: str | None = None

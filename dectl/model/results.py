"""What commands report: changed fields, the progress of an apply, and its outcomes."""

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


@dataclass(frozen=True)
class Progress:
    """One step of one object, or of the whole run. `result` is set on an object's last step."""

    address: Address | None
    message: str
    finished: int = 0
    total: int = 0
    result: Result | None = None


@dataclass(frozen=True)
class FieldChange:
    """A difference that is safe to show. None is "absent"; the notes are image tags."""

    path: tuple[str, ...]
    before: Any
    after: Any
    before_note: str | None = None
    after_note: str | None = None

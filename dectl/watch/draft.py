"""What the round in progress has found."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dectl.watch.events import EventType
from dectl.watch.failures import failure_from
from dectl.watch.state import CommitInfo, Failure, Reading, Result, Stage


@dataclass
class Draft:
    tip: CommitInfo | None = None
    reading: Reading | None = None
    failures: list[Failure] = field(default_factory=list)
    has_applied: bool = False
    is_interrupted: bool = False
    is_overtaken: bool = False
    """The ref or the cluster moved between the plan and the apply."""

    @contextmanager
    def stage(self, stage: Stage, lead: str = "") -> Iterator[None]:
        try:
            yield
        except Exception as problem:  # whatever it is, the next round must come
            self.failures.append(failure_from(stage, problem, lead))

    @property
    def summary(self) -> str:
        return str(self.reading.plan["summary"]) if self.reading and self.reading.plan else ""

    @property
    def in_sync(self) -> bool:
        if not (self.reading and self.reading.plan):
            return False
        return not (self.reading.plan["changes"] or self.reading.drift or self.failures)

    @property
    def result(self) -> Result:
        if any(each.code == EventType.FAILED for each in self.failures):
            return Result.FAILED
        if self.failures:
            return Result.ERROR
        if self.is_interrupted:
            return Result.INTERRUPTED
        if self.has_applied:
            return Result.APPLIED
        return Result.IN_SYNC if self.in_sync else Result.OUT_OF_SYNC

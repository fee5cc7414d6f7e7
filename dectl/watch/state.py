"""A watcher's options and state, as values that any thread may read. None holds a secret."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from dectl.apply.values import ApplyOptions
from dectl.model.address import Address
from dectl.model.command import Command, in_one_line
from dectl.model.results import Outcome, Result
from dectl.watch.reading import CommitInfo, Reading

FORMAT_VERSION = 1
ROUNDS_KEPT = 50

_NOTHING_READ: Mapping[str, Any] = {
    "objects": [],
    "findings": [],
    "problems": [],
    "holds": [],
    "plan": None,
}


@dataclass(frozen=True, kw_only=True)
class WatchOptions:
    """The flags of `watch`."""

    interval: float = 60
    apply: bool = False
    overwrite_drift: bool = False
    fetch_timeout: float = 120
    applying: ApplyOptions = field(default_factory=ApplyOptions)


class RoundResult(StrEnum):
    IN_SYNC = "in-sync"
    OUT_OF_SYNC = "out-of-sync"
    APPLIED = "applied"
    FAILED = "failed"
    """An apply of this commit failed, in this round or in one that is yet to be retried."""
    ERROR = "error"
    INTERRUPTED = "interrupted"


class Stage(StrEnum):
    FETCH = "fetch"
    COMMIT = "commit"
    CLUSTER = "cluster"
    APPLY = "apply"
    INTERNAL = "internal"


@dataclass(frozen=True)
class Failure:
    stage: Stage
    code: str
    message: str
    hint: str | None = None
    location: str | None = None
    next_commands: tuple[Command, ...] = ()
    """The way on from a failed apply."""

    def json(self) -> dict[str, Any]:
        return {
            "stage": self.stage,
            "code": self.code,
            "message": self.message,
            "hint": self.hint or in_one_line(self.next_commands) or None,
            "location": self.location,
        }


@dataclass(frozen=True)
class Round:
    number: int
    started_at: float
    duration: float
    result: RoundResult
    commit: CommitInfo | None = None
    """The tip of the ref, usable or not."""
    in_sync: bool = False
    """Nothing went wrong, nothing waits for an apply, and nothing was edited on the cluster."""
    failures: tuple[Failure, ...] = ()
    summary: str = ""

    @property
    def finished_at(self) -> float:
        return self.started_at + self.duration

    @property
    def error(self) -> str | None:
        return "; ".join(each.message for each in self.failures) or None

    def json(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "started_at": timestamp(self.started_at),
            "finished_at": timestamp(self.finished_at),
            "duration": round(self.duration, 3),
            "result": self.result,
            "commit": self.commit and self.commit.sha,
            "in_sync": self.in_sync,
            "error": self.error,
            "summary": self.summary,
        }


@dataclass(frozen=True)
class Step:
    """The latest that an apply has said about one object, or about the whole run."""

    address: Address | None
    message: str
    result: Result | None

    def json(self) -> dict[str, Any]:
        address = self.address and str(self.address)
        return {"address": address, "message": self.message, "result": self.result}


@dataclass(frozen=True)
class Applying:
    commit: CommitInfo
    started_at: float
    finished: int = 0
    total: int = 0
    steps: Mapping[Address | None, Step] = field(default_factory=dict)

    def json(self) -> dict[str, Any]:
        return {
            "commit": self.commit.sha,
            "started_at": timestamp(self.started_at),
            "finished": self.finished,
            "total": self.total,
            "steps": [step.json() for step in self.steps.values()],
        }


@dataclass(frozen=True)
class FinishedApply:
    commit: CommitInfo
    finished_at: float
    succeeded: bool
    outcomes: tuple[Outcome, ...]
    next_commands: tuple[Command, ...]

    def json(self) -> dict[str, Any]:
        results = [
            {"address": str(e.address), "result": e.result, "message": e.message, "code": e.code}
            for e in self.outcomes
        ]
        done = sum(each.result is Result.DONE for each in self.outcomes)
        return {
            "commit": self.commit.sha,
            "finished_at": timestamp(self.finished_at),
            "succeeded": self.succeeded,
            "results": results,
            "summary": f"{done} of {len(results)} done.",
            "next_step": in_one_line(self.next_commands) or None,
        }


@dataclass(frozen=True, kw_only=True)
class State:
    project: str
    environment: str
    url: str
    ref: str
    applies: bool
    interval: float
    started_at: float
    alive_until: float
    """If this time passes before the next state is published, the loop is stuck."""
    rounds: tuple[Round, ...] = ()
    """The latest `ROUNDS_KEPT`, newest first."""
    counts: Mapping[RoundResult, int] = field(default_factory=dict)
    """Of all rounds since the start."""
    last_success_at: float | None = None
    """The end of the last round without a failure."""
    reading: Reading | None = None
    """The last that succeeded, which may be older than the last round."""
    applying: Applying | None = None
    last_apply: FinishedApply | None = None
    retry_at: float | None = None
    """When a failed apply is tried again."""

    @property
    def last(self) -> Round | None:
        return self.rounds[0] if self.rounds else None

    @property
    def has_stale_reading(self) -> bool:
        return bool(self.last and self.reading and self.reading.read_at < self.last.started_at)

    def is_stuck(self, now: float) -> bool:
        return now > self.alive_until

    def json(self) -> dict[str, Any]:
        """The body of /status.json."""
        last, reading = self.last, self.reading
        commit = last.commit if last else None
        return {
            "format_version": FORMAT_VERSION,
            "project": self.project,
            "environment": self.environment,
            "url": self.url,
            "ref": self.ref,
            "applies": self.applies,
            "interval": self.interval,
            "started_at": timestamp(self.started_at),
            "alive_until": timestamp(self.alive_until),
            "last_success_at": timestamp(self.last_success_at),
            "finished_at": timestamp(last.finished_at if last else None),
            "result": last and last.result,
            "commit": commit and commit.sha,
            "commit_info": commit and _commit_json(commit),
            "in_sync": last and last.in_sync,
            "error": last and last.error,
            "errors": [each.json() for each in last.failures] if last else [],
            "read_at": timestamp(reading.read_at if reading else None),
            "checked_commit": reading and reading.commit.sha,
            **(reading.published if reading else _NOTHING_READ),
            "applying": self.applying and self.applying.json(),
            "last_apply": self.last_apply and self.last_apply.json(),
            "retry_at": timestamp(self.retry_at),
            "rounds": [each.json() for each in self.rounds],
        }


def _commit_json(commit: CommitInfo) -> dict[str, Any]:
    return asdict(commit) | {"authored_at": timestamp(commit.authored_at)}


def timestamp(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

"""A watcher's options and state, as values that any thread may read. None holds a secret."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from dectl.apply.values import ApplyOptions
from dectl.model.address import Address
from dectl.model.command import Command, in_one_line
from dectl.model.results import Outcome, Progress, Result
from dectl.watch.reading import CommitInfo, Reading

FORMAT_VERSION = 1
ROUNDS_KEPT = 50
SILENT_INTERVALS = 3
"""The state is stale once the cluster has been silent for this many intervals."""
SHORTEST_SILENCE = 10
"""A silence of fewer seconds never makes the state stale, however short the interval is."""
_SHORTEST_FIRST_SILENCE = 45
"""The same for the first read, which gets longer because its usual length is not yet known."""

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
class Detail:
    """One of the things that went wrong: an error in a file, or an object that failed."""

    message: str
    location: str | None = None
    hint: str | None = None
    address: Address | None = None

    def json(self) -> dict[str, Any]:
        return asdict(self) | {"address": self.address and str(self.address)}


@dataclass(frozen=True)
class Failure:
    stage: Stage
    code: str
    message: str
    """One line, which names only the first few details."""
    hint: str | None = None
    location: str | None = None
    details: tuple[Detail, ...] = ()
    commit: CommitInfo | None = None
    """For a failed apply, the commit that caused the failure."""

    def json(self) -> dict[str, Any]:
        return {
            "stage": self.stage,
            "code": self.code,
            "message": self.message,
            "hint": self.hint,
            "location": self.location,
            "details": [detail.json() for detail in self.details],
            "commit": self.commit and self.commit.sha,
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
    """What is left to do."""
    did: str = ""
    """What its applies changed."""

    @property
    def finished_at(self) -> float:
        return self.started_at + self.duration

    @property
    def error(self) -> str | None:
        return "; ".join(failure.message for failure in self.failures) or None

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
            "did": self.did,
        }


@dataclass(frozen=True)
class Applying:
    commit: CommitInfo
    started_at: float
    finished: int = 0
    total: int = 0
    steps: Mapping[Address | None, Progress] = field(default_factory=dict)
    """The latest progress of each object. The key None is for the whole run."""
    waves: Mapping[Address, int] = field(default_factory=dict)

    def json(self) -> dict[str, Any]:
        return {
            "commit": self.commit.sha,
            "started_at": timestamp(self.started_at),
            "finished": self.finished,
            "total": self.total,
            "steps": [_step_json(step) for step in self.steps.values()],
            "waves": {str(address): wave for address, wave in self.waves.items()},
        }


@dataclass(frozen=True)
class FinishedApply:
    commit: CommitInfo
    finished_at: float
    succeeded: bool
    outcomes: tuple[Outcome, ...]
    next_commands: tuple[Command, ...]
    did: Mapping[Address, str] = field(default_factory=dict)
    """What was done to each object, with the change on the cluster that this undid."""

    def json(self) -> dict[str, Any]:
        results = [
            {
                "address": str(outcome.address),
                "result": outcome.result,
                "message": outcome.message,
                "code": outcome.code,
            }
            for outcome in self.outcomes
        ]
        done = sum(outcome.result is Result.DONE for outcome in self.outcomes)
        return {
            "commit": self.commit.sha,
            "finished_at": timestamp(self.finished_at),
            "succeeded": self.succeeded,
            "results": results,
            "did": list(self.did.values()),
            "summary": f"{done} of {len(results)} done.",
            "next_step": in_one_line(self.next_commands) or None,
        }


@dataclass(frozen=True, kw_only=True)
class State:
    project: str
    environment: str
    url: str
    ref: str
    remote: str | None = None
    """The Git remote that the ref is fetched from, unless it is a local ref."""
    applies: bool
    interval: float
    started_at: float
    alive_until: float
    """If this time passes before the next state is published, the loop is stuck."""
    command_options: tuple[str, ...] = ()
    """The options that point a suggested command at this environment."""
    tip: CommitInfo | None = None
    """The tip of the ref, usable or not."""
    failures: tuple[Failure, ...] = ()
    """The failures of the last round. They are cleared when an apply begins."""
    rounds: tuple[Round, ...] = ()
    """The latest `ROUNDS_KEPT`, newest first."""
    counts: Mapping[RoundResult, int] = field(default_factory=dict)
    """How many rounds have had each result since the start."""
    last_success_at: float | None = None
    """The end of the last round without a failure."""
    reading: Reading | None = None
    """The last successful reading, updated by every step of an apply since."""
    applying: Applying | None = None
    last_apply: FinishedApply | None = None
    retry_at: float | None = None
    """When a failed apply is tried again."""

    @property
    def last(self) -> Round | None:
        return self.rounds[0] if self.rounds else None

    def is_stuck(self, now: float) -> bool:
        return now > self.alive_until

    @property
    def has_failed_to_read(self) -> bool:
        """Whether the last round ended without a reading of the cluster, and none came since."""
        if any(failure.stage is Stage.CLUSTER for failure in self.failures):
            return True
        return bool(self.last and self.reading and self.reading.read_at < self.last.started_at)

    def silence(self, now: float) -> Failure | None:
        """Return a failure if a read is overdue. The loop cannot report that while it waits."""
        if reading := self.reading:
            answered_at, due = reading.last_step_at or reading.read_at, reading.fresh_until
        elif not self.last:
            answered_at = self.started_at
            due = answered_at + max(SILENT_INTERVALS * self.interval, _SHORTEST_FIRST_SILENCE)
        else:
            return None  # the last round says why nothing has been read
        if now <= due or self.has_failed_to_read:
            return None
        since = timestamp(answered_at)
        hint = "Either the cluster hangs, or the Git fetch that comes before each read."
        return Failure(Stage.CLUSTER, "silent", f"no answer from the cluster since {since}", hint)

    def failures_at(self, now: float) -> tuple[Failure, ...]:
        silence = self.silence(now)
        return (silence, *self.failures) if silence else self.failures

    def is_stale(self, now: float) -> bool:
        """Whether what the state says about the cluster may no longer be true."""
        return self.is_stuck(now) or self.has_failed_to_read or self.silence(now) is not None

    def in_sync(self, now: float) -> bool | None:
        """Whether the cluster is known to match the ref. None until a round has found anything."""
        if not (self.last or self.reading):
            return None
        is_in_doubt = self.failures or self.applying or self.is_stale(now)
        return bool(self.reading and self.reading.matches_commit and not is_in_doubt)

    def json(self, now: float) -> dict[str, Any]:
        """The body of /status.json."""
        last, reading, commit, failures = self.last, self.reading, self.tip, self.failures_at(now)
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
            "in_sync": self.in_sync(now),
            "stale": self.is_stale(now),
            "error": "; ".join(failure.message for failure in failures) or None,
            "errors": [failure.json() for failure in failures],
            "read_at": timestamp(reading.read_at if reading else None),
            "checked_commit": reading and reading.commit.sha,
            **(reading.json() if reading else _NOTHING_READ),
            "take_back": (reading and in_one_line(reading.take_back)) or None,
            "applying": self.applying and self.applying.json(),
            "last_apply": self.last_apply and self.last_apply.json(),
            "retry_at": timestamp(self.retry_at),
            "rounds": [each.json() for each in self.rounds],
        }


def _step_json(progress: Progress) -> dict[str, Any]:
    return {
        "address": progress.address and str(progress.address),
        "message": progress.message,
        "result": progress.result,
        "step": progress.step,
        "wave": progress.wave,
        "events": progress.events,
        "failures": progress.failures,
    }


def _commit_json(commit: CommitInfo) -> dict[str, Any]:
    return asdict(commit) | {"authored_at": timestamp(commit.authored_at)}


def timestamp(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

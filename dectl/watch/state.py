"""What a watcher knows, as values that any thread may read. None holds a secret."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

FORMAT_VERSION = 1
ROUNDS_KEPT = 50

Json = Mapping[str, Any]


class Result(StrEnum):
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


@dataclass(frozen=True)
class CommitInfo:
    sha: str
    subject: str
    author: str
    authored_at: float

    def json(self) -> dict[str, Any]:
        return asdict(self) | {"authored_at": timestamp(self.authored_at)}


@dataclass(frozen=True)
class Round:
    number: int
    started_at: float
    duration: float
    result: Result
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
class Reading:
    """The cluster against one commit, in the JSON of the commands that report each part."""

    read_at: float
    commit: CommitInfo
    """The last good commit, if the tip is not one."""
    objects: Sequence[Json] = ()
    """As `status --check`; a pipeline also has `description` and `flow`."""
    findings: Sequence[Json] = ()
    """As `drift`, each with its remedy."""
    problems: Sequence[Json] = ()
    """As `status --check`: the unhealthy pipelines."""
    plan: Json | None = None
    """As `plan`; None if it could not be made."""

    @property
    def drift(self) -> list[Json]:
        """The findings that are not about health."""
        return [each for each in self.findings if each["kind"] not in ("unhealthy", "stuck")]


@dataclass(frozen=True)
class Applying:
    commit: CommitInfo
    started_at: float
    finished: int = 0
    total: int = 0
    steps: Mapping[str, Json] = field(default_factory=dict)
    """The latest `message` and `result` by address; the run's own is under the empty one."""

    def json(self) -> dict[str, Any]:
        return {
            "commit": self.commit.sha,
            "started_at": timestamp(self.started_at),
            "finished": self.finished,
            "total": self.total,
            "steps": [{"address": name or None, **step} for name, step in self.steps.items()],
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
    counts: Mapping[Result, int] = field(default_factory=dict)
    """Of all rounds since the start."""
    last_success_at: float | None = None
    """The end of the last round without a failure."""
    reading: Reading | None = None
    """The last that succeeded, which may be older than the last round."""
    applying: Applying | None = None
    last_apply: Json | None = None
    """`commit`, `finished_at`, `succeeded`, and the `results`, `summary` and `next_step`."""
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
            "commit_info": commit and commit.json(),
            "in_sync": last and last.in_sync,
            "error": last and last.error,
            "errors": [asdict(each) for each in last.failures] if last else [],
            "read_at": timestamp(reading.read_at if reading else None),
            "checked_commit": reading and reading.commit.sha,
            "objects": reading.objects if reading else [],
            "findings": reading.findings if reading else [],
            "problems": reading.problems if reading else [],
            "plan": reading and reading.plan,
            "applying": self.applying and self.applying.json(),
            "last_apply": self.last_apply,
            "retry_at": timestamp(self.retry_at),
            "rounds": [each.json() for each in self.rounds],
        }


def timestamp(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

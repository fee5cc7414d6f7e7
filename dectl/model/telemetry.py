"""Logs and traces of running pipelines. Times are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field

SEVERITIES = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "CRITICAL")


@dataclass(frozen=True, kw_only=True)
class Query:
    """The newest `limit` records of the last `since` seconds, by the cluster's clock."""

    pipeline: str
    since: float
    limit: int
    function: str | None = None
    min_severity: str | None = None
    scope: str | None = None
    trace_id: str | None = None


@dataclass(frozen=True)
class LogRecord:
    time: float
    function: str
    severity: str
    scope: str
    message: str
    trace_id: str | None


@dataclass(frozen=True)
class Span:
    """A step of a trace, or a whole trace as a list shows it."""

    id: str
    parent: str | None
    name: str
    function: str
    status: str
    start: float
    end: float
    attributes: Mapping[str, object] = field(default_factory=dict, hash=False)

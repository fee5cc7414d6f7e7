"""Logs, traces and metrics of running pipelines. Times are seconds since the epoch."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

SEVERITIES = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "CRITICAL")
TRACE_STATUSES = ("OK", "ERROR", "UNSET")

Item = TypeVar("Item")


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
    status: str | None = None
    """Of traces: one of `TRACE_STATUSES`."""


class OfPipeline(NamedTuple, Generic[Item]):
    """A record with its pipeline's name, for a list that may hold those of several."""

    pipeline: str
    record: Item


class CutShort(list[Item]):
    """What a query had found when its search stopped. Older records were not looked at."""

    def __init__(self, records: Iterable[Item], searched_back_to: float) -> None:
        super().__init__(records)
        self.searched_back_to = searched_back_to


@dataclass(frozen=True)
class LogRecord:
    time: float
    function: str
    severity: str
    scope: str
    message: str
    trace_id: str | None


@dataclass(frozen=True)
class SpanError:
    type: str
    message: str
    stack: str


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
    error: SpanError | None = None


class Call(NamedTuple):
    """One finished attempt of a deployment to handle an event."""

    id: str
    deployment: str
    start: float
    succeeded: bool


AGGREGATIONS = ("sum", "avg", "min", "max", "p50", "p95", "p99")


class Metric(NamedTuple):
    name: str
    type: str
    unit: str = ""
    description: str = ""


RUNTIME_METRICS = (
    Metric("dataengine.event.total", "Counter"),
    Metric("dataengine.event.reception_latency", "Histogram", "ms"),
    Metric("dataengine.function.invocations", "Counter"),
    Metric("dataengine.function.invoke_duration", "Histogram", "ms"),
)


@dataclass(frozen=True, kw_only=True)
class MetricQuery:
    """The last `since` seconds, by the cluster's clock."""

    pipeline: str
    since: float
    function: str | None = None
    deployment: str | None = None
    aggregation: str | None = None

    def aggregation_of(self, metric: Metric) -> str:
        return self.aggregation or ("sum" if metric.type == "Counter" else "avg")


@dataclass(frozen=True)
class Series:
    metric: Metric
    aggregation: str
    start: float
    step: float
    values: tuple[float | None, ...]
    """One for each `step` seconds from `start`; None where nothing was measured."""

    @property
    def points(self) -> list[tuple[float, float]]:
        """The time and value of each step that has one."""
        steps = enumerate(self.values)
        return [(self.start + n * self.step, value) for n, value in steps if value is not None]

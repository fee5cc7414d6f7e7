"""What a pipeline's functions and their runtime measure. Times are seconds since the epoch."""

from dataclasses import dataclass
from typing import NamedTuple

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

"""The `dectl_ctx` fixture: the SDK's context, which keeps what the code reports through it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, NumberDataPoint
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from dectl.simulator.host.context import Context
from dectl.simulator.host.logs import LEVELS, FunctionLogger, severity_of
from dectl.simulator.host.telemetry import function_metrics

FUNCTION_NAME = "function"


class Line(NamedTuple):
    severity: str
    message: str


class Recorded:
    """The logs, spans and metrics that the code has reported.

    It has OpenTelemetry providers of its own, since the global ones can be set only once.
    """

    def __init__(self) -> None:
        self.logs: list[Line] = []
        self._spans = InMemorySpanExporter()
        self._reader = InMemoryMetricReader()
        self._totals: dict[str, float] = {}
        self.meters = MeterProvider([self._reader], shutdown_on_exit=False)
        self.tracers = TracerProvider(shutdown_on_exit=False)
        self.tracers.add_span_processor(SimpleSpanProcessor(self._spans))

    @property
    def spans(self) -> list[ReadableSpan]:
        """The spans that have ended, in that order."""
        return list(self._spans.get_finished_spans())

    @property
    def metrics(self) -> dict[str, float]:
        """By name and over all attributes: a sum, or a gauge's last value."""
        # The reader gives a gauge's value only once, so earlier readings are kept.
        for metric in function_metrics(self._reader):
            self._totals[metric.name] = sum(
                point.value if isinstance(point, NumberDataPoint) else point.sum
                for point in metric.data.data_points
            )
        return dict(self._totals)


class _LineKeeper(logging.Handler):
    def __init__(self, lines: list[Line]) -> None:
        super().__init__()
        self._lines = lines

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append(Line(severity_of(record), record.getMessage()))


class RecordingContext(Context):
    """A `ctx` that keeps what the code reports in `recorded`.

    It adds no other name, since `init` may well assign `ctx.metrics` or `ctx.logs`.
    """

    def __init__(self) -> None:
        self.recorded = Recorded()
        logger = FunctionLogger("user", LEVELS["TRACE"])
        logger.addHandler(_LineKeeper(self.recorded.logs))
        logger.parent = logging.getLogger()  # for `caplog`, and the report of a failed test
        super().__init__(FUNCTION_NAME, {}, (), logger)
        self.tracer = self.recorded.tracers.get_tracer(FUNCTION_NAME)
        self.meter = self.recorded.meters.get_meter(FUNCTION_NAME)


@contextmanager
def recording_context() -> Iterator[RecordingContext]:
    ctx, before = RecordingContext(), Context.get_global_ctx()
    Context.set_global_ctx(ctx)
    try:
        yield ctx
    finally:
        Context.set_global_ctx(before)

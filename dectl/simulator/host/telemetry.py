"""Spans and metrics, from the OpenTelemetry SDK to the simulator."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.sdk import metrics as instruments
from opentelemetry.sdk.metrics import export
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

from .channel import Channel

INSTRUMENTS = (
    instruments.Counter,
    instruments.UpDownCounter,
    instruments.Histogram,
    instruments._Gauge,
    instruments.ObservableCounter,
    instruments.ObservableUpDownCounter,
)


def function_metrics(reader: export.InMemoryMetricReader) -> Iterator[export.Metric]:
    """What the reader has collected, without OpenTelemetry's metrics about itself."""
    collected = reader.get_metrics_data()
    if collected is None:
        return
    for resource in collected.resource_metrics:
        for scope in resource.scope_metrics:
            yield from (
                metric for metric in scope.metrics if not metric.name.startswith("otel.sdk.")
            )


class Telemetry(SpanProcessor):
    """Reports spans as they open and close, so that a crash loses none."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._began = time.time_ns()
        self._reader = export.InMemoryMetricReader(
            preferred_temporality=dict.fromkeys(INSTRUMENTS, export.AggregationTemporality.DELTA)
        )
        metrics.set_meter_provider(instruments.MeterProvider(metric_readers=[self._reader]))
        tracers = TracerProvider()
        tracers.add_span_processor(self)
        trace.set_tracer_provider(tracers)

    @contextmanager
    def recording(self, trace_id: str | None) -> Iterator[None]:
        """One call, as part of the given trace or of a new one."""
        self._began = time.time_ns()
        ids = RandomIdGenerator()
        caller = trace.SpanContext(
            int(trace_id, 16) if trace_id else ids.generate_trace_id(),
            ids.generate_span_id(),
            is_remote=True,
            trace_flags=trace.TraceFlags(trace.TraceFlags.SAMPLED),
        )
        with trace.use_span(trace.NonRecordingSpan(caller)):
            yield
        for metric in function_metrics(self._reader):
            self._report_metric(metric)

    def on_start(self, span: ReadableSpan, parent_context: object = None) -> None:
        self.on_end(span)

    def on_end(self, span: ReadableSpan) -> None:
        attributes = dict(span.attributes or {})
        for event in span.events:
            if event.name == "exception":
                attributes.update(event.attributes or {})
                attributes.pop("exception.stacktrace", None)
                attributes.pop("exception.escaped", None)
        self._channel.send(
            "span",
            id=span.context and span.context.span_id,
            parent=span.parent and span.parent.span_id,
            name=str(span.name),
            start=self._seconds(span.start_time),
            end=self._seconds(span.end_time),
            status=span.status.status_code.name,
            attributes=attributes,
        )

    def _seconds(self, moment: int | None) -> float | None:
        return None if moment is None else max(0, moment - self._began) / 1e9

    def _report_metric(self, metric: export.Metric) -> None:
        kind = type(metric.data).__name__
        if isinstance(metric.data, export.Sum):
            kind = "Counter" if metric.data.is_monotonic else "UpDownCounter"
        for point in metric.data.data_points:
            amount: dict[str, Any] = (
                {"value": float(point.value)}
                if isinstance(point, export.NumberDataPoint)
                else {"value": float(point.sum), "count": point.count}
            )
            self._channel.send(
                "measurement",
                name=metric.name,
                kind=kind,
                unit=metric.unit or "",
                attributes=dict(point.attributes or {}),
                **amount,
            )

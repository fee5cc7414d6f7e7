"""Running totals of what functions and the runtime measure."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat

from dectl.simulator.events.code import Instance, Measurement
from dectl.simulator.events.journal import Metric
from dectl.simulator.state.store import Store

_ADD = """
    INSERT INTO metrics VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
    SET value = excluded.value + iif(kind = 'Gauge', 0, value), count = count + excluded.count"""
_SAMPLE = "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
_ERRORS = "dataengine.function.errors"
"""For test cases only: the runtime was not seen to export it."""


def built_in(waits: Sequence[int], duration: int, *, failed: bool) -> Iterator[Measurement]:
    """The runtime's own metrics for one call. The waits and the duration are in microseconds."""
    events = len(waits)
    yield Measurement("dataengine.event.total", "Counter", events)
    yield Measurement("dataengine.function.invocations", "Counter", 1)
    yield Measurement(
        "dataengine.event.reception_latency", "Histogram", sum(waits) / 1000, events, "ms"
    )
    yield Measurement("dataengine.function.invoke_duration", "Histogram", duration / 1000, 1, "ms")
    if failed:
        yield Measurement(_ERRORS, "Counter", 1)


BUILT_IN = tuple(metric.name for metric in built_in((), 0, failed=True))


def add(store: Store, instance: Instance, time: int, measurements: Iterable[Measurement]) -> None:
    """Add to the totals, and keep the samples that the API's queries read."""
    pipeline, deployment = instance.pipeline, instance.deployment
    for measurement in measurements:
        if not math.isfinite(measurement.value):
            continue
        what, value = (measurement.name, measurement.kind), float(measurement.value)
        store.connection.execute(
            _ADD, (pipeline, deployment, *what, value, measurement.count, measurement.unit)
        )
        if measurement.name != _ERRORS:
            # A histogram arrives as a sum and a count, so each of its samples is the mean.
            count = max(measurement.count, 1) if measurement.kind == "Histogram" else 1
            sample = (
                time,
                pipeline,
                instance.function,
                deployment,
                *what,
                value / count,
                measurement.unit,
            )
            store.connection.executemany(_SAMPLE, repeat(sample, count))


def read(store: Store) -> list[Metric]:
    rows = store.connection.execute("SELECT * FROM metrics ORDER BY pipeline, deployment, name")
    return [Metric(*row) for row in rows]

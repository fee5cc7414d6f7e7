"""Running totals of what functions and the runtime measure."""

import math
from collections.abc import Iterable, Iterator, Sequence

from dectl.simulator.events.code import Instance, Measurement
from dectl.simulator.events.journal import Metric
from dectl.simulator.store import Store

_ADD = """
    INSERT INTO metrics VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
    SET value = excluded.value + iif(kind = 'Gauge', 0, value), count = count + excluded.count"""


def built_in(waits: Sequence[int], duration: int, *, failed: bool) -> Iterator[Measurement]:
    """The runtime's own, for one call; each event's wait and the duration are in microseconds."""
    events = len(waits)
    yield Measurement("dataengine.event.total", "Counter", events)
    yield Measurement("dataengine.function.invocations", "Counter", 1)
    yield Measurement(
        "dataengine.event.reception_latency", "Histogram", sum(waits) / 1000, events, "ms"
    )
    yield Measurement("dataengine.function.invoke_duration", "Histogram", duration / 1000, 1, "ms")
    if failed:
        yield Measurement("dataengine.function.errors", "Counter", 1)


BUILT_IN = tuple(each.name for each in built_in((), 0, failed=True))


def add(store: Store, instance: Instance, measurements: Iterable[Measurement]) -> None:
    where = instance.pipeline, instance.deployment
    store.connection.executemany(
        _ADD,
        [
            (*where, each.name, each.kind, float(each.value), each.count, each.unit)
            for each in measurements
            if math.isfinite(each.value)
        ],
    )


def read(store: Store) -> list[Metric]:
    rows = store.connection.execute("SELECT * FROM metrics ORDER BY pipeline, deployment, name")
    return [Metric(*row) for row in rows]

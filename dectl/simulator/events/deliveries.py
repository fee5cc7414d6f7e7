"""The queue: events on their way to a deployment. Times are virtual microseconds."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from dectl.simulator.cluster.telemetry import SECOND
from dectl.simulator.events import envelopes
from dectl.simulator.events.chains import Chain
from dectl.simulator.events.code import Event
from dectl.simulator.events.topology import Link, Topology
from dectl.simulator.state.store import LINE, PLACE_IN_LINE, Json, Store

PARTITIONS = 8
LONGEST_WAIT_SECONDS = 86_400

_NEXT_LINE = f"SELECT min({LINE}) FROM deliveries WHERE {LINE} > ?"
_IN_LINE = f"""
    SELECT due, position, pipeline, deployment, spent
    FROM deliveries WHERE {LINE} = ? ORDER BY {PLACE_IN_LINE} LIMIT ?"""


@dataclass(frozen=True)
class Lineage:
    """The serial number of the trigger's event, its trace, and the span that sent this one."""

    cause: int
    trace_id: str
    parent_span_id: str | None = None
    chain: Chain = field(default_factory=Chain)


@dataclass(frozen=True)
class Delivery:
    pipeline: str
    deployment: str
    resource: Json
    event: Event
    lineage: Lineage
    lane: str | None
    """Set on an ordered link. The deliveries of one lane are handled in order."""
    due: int
    retries: int
    failures: int = 0
    error: str = ""
    answered: bool = True
    """Whether the last attempt got an HTTP answer."""
    position: int | None = None

    @property
    def spent(self) -> bool:
        """Whether only its dead letter is left to write."""
        return self.failures > self.retries

    def failed(self, error: str, at: int, *, answered: bool) -> Self:
        failed = replace(self, failures=self.failures + 1, error=error, answered=answered)
        wait = 0 if failed.spent else min(2**failed.failures, LONGEST_WAIT_SECONDS)
        return replace(failed, due=at + wait * SECOND)


def publish(
    store: Store, topology: Topology, links: Iterable[Link], event: Event, lineage: Lineage, at: int
) -> None:
    """Write the event once to each topic, and queue it for each link."""
    partition = str(int(envelopes.digest(8, envelopes.partition_key(event)), 16) % PARTITIONS)
    written: dict[str, Event] = {}
    for link in links:
        if link.topic not in written:
            place = {
                "knativekafkapartition": partition,
                "knativekafkaoffset": str(store.count("offset", link.topic, partition) - 1),
            }
            subject = {"subject": envelopes.subject(store, link.topic)}
            written[link.topic] = Event({**subject, **event.attributes, **place}, event.data)
        target = link.pipeline, link.destination
        resource = topology.deployments[target].resource
        lane = json.dumps([*target, link.source, link.topic, partition]) if link.ordered else None
        delivery = Delivery(*target, resource, written[link.topic], lineage, lane, at, link.retries)
        if lineage.chain.circling and not link.ordered:
            # Newest first, so that a chain which branches shows its depth before its width.
            delivery = replace(delivery, position=-store.count("circling"))
        save(store, delivery)


def next_turn(
    store: Store, topology: Topology, only_pipelines: Collection[str], now: int
) -> tuple[int, list[Delivery]]:
    """Return when the next call is due, and its deliveries. An empty queue gives none."""
    queues: dict[tuple[str, str, bool], list[tuple[int, int]]] = defaultdict(list)
    for ready, position, queue in sorted(_fronts(store, topology)):
        if not only_pipelines or queue[0] in only_pipelines:
            queues[queue].append((ready, position))
    turns = []
    for (pipeline, name, spent), waiting in queues.items():
        deployment = None if spent else topology.deployments.get((pipeline, name))
        size, window = (deployment.batch_size, deployment.batch_window) if deployment else (1, 0)
        at = waiting[0][0] + window
        if len(waiting) >= size:
            at = min(at, waiting[size - 1][0])
        at = max(at, now)
        turns.append((at, sorted(position for ready, position in waiting[:size] if ready <= at)))
    at, positions = min(turns, default=(now, []))
    return at, [_load(store, position) for position in positions]


def save(store: Store, delivery: Delivery) -> None:
    store.connection.execute(
        "REPLACE INTO deliveries VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [
            delivery.position,
            delivery.pipeline,
            delivery.deployment,
            delivery.lane,
            delivery.lineage.cause,
            delivery.due,
            delivery.spent,
            json.dumps(asdict(delivery)),
        ],
    )


def remove(store: Store, delivery: Delivery) -> None:
    store.connection.execute("DELETE FROM deliveries WHERE position = ?", [delivery.position])


def remove_caused_by(store: Store, cause: int) -> None:
    store.connection.execute("DELETE FROM deliveries WHERE cause = ?", [cause])


def remove_chain(store: Store, origin: int) -> None:
    query = "DELETE FROM deliveries WHERE json_extract(fields, '$.lineage.chain.origin') = ?"
    store.connection.execute(query, [origin])


def count(store: Store, only_pipelines: Collection[str]) -> int:
    rows = store.connection.execute("SELECT pipeline, count(*) FROM deliveries GROUP BY pipeline")
    return sum(number for name, number in rows if not only_pipelines or name in only_pipelines)


def _fronts(store: Store, topology: Topology) -> Iterator[tuple[int, int, tuple[str, str, bool]]]:
    """Yield the first deliveries of each line: ready time, position and queue.

    The rest of a line is not read, so a long one costs no more than a short one.
    """
    largest = max(
        (deployment.batch_size for deployment in topology.deployments.values()), default=1
    )
    line = ""
    while line := store.connection.execute(_NEXT_LINE, [line]).fetchone()[0]:
        ready = 0
        # Two batches are read, since one that has no retries left may stand before the next.
        for due, position, *queue in store.connection.execute(_IN_LINE, [line, 2 * largest]):
            ready = max(ready, due)  # In an ordered lane, none is ready before those ahead of it.
            yield ready, position, tuple(queue)


def _load(store: Store, position: int) -> Delivery:
    query = "SELECT fields FROM deliveries WHERE position = ?"
    fields = json.loads(store.connection.execute(query, [position]).fetchone()[0])
    lineage = fields["lineage"]
    chain = Chain.load(**lineage.pop("chain", {"origin": lineage["cause"], "hops": []}))
    parts = {"event": Event(**fields["event"]), "lineage": Lineage(**lineage, chain=chain)}
    return Delivery(**fields | parts | {"position": position})

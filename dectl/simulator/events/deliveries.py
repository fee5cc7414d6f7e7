"""The queue: events on their way to a deployment. Times are virtual microseconds."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Self

from dectl.simulator.cluster.telemetry import SECOND
from dectl.simulator.events import envelopes
from dectl.simulator.events.code import Event
from dectl.simulator.events.topology import Link, Topology
from dectl.simulator.state.store import Json, Store

PARTITIONS = 8
LONGEST_WAIT_SECONDS = 86_400

# In an ordered lane, no event is ready before those ahead of it.
_WAITING = """
    SELECT iif(lane IS NULL, due, max(due) OVER (PARTITION BY lane ORDER BY position)) AS ready,
        position, pipeline, deployment, spent
    FROM deliveries WHERE pipeline = coalesce(?, pipeline) ORDER BY ready, position"""


@dataclass(frozen=True)
class Lineage:
    """The serial number of the trigger's event, its trace, and the span that sent this one."""

    cause: int
    trace_id: str
    parent_span_id: str | None = None


@dataclass(frozen=True)
class Delivery:
    pipeline: str
    deployment: str
    resource: Json
    event: Event
    lineage: Lineage
    lane: str | None
    due: int
    retries: int
    failures: int = 0
    error: str = ""
    position: int | None = None

    @property
    def spent(self) -> bool:
        """Whether only its dead letter is left to write."""
        return self.failures > self.retries

    def failed(self, error: str, at: int) -> Self:
        failed = replace(self, failures=self.failures + 1, error=error)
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
        save(
            store, Delivery(*target, resource, written[link.topic], lineage, lane, at, link.retries)
        )


def next_turn(
    store: Store, topology: Topology, only_pipeline: str | None, now: int
) -> tuple[int, list[Delivery]]:
    """The deliveries that are handled next, together, and when; none if the queue is empty."""
    queues: dict[tuple[str, str, bool], list[tuple[int, int]]] = defaultdict(list)
    for ready, position, *queue in store.connection.execute(_WAITING, [only_pipeline]):
        queues[tuple(queue)].append((ready, position))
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


def count(store: Store, only_pipeline: str | None) -> int:
    query = "SELECT count(*) FROM deliveries WHERE pipeline = coalesce(?, pipeline)"
    return int(store.connection.execute(query, [only_pipeline]).fetchone()[0])


def _load(store: Store, position: int) -> Delivery:
    query = "SELECT fields FROM deliveries WHERE position = ?"
    fields = json.loads(store.connection.execute(query, [position]).fetchone()[0])
    parts = {"event": Event(**fields["event"]), "lineage": Lineage(**fields["lineage"])}
    return Delivery(**fields | parts | {"position": position})

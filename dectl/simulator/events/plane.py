"""The event plane: the way to upload objects, fire triggers, and let virtual time pass."""

import heapq
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from itertools import islice, repeat
from typing import Any

from dectl.simulator.app import Simulator
from dectl.simulator.cluster.telemetry import SECOND
from dectl.simulator.errors import SimulatorError
from dectl.simulator.events import (
    binary_form,
    dead_letters,
    deliveries,
    direct,
    envelopes,
    metrics,
    schedules,
)
from dectl.simulator.events.buckets import Buckets
from dectl.simulator.events.chains import Chain
from dectl.simulator.events.code import Code, Event
from dectl.simulator.events.dispatch import Dispatcher
from dectl.simulator.events.elements import Change
from dectl.simulator.events.envelopes import Firing
from dectl.simulator.events.journal import DeadLetter, Metric, Step
from dectl.simulator.events.masking import Mask
from dectl.simulator.events.topology import Topology, read_topology
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Kind, Record

MOST_FIRINGS = 10_000
LONGEST_ADVANCE_DAYS = 3660


class EventPlane:
    """Events are queued at the current virtual time; `advance` and `drain` run them."""

    def __init__(
        self,
        simulator: Simulator,
        code: Code,
        *,
        only_pipelines: Collection[str] = (),
        buckets: Buckets | None = None,
        flat_events: bool = False,
    ) -> None:
        self._simulator, self._database = simulator, simulator.database
        self._only_pipelines = only_pipelines
        self.buckets = buckets or Buckets()
        self._dispatcher = Dispatcher(
            self._database,
            code,
            self.buckets,
            simulator.now,
            only_pipelines=self._only_pipelines,
            flat_events=flat_events,
        )
        with self._database.transaction() as store:
            triggers = store.select(Kind.TRIGGER, {})
        self.buckets.create(
            *(trigger["source_bucket_name"] for trigger in triggers if trigger["type"] == "Element")
        )

    @property
    def journal(self) -> list[Step]:
        return self._dispatcher.journal

    @property
    def pending(self) -> int:
        with self._database.transaction() as store:
            return deliveries.count(store, self._only_pipelines)

    def mask(self) -> Mask:
        """Hides the running pipelines' secrets, which the journal's events and results may hold."""
        return self._topology().mask

    def dead_letters(self) -> list[DeadLetter]:
        """Every dead letter. `at` counts from the start of the database's virtual clock."""
        with self._database.transaction() as store:
            return dead_letters.read(store)

    def metrics(self) -> list[Metric]:
        with self._database.transaction() as store:
            return metrics.read(store)

    def put(
        self,
        bucket: str,
        key: str,
        *,
        body: bytes | None = None,
        size: int = 0,
        nfs: bool = False,
        metadata: Mapping[str, str] | None = None,
        content_type: str | None = None,
    ) -> None:
        change = self.buckets.put(
            bucket, key, body, size=size, metadata=metadata, content_type=content_type
        )
        self.change(replace(change, nfs=nfs))

    def delete(self, bucket: str, key: str, *, nfs: bool = False) -> None:
        self.change(replace(self.buckets.delete(bucket, key), nfs=nfs))

    def tag(self, bucket: str, key: str, tags: Mapping[str, str], *, removed: bool = False) -> None:
        self.change(self.buckets.tag(bucket, key, tags, removed=removed))

    def change(self, change: Change) -> None:
        """Fire the triggers for a change that has been made."""
        topology = self._topology()
        for trigger in topology.element_triggers():
            self._dispatcher.announce(topology, trigger, change, Chain())

    def tick(self, trigger: str) -> None:
        """Fire a schedule trigger now."""
        topology = self._topology()
        record = topology.trigger(trigger)
        if record["type"] != "Schedule":
            raise SimulatorError(
                f"The trigger {trigger} has no schedule. "
                f"Put, delete or tag an object in the bucket {record['source_bucket_name']}."
            )
        self._fire(topology, record, envelopes.schedule_event)

    def send(
        self, event: Mapping[str, Any], trigger: str | None = None, to: str | None = None
    ) -> list[str]:
        """Send an event in vastde's form as a trigger's own, past its filters; returns warnings.

        With `to`, only that deployment gets it.
        """
        topology, warnings = self._topology(), []
        if to:
            link = direct.link_to(topology, to, event, trigger)
            return self._dispatcher.send_over(topology, link, event)

        def complete(firing: Firing) -> Event:
            completed, faults = envelopes.written_event(event, envelopes.trigger_attributes(firing))
            warnings.extend(faults)
            return completed

        self._fire(topology, topology.trigger(trigger or _sender(topology, event)), complete)
        return warnings

    def produce(self, topic: str, headers: binary_form.Headers, value: bytes | None) -> None:
        """Take a client's record, by the topic's name in the broker. Only a CloudEvent goes on."""
        switches = self._simulator.settings.switches
        event = binary_form.decode(headers, value)
        if event and Switch.CLIENT_RECORDS_IGNORED not in switches:
            own_trace = Switch.REDELIVERY_HAS_OWN_TRACE in switches
            self._dispatcher.take_record(self._topology(), topic, event, own_trace=own_trace)

    def advance(self, seconds: float) -> None:
        """Run what is due in this much time, schedules included."""
        if not 0 <= seconds <= LONGEST_ADVANCE_DAYS * 86_400:
            raise SimulatorError(
                f"The clock cannot advance by {seconds} seconds. "
                f"Give a time from 0 to {LONGEST_ADVANCE_DAYS} days."
            )
        topology, dispatcher = self._topology(), self._dispatcher
        now, time, span = dispatcher.now, dispatcher.time, round(seconds * SECOND)
        for due, name in _firings(topology, time, time + span):
            dispatcher.run(topology, now + due - time)
            self._fire(topology, topology.trigger(name), envelopes.schedule_event)
        dispatcher.run(topology, now + span)

    def drain(self) -> None:
        """Run until nothing is queued; schedules stay silent."""
        self._dispatcher.run(self._topology(), None)

    def _topology(self) -> Topology:
        self._simulator.catch_up()
        with self._database.transaction() as store:
            return read_topology(store, self._only_pipelines)

    def _fire(self, topology: Topology, trigger: Record, make: Callable[[Firing], Event]) -> None:
        self._dispatcher.fire(topology, trigger, make, Chain())


def _firings(topology: Topology, after: int, until: int) -> list[tuple[int, str]]:
    each_trigger = [
        zip(schedules.firings(trigger, after, until), repeat(trigger["name"]))
        for trigger in topology.triggers_in_use()
        if trigger["type"] == "Schedule"
    ]
    firings = list(islice(heapq.merge(*each_trigger), MOST_FIRINGS + 1))
    if len(firings) > MOST_FIRINGS:
        raise SimulatorError(
            f"Schedules would fire more than {MOST_FIRINGS} times in that time, the limit. "
            "Advance the clock by less."
        )
    return firings


def _sender(topology: Topology, event: Mapping[str, Any]) -> str:
    """The trigger that the event's source names, or else the only one in use."""
    named = str(event.get("source")).removeprefix(envelopes.VENDOR).partition(".")[0]
    if named in topology.triggers:
        return named
    match [trigger["name"] for trigger in topology.triggers_in_use()]:
        case [only]:
            return str(only)
        case []:
            raise SimulatorError("No running pipeline could take the event. Apply one first.")
        case several:
            raise SimulatorError(
                f"The event's source names no trigger. Say which sends it: {', '.join(several)}."
            )

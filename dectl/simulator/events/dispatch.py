"""Moves queued events through function code as virtual time passes."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dectl.simulator.cluster.telemetry import SECOND
from dectl.simulator.errors import EndlessChainError, SimulatorError
from dectl.simulator.events import chains, dead_letters, deliveries, direct, envelopes, metrics
from dectl.simulator.events.buckets import Buckets
from dectl.simulator.events.chains import Chain
from dectl.simulator.events.code import Attempt, Code, Event, Instance, Output
from dectl.simulator.events.deliveries import Delivery, Lineage
from dectl.simulator.events.elements import Change
from dectl.simulator.events.envelopes import Firing
from dectl.simulator.events.journal import Called, Changed, Fired, Routed, Started, Step
from dectl.simulator.events.recorder import Recorder, extend_trace, own_trace_id
from dectl.simulator.events.topology import Deployment, Link, Topology
from dectl.simulator.state.database import Database
from dectl.simulator.state.store import Record, Store

MOST_ATTEMPTS_PER_EVENT = 1000
_LAG_WHILE_QUEUED = 600 * SECOND
"""How far timestamps may lag behind real time while events are queued.

Catching up sooner would stretch the waits between retries in a trace.
"""


class Dispatcher:
    """Delivers queued events to function code.

    `now` is the virtual clock, in microseconds. It stands still between two runs of dectl.
    """

    def __init__(
        self,
        database: Database,
        code: Code,
        buckets: Buckets,
        wall: Callable[[], float],
        *,
        only_pipelines: Collection[str],
        flat_events: bool,
    ) -> None:
        self.journal: list[Step] = []
        self._database, self._code, self._buckets = database, code, buckets
        self._wall = wall
        self._only_pipelines, self._flat_events = only_pipelines, flat_events
        with database.transaction() as store:
            self.now: int = store.fact("clock") or 0
            self._epoch: int = store.fact("epoch") or 0
            tolerated = _LAG_WHILE_QUEUED if deliveries.count(store, ()) else 0
        self._catch_up(tolerated)
        self._opened = self.now

    @property
    def time(self) -> int:
        """The clock in epoch microseconds."""
        return self._epoch + self.now

    @property
    def at(self) -> float:
        """The journal's time: virtual seconds since this dispatcher was opened."""
        return (self.now - self._opened) / SECOND

    def run(self, topology: Topology, until: int | None) -> None:
        """Handle everything that is due by `until`, or everything."""
        while True:
            with self._database.transaction() as store:
                at, batch = deliveries.next_turn(store, topology, self._only_pipelines, self.now)
            if not batch or (until is not None and at > until):
                break
            self._set_clock(at)
            first = batch[0]
            if first.spent:
                self._dead_letter(topology, first)
            elif deployment := topology.deployments.get((first.pipeline, first.deployment)):
                self._deliver(topology, deployment, batch)
            else:
                error = f"{first.deployment} is no longer deployed"
                self._dead_letter(topology, replace(first, error=error, answered=False))
        self._set_clock(self.now if until is None else until)

    def announce(
        self, topology: Topology, trigger: Record, change: Change, chain: Chain, writes: str = ""
    ) -> None:
        """Fire an element trigger, or note why it stays silent."""
        if why_not := change.why_not(trigger):
            self.journal.append(Fired(self.at, trigger["name"], None, why_not))
        else:
            make = change.flat_event if self._flat_events else change.event
            self.fire(topology, trigger, make, chain.fired(trigger["name"], change, writes))

    def fire(
        self, topology: Topology, trigger: Record, make: Callable[[Firing], Event], chain: Chain
    ) -> None:
        with self._database.transaction(write=True) as store:
            serial = store.count("events")
            event = make(Firing(trigger, serial, self.time))
            self.journal.append(Fired(self.at, trigger["name"], event))
            chain = replace(chain, origin=chain.origin or serial)
            lineage = Lineage(serial, envelopes.trace_id(event), chain=chain)
            self._route(store, topology, topology.from_trigger(trigger), event, lineage, {})

    def send_over(self, topology: Topology, link: Link, written: Mapping[str, Any]) -> list[str]:
        """Queue an event in vastde's form for one link, whatever its labels; returns warnings."""
        with self._database.transaction(write=True) as store:
            serial = store.count("events")
            event, warnings = direct.completed(store, topology, link, written, serial, self.time)
            lineage = Lineage(serial, envelopes.trace_id(event), chain=Chain(origin=serial))
            deliveries.publish(store, topology, [link], event, lineage, self.now)
        return warnings

    def take_record(self, topology: Topology, topic: str, event: Event, *, own_trace: bool) -> None:
        """Queue an event that a client wrote to a topic, for every link that matches it."""
        self._catch_up(0)
        with self._database.transaction(write=True) as store:
            serial = store.count("events")
            sender = envelopes.sending_span(event)
            trace_id, span_id = sender or (envelopes.trace_id(event), None)
            if own_trace:
                trace_id, span_id = own_trace_id(store), None
            links = [
                link
                for link in topology.from_source(event.attributes["source"])
                if envelopes.subject(store, link.topic).endswith(f".{topic}")
            ]
            lineage = Lineage(serial, trace_id, span_id, Chain(origin=serial))
            self._route(store, topology, links, event, lineage, envelopes.labels(event))

    def _catch_up(self, tolerated: int) -> None:
        """Move timestamps forward to real time, so that recent logs are found by their age."""
        if (lag := round(self._wall() * SECOND) - self.time) > tolerated:
            self._epoch += lag

    def _route(
        self,
        store: Store,
        topology: Topology,
        links: list[Link],
        event: Event,
        lineage: Lineage,
        labels: dict[str, str],
    ) -> None:
        answers = [(link, link.why_not(labels)) for link in links]
        self.journal += [
            Routed(self.at, link.pipeline, link.source, link.destination, why_not)
            for link, why_not in answers
        ]
        matching = [link for link, why_not in answers if not why_not]
        deliveries.publish(store, topology, matching, event, lineage, self.now)

    def _set_clock(self, now: int) -> None:
        self.now = now
        with self._database.transaction(write=True) as store:
            store.set_fact("clock", value=now)
            store.set_fact("epoch", value=self._epoch)

    def _deliver(self, topology: Topology, deployment: Deployment, batch: list[Delivery]) -> None:
        self._stop_loops(batch)
        instance, events = deployment.instance, tuple(delivery.event for delivery in batch)
        trace_id = batch[0].lineage.trace_id
        if instance.batching:
            with self._database.transaction(write=True) as store:
                trace_id = own_trace_id(store)
        failed_start = self._start(deployment)
        written = self._take_writes(instance)
        attempt = failed_start or deployment.mask.attempt(
            self._code.call(instance, events, trace_id)
        )
        where = self.at, instance.pipeline, instance.deployment
        self.journal.append(Called(*where, events, batch[0].failures + 1, trace_id, attempt))
        written += self._take_writes(instance)
        self._settle(topology, deployment, batch, attempt, trace_id)
        if written:
            longest = max(batch, key=lambda delivery: delivery.lineage.chain.laps)
            self._announce_writes(topology, longest, written)

    def _settle(
        self,
        topology: Topology,
        deployment: Deployment,
        batch: list[Delivery],
        attempt: Attempt,
        trace_id: str,
    ) -> None:
        """Record the call, and queue its events again or send its results on."""
        instance = deployment.instance
        with self._database.transaction(write=True) as store:
            recorder = Recorder(store, deployment, attempt, self.time)
            spans = recorder.call(batch, trace_id)
            waits = [self.now - delivery.due for delivery in batch]
            built_in = metrics.built_in(waits, recorder.duration, failed=attempt.error is not None)
            metrics.add(store, instance, self.time, [*built_in, *attempt.measurements])
            if attempt.error is not None:
                end = self.now + recorder.duration
                for delivery in batch:
                    failed = delivery.failed(attempt.error, end, answered=attempt.answered)
                    deliveries.save(store, failed)
                return
            for delivery, span_id, output in zip(batch, spans, attempt.outputs, strict=True):
                deliveries.remove(store, delivery)
                if output.data is not None:
                    self._forward(store, topology, deployment, delivery, span_id, output)

    def _take_writes(self, instance: Instance) -> list[Change]:
        changes = self._buckets.take_written()
        where = self.at, instance.pipeline, instance.deployment
        self.journal += [Changed(*where, change) for change in changes]
        return changes

    def _announce_writes(
        self, topology: Topology, handled: Delivery, written: Sequence[Change]
    ) -> None:
        """Fire the triggers for what the code wrote. Raise if that would never end."""
        chain = handled.lineage.chain.through(handled.deployment)
        writes = chains.fingerprint(written)
        for trigger in topology.element_triggers():
            firing = [change for change in written if not change.why_not(trigger)]
            if firing and (cycle := chain.cycle(trigger["name"])):
                with self._database.transaction(write=True) as store:
                    more = len(firing) if chain.circling else 0
                    so_far = store.count("circling", str(chain.origin), by=more) if more else 0
                    if why := chains.why_endless(cycle[0], so_far):
                        deliveries.remove_chain(store, chain.origin)
                        self._fail_trace(store, handled)
                if why:
                    raise EndlessChainError(topology.mask(chains.explained(why, cycle, firing)))
        for change in written:
            for trigger in topology.element_triggers():
                if trigger["config"]["source_bucket_name"] == change.bucket:
                    self.announce(topology, trigger, change, chain, writes)

    def _start(self, deployment: Deployment) -> Attempt | None:
        """Start a deployment unless it runs. Return a failed attempt if it cannot start."""
        instance = deployment.instance
        if not (init := self._code.start(instance)):
            return None
        init = deployment.mask.attempt(init)
        self.journal.append(Started(self.at, instance.pipeline, instance.deployment, init))
        with self._database.transaction(write=True) as store:
            Recorder(store, deployment, init, self.time).init()
            metrics.add(store, instance, self.time, init.measurements)
        if init.error is None:
            return None
        return Attempt(error=init.error, timed_out=init.timed_out, answered=init.answered)

    def _forward(
        self,
        store: Store,
        topology: Topology,
        deployment: Deployment,
        handled: Delivery,
        span_id: str,
        output: Output,
    ) -> None:
        instance = deployment.instance
        chain = handled.lineage.chain.through(instance.deployment)
        lineage = replace(handled.lineage, parent_span_id=span_id, chain=chain)
        traceparent = f"00-{lineage.trace_id}-{span_id}-01"
        event = envelopes.function_event(
            instance.function, handled.event, output, self.time, traceparent
        )
        links = topology.from_function(instance)
        self._route(store, topology, links, event, lineage, dict(output.labels))

    def _dead_letter(self, topology: Topology, delivery: Delivery) -> None:
        with self._database.transaction(write=True) as store:
            deliveries.remove(store, delivery)
            at = self.now / SECOND
            letter = dead_letters.write(store, delivery, at, self._wall(), topology.mask)
            self._fail_trace(store, delivery)
        self.journal.append(replace(letter, at=self.at))

    def _stop_loops(self, batch: list[Delivery]) -> None:
        with self._database.transaction(write=True) as store:
            endless = [
                delivery
                for delivery in batch
                if store.count("attempts", str(delivery.lineage.cause)) > MOST_ATTEMPTS_PER_EVENT
            ]
            for delivery in endless:
                deliveries.remove_caused_by(store, delivery.lineage.cause)
                self._fail_trace(store, delivery)
        if endless:
            raise SimulatorError(
                f"One event led to more than {MOST_ATTEMPTS_PER_EVENT} handler calls, the limit, "
                f"and was dropped at {endless[0].deployment} in pipeline {endless[0].pipeline}. "
                "If the links form a loop, end it: return None, or set a label that no link lists."
            )

    def _fail_trace(self, store: Store, delivery: Delivery) -> None:
        trace_id, time = delivery.lineage.trace_id, self.time
        extend_trace(store, delivery.resource, trace_id, "ERROR", time, time, delivery.event)

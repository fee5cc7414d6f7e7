"""Learning from a pipeline's traces what became of the events that were sent."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from dectl.backend.clock import Clock
from dectl.backend.parallel import in_parallel
from dectl.backend.protocol import BackendError, FollowsEvents
from dectl.commands.dead_letters.redrive.events import FailedEvent
from dectl.model.cluster.observed import Live
from dectl.model.cluster.telemetry import Call
from dectl.model.forms.pipeline import deployments

_LOOKED_UP_TOGETHER = 10
_SECONDS_FOR_LATER_STEPS = 5
"""A handler need not pass an event on, so the deployments after it get only this long to show."""


class Traces:
    """What one pipeline's traces say about single events."""

    def __init__(self, cluster: FollowsEvents, pipeline: Live) -> None:
        self._cluster, self._name = cluster, pipeline.address.name
        running = pipeline.deployed or pipeline.spec
        self._deployments = set(deployments(running))
        self._sources: dict[str, set[str]] = defaultdict(set)
        for link in running["manifest"]["links"].values():
            for source, destination in product(link.get("source", ()), link.get("destination", ())):
                self._sources[destination].add(source)

    def calls(self, events: Collection[FailedEvent]) -> dict[FailedEvent, Sequence[Call]]:
        def read(event: FailedEvent) -> tuple[FailedEvent, Sequence[Call]]:
            return event, self._cluster.calls(self._name, event.id, event.first_sent)

        return dict(in_parallel(read, events))

    def shows_handled_since(self, event: FailedEvent, calls: Sequence[Call]) -> bool:
        """Whether every deployment that failed on an event has handled it afterwards.

        Traces know an event only by its id. So the answer is no wherever a deployment
        gets several events with one id, as it does where branches join.
        """
        if event.may_have_siblings:
            return False
        if any(len(names) > 1 and names & self._deployments for names in self._sources.values()):
            return False
        successes = (call for call in calls if call.succeeded and call.start >= event.last_failure)
        return {call.deployment for call in successes}.issuperset(event.failed_at)

    def has_later_steps(self, done: Collection[str]) -> bool:
        """Whether a link leads from one of these deployments to one that is not among them."""
        return any(
            destination not in done and not sources.isdisjoint(done)
            for destination, sources in self._sources.items()
        )


@dataclass
class SentEvent:
    """An event that was sent, and is not yet known to be handled."""

    event: FailedEvent
    earlier_calls: frozenset[str]
    sent_at: float
    """By the cluster's clock. The other times are by this machine's."""
    followed_since: float
    succeeded_at: float | None = None
    """When the deployments that had failed were first seen to succeed."""
    failing_at: str | None = None
    """A deployment that has failed on it since the send, and has not succeeded on a retry."""


class EventTracker:
    """Follows the events that were sent until their traces show them as handled."""

    def __init__(self, traces: Traces, clock: Clock, timeout: float) -> None:
        self._traces, self._clock, self._timeout = traces, clock, timeout
        self.unhandled: list[SentEvent] = []
        self.handled = 0
        self._last_handled_at = -math.inf
        self.read_error: BackendError | None = None
        """Why the last look failed, if it did."""

    def follow(self, earlier: Mapping[FailedEvent, Sequence[Call]], sent_at: float) -> None:
        """Add events that were just sent, each with the calls that it had before."""
        now = self._clock.now()
        self.unhandled += (
            SentEvent(event, frozenset(call.id for call in calls), sent_at, now)
            for event, calls in earlier.items()
        )

    def look(self) -> SentEvent | None:
        """Drop the events that were handled, and return one that is out of time, if any.

        Events queue up behind a slow handler, so each one that it handles gives the rest more time.
        """
        now = self._clock.now()
        due = [
            sent
            for sent in self.unhandled
            if sent.succeeded_at is None or now >= sent.succeeded_at + _SECONDS_FOR_LATER_STEPS
        ]
        self.read_error = None
        try:
            self._look_at(due, now)
        except BackendError as failure:
            self.read_error = failure
        unproven = (sent for sent in self.unhandled if sent.succeeded_at is None or self.read_error)
        if now < self._last_handled_at + self._timeout:
            return None
        return next((sent for sent in unproven if now >= sent.followed_since + self._timeout), None)

    def _look_at(self, events: Sequence[SentEvent], now: float) -> None:
        """Read traces, oldest events first. Traces come late, so stop at a batch that has none."""
        for start in range(0, len(events), _LOOKED_UP_TOGETHER):
            batch = events[start : start + _LOOKED_UP_TOGETHER]
            calls = self._traces.calls([sent.event for sent in batch])
            have_shown = [self._update(sent, calls[sent.event], now) for sent in batch]
            if not any(have_shown):
                return

    def _update(self, sent: SentEvent, calls: Sequence[Call], now: float) -> bool:
        """Return whether any call has shown since the send."""
        new = [
            call
            for call in calls
            if call.start >= sent.sent_at and call.id not in sent.earlier_calls
        ]
        done = {call.deployment for call in new if call.succeeded}
        failing = (call.deployment for call in new if call.deployment not in done)
        sent.failing_at = next(failing, None)
        if sent.failing_at or not done.issuperset(sent.event.failed_at):
            sent.succeeded_at = None
        elif sent.succeeded_at is None and self._traces.has_later_steps(done):
            sent.succeeded_at = now
        else:
            self.unhandled.remove(sent)
            self.handled += 1
            self._last_handled_at = now
        return bool(new)

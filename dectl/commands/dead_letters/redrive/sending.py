"""Sending a plan's events: the first alone, then small batches for as long as all goes well."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from dectl.apply.lease import LeaseKeeper
from dectl.backend.broker import Broker, Outgoing, Ranges
from dectl.commands.dead_letters.redrive.events import FailedEvent
from dectl.commands.dead_letters.redrive.following import EventTracker, SentEvent, Traces
from dectl.commands.dead_letters.redrive.marks import Marks
from dectl.commands.dead_letters.redrive.plan import RedrivePlan
from dectl.commands.dead_letters.redrive.planning import RedrivePlanner
from dectl.commands.dead_letters.wording import event_label, shown_error
from dectl.model.dead_letter import DeadLetterRecord
from dectl.model.diagnostics import DectlError
from dectl.model.results import Progress
from dectl.workspace.host import Host

LARGEST_BATCH = 10
MOST_IN_FLIGHT = 100
"""How many events may have been sent, and not yet be seen as handled."""
_READ_TOGETHER = 200
_POLL_SECONDS = 1
_SECONDS_BETWEEN_REPORTS = 5


class Sender:
    """Sends and marks a plan's events. If `run` raises, the counts say how far it came."""

    def __init__(
        self,
        plan: RedrivePlan,
        planner: RedrivePlanner,
        broker: Broker,
        host: Host,
        lease: LeaseKeeper | None,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self._plan, self._cluster, self._routes = plan, planner.cluster, planner.routes
        self._broker, self._clock, self._mask = broker, host.clock, host.mask
        self._lease, self._on_progress = lease, on_progress
        self._traces = Traces(planner.cluster, plan.pipeline)
        self._sent_ids: set[str] = set()
        self._topic_seen: Ranges = {}
        self._next_send = self._next_report = host.clock.now()
        self.tracker = EventTracker(self._traces, host.clock, plan.options.timeout)
        self.marks = Marks(broker, plan.address.name, plan.selection)
        self.has_begun = False
        """Whether the broker was asked to store an event."""
        self.sent = 0
        self.handled_earlier = 0

    def run(self) -> None:
        if self._plan.options.discard:
            self._confirm_lease()
            self.marks.advance(self._plan.selection.events)
            return
        if handled := self._plan.handled:
            self._confirm_lease()
            self.marks.advance(handled)
            self.handled_earlier = len(handled)
        self._topic_seen = self._broker.ranges()
        for batch in self._batches():
            self._send(batch)
        self._wait(0)

    def _batches(self) -> Iterator[dict[FailedEvent, Outgoing]]:
        """Yield the batches. Two events with one id never share one: traces would mix them up."""
        size = max(min(int(self._plan.options.rate), LARGEST_BATCH), 1)
        batch: dict[FailedEvent, Outgoing] = {}
        for event, record in self._records():
            if any(event.id == other.id for other in batch):
                yield batch
                batch = {}
            batch[event] = record
            if len(batch) == size or not self.sent:
                yield batch
                batch = {}
        if batch:
            yield batch

    def _records(self) -> Iterator[tuple[FailedEvent, Outgoing]]:
        events = [event for event in self._plan.selection.events if event not in self._plan.handled]
        for start in range(0, len(events), _READ_TOGETHER):
            some = events[start : start + _READ_TOGETHER]
            records = self._read(some)
            for event in some:
                if event not in records:
                    message = f"retention removed the letter of {event} before it was sent"
                    hint = f"`{self._plan.remainder(self.marks.events)}` sends those that are left."
                    raise DectlError.of("retention", message, hint=hint)
                yield event, records[event]

    def _read(self, events: Sequence[FailedEvent]) -> Mapping[FailedEvent, Outgoing]:
        by_place = {(event.partition, event.offset): event for event in events}
        wanted: dict[int, range] = {}
        for partition, offset in sorted(by_place):
            start = wanted[partition].start if partition in wanted else offset
            wanted[partition] = range(start, offset + 1)
        records = {}
        for stored in self._broker.read(wanted):
            self._keep_lease()
            if event := by_place.get((stored.partition, stored.offset)):
                headers = DeadLetterRecord(stored.headers, stored.value).original_headers
                records[event] = Outgoing(event.topic, headers, stored.key, stored.value)
        return records

    def _send(self, batch: Mapping[FailedEvent, Outgoing]) -> None:
        ids = {event.id for event in batch}
        has_same_id = any(sent.event.id in ids for sent in self.tracker.unhandled)
        while (pause := self._next_send - self._clock.now()) > 0:
            self._sleep(min(pause, _POLL_SECONDS))
        self._wait(0 if has_same_id else MOST_IN_FLIGHT - len(batch))

        earlier = {
            event: calls
            for event, calls in self._traces.calls(batch).items()
            if not self._traces.shows_handled_since(event, calls)
        }
        self._confirm_lease()
        if earlier:
            is_first, self.has_begun = not self.has_begun, True
            sent_at = self._cluster.cluster_time()
            self._next_send = self._clock.now() + len(earlier) / self._plan.options.rate
            self._broker.send([batch[event] for event in earlier])
            self.sent += len(earlier)
            self._sent_ids.update(event.id for event in earlier)
            self.tracker.follow(earlier, sent_at)
            if is_first:
                self._wait(0)  # nothing is marked until the cluster has shown that this works
        self.marks.advance(batch)
        self._report(None)
        self.handled_earlier += len(batch) - len(earlier)

    def _wait(self, most: int) -> None:
        """Return once no event is failing, and at most `most` have yet to show as handled."""
        tracker = self.tracker
        while self.sent:
            overdue = tracker.look()
            self._stop_on_new_letters()
            if overdue:
                raise self._not_handled(overdue)
            failing = next((sent for sent in tracker.unhandled if sent.failing_at), None)
            self._report(failing)
            if len(tracker.unhandled) <= most and not (failing or tracker.read_error):
                return
            self._sleep(_POLL_SECONDS)

    def _report(self, failing: SentEvent | None) -> None:
        if self._clock.now() < self._next_report:
            return
        self._next_report = self._clock.now() + _SECONDS_BETWEEN_REPORTS
        message = f"{self.sent:,} sent, {self.tracker.handled:,} handled"
        if failing:
            message += f"; waiting for {failing.failing_at} to retry {failing.event}"
        done, total = self.tracker.handled + self.handled_earlier, len(self._plan.selection.events)
        self._on_progress(Progress(self._plan.address, message, done, total))

    def _stop_on_new_letters(self) -> None:
        """Raise if a sent event has left a new letter that can only be this pipeline's."""
        seen, self._topic_seen = self._topic_seen, self._broker.ranges()
        new = {
            partition: range(seen[partition].stop if partition in seen else 0, held.stop)
            for partition, held in self._topic_seen.items()
        }
        for stored in self._broker.read(new):
            record = DeadLetterRecord(stored.headers, stored.value)
            is_ours = self._routes.attribute(record).pipelines == (self._plan.address.name,)
            if is_ours and record.id in self._sent_ids:
                event = event_label(record.object, record.id)
                error = shown_error(record, self._mask)
                message = f"{event} failed again in {record.route.deployment}: {error}"
                raise self._failed_again(message)

    def _not_handled(self, sent: SentEvent) -> DectlError:
        plan, event = self._plan, sent.event
        within = f"within {plan.options.timeout:g}s"
        if sent.failing_at:
            message = f"{event} failed again in {sent.failing_at}, and no retry passed {within}"
            return self._failed_again(message)
        if error := self.tracker.read_error:
            return DectlError.of("not-seen", f"{event} was sent, but not seen as handled: {error}")
        hint = f"Look at `{plan.command('traces', plan.address.name)}`."
        if rest := plan.remainder(self.marks.events, timeout=max(plan.options.timeout * 10, 600)):
            hint += f" If the handler is slow, run `{rest}`."
        if not self.tracker.handled:
            hint += " If no trace comes, this cluster does not dispatch what a client sends."
        return DectlError.of("not-seen", f"no trace shows {event} as handled {within}", hint=hint)

    def _failed_again(self, message: str) -> DectlError:
        plan = self._plan
        hint = (
            f"See `{plan.command('dead-letters', plan.address.name)}`, and release a fix. "
            "If the fault lay in an earlier function, upload the object again instead."
        )
        if self.sent == 1 and len(plan.selection.events) + plan.selection.events_left > 1:
            skip = plan.again(discard=True, limit=1, allow=frozenset())
            hint += f" To discard its letter and get on with the others, run `{skip}`."
        return DectlError.of("failed-again", message, hint=hint)

    def _sleep(self, seconds: float) -> None:
        self._clock.sleep(seconds)
        self._keep_lease()

    def _keep_lease(self) -> None:
        if self._lease:
            self._lease.keep_alive()

    def _confirm_lease(self) -> None:
        if self._lease:
            self._lease.confirm()

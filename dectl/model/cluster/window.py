"""A pipeline's traces over a stretch of time, and whether they show it handling its events."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from dectl.model.files.rollout import Amount

_FEWEST_SURE_FAILURES = 5
_DEVIATIONS = 3


class Trace(NamedTuple):
    kind: str
    """`init`, `event` or `batch`."""
    status: str
    """`OK`, `ERROR`, or anything else while it is unfinished."""
    start: float
    events: tuple[str, ...] = ()
    """The traces of a batch's events."""
    function: str = ""

    @property
    def is_finished(self) -> bool:
        return self.status in ("OK", "ERROR")


@dataclass(frozen=True)
class Tally:
    events: int = 0
    """The events that have finished, whether they succeeded or failed."""
    failed_events: int = 0
    failed_inits: int = 0
    unfinished: int = 0
    sampled: bool = False

    @property
    def failed(self) -> int:
        return self.failed_events + self.failed_inits

    @property
    def mostly_failed(self) -> bool:
        return self.failed_events > self.events / 2

    def with_unfinished_failed(self) -> "Tally":
        events, failed = self.events + self.unfinished, self.failed_events + self.unfinished
        return replace(self, events=events, failed_events=failed, unfinished=0)

    def exceeds(self, allowed: Amount) -> bool:
        return self.failed > allowed.of(self.events + self.failed_inits)

    def surely_exceeds(self, allowed: Amount) -> bool:
        """Whether the failures are over the limit, and more events are unlikely to change that.

        For a percentage this takes enough events: 1 failure of the first 3 may end as 1 of 1,000.
        """
        if not (allowed.is_share and allowed.number):
            return self.exceeds(allowed)
        expected = allowed.of(self.events + self.failed_inits)
        spread = math.sqrt(expected * max(1 - float(allowed.of(1)), 0))
        is_beyond_chance = self.failed > expected + _DEVIATIONS * spread
        return is_beyond_chance and self.failed >= _FEWEST_SURE_FAILURES

    def __str__(self) -> str:
        parts = [f"{self.events:,} event{'' if self.events == 1 else 's'}"]
        parts.append(f"{self.failed_events:,} failed")
        if self.failed_inits:
            parts.append(f"{self.failed_inits:,} failed in init")
        if self.unfinished:
            parts.append(f"{self.unfinished:,} unfinished")
        return ("a sample of " if self.sampled else "") + ", ".join(parts)


@dataclass(frozen=True)
class Window:
    traces: Mapping[str, Trace]
    """By id."""
    sampled: bool = False
    """Whether there were too many traces to read, so that these are only the newest."""

    def since(self, events_after: float, inits_after: float | None = None) -> "Window":
        """Keep the events that began after one time, and the `init`s that began after another."""
        after = {"init": events_after if inits_after is None else inits_after}
        kept = {n: t for n, t in self.traces.items() if t.start > after.get(t.kind, events_after)}
        return Window(kept, self.sampled and len(kept) == len(self.traces))

    def from_first_init(self) -> "Window":
        """Drop the events from before the new pods started, which the old ones handled."""
        if self.sampled:
            return self
        first = min((init.start for init in self._inits), default=0)
        return Window({name: trace for name, trace in self.traces.items() if trace.start >= first})

    def newest(self, count: int) -> "Window":
        """Keep the newest events, and every other trace from the first of them on."""
        starts = sorted(trace.start for trace in self.traces.values() if trace.kind == "event")
        if len(starts) <= count:
            return self
        return Window({n: t for n, t in self.traces.items() if t.start >= starts[-count]})

    def merged(self, newer: "Window") -> "Window":
        return Window({**self.traces, **newer.traces}, self.sampled or newer.sampled)

    def updated_from(self, newer: "Window") -> "Window":
        """Take the newer statuses of these same traces."""
        return replace(self, traces={n: newer.traces.get(n, t) for n, t in self.traces.items()})

    def failures(self) -> list[str]:
        """Return the ids of the events and batches that failed, the oldest first."""
        failed = (n for n, t in self.traces.items() if t.status == "ERROR" and t.kind != "init")
        return sorted(failed, key=lambda name: self.traces[name].start)

    def with_successes(self, ids: Collection[str]) -> "Window":
        succeeded = {n: t._replace(status="OK") for n, t in self.traces.items() if n in ids}
        return self.merged(Window(succeeded))

    def rate(self, now: float) -> float:
        """Return the events a second, from the oldest trace until `now`."""
        oldest = min((trace.start for trace in self.traces.values()), default=now)
        return self.tally().events / max(now - oldest, 0.001)

    @property
    def _inits(self) -> list[Trace]:
        return [trace for trace in self.traces.values() if trace.kind == "init"]

    def tally(self) -> Tally:
        """Count each event once, whatever batches it was in, and each function's latest `init`."""
        batched: dict[str, Trace] = {}
        for name, batch in self.traces.items():
            if batch.kind != "batch":
                continue
            for event in batch.events or (name,):
                if event not in batched or batched[event].status != "OK":
                    batched[event] = batch
        events = batched | {
            name: trace
            for name, trace in self.traces.items()
            if trace.kind not in ("init", "batch")
            # An event that was only handed to a batch takes the status of that batch.
            and not (trace.status == "OK" and name in batched)
        }
        finished = [event.status for event in events.values() if event.is_finished]
        in_order = sorted(self._inits, key=lambda init: init.start)
        inits = list({init.function: init.status for init in in_order}.values())
        unfinished = len(events) - len(finished)
        failed = finished.count("ERROR")
        return Tally(len(finished), failed, inits.count("ERROR"), unfinished, self.sampled)

"""A pipeline's traces over a stretch of time, and whether they show it handling its events."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dectl.model.files.rollout import Amount

_FEWEST_TELLING_FAILURES = 5
_DEVIATIONS = 3


class Trace(NamedTuple):
    kind: str
    """`init`, `event` or `batch`."""
    status: str
    """`OK`, `ERROR`, or anything else while it is unfinished."""
    start: float
    events: tuple[str, ...] = ()
    """The traces of a batch's events."""

    @property
    def is_finished(self) -> bool:
        return self.status in ("OK", "ERROR")


@dataclass(frozen=True)
class Tally:
    events: int = 0
    """Those that have finished, well or badly."""
    failed_events: int = 0
    failed_inits: int = 0
    unfinished: int = 0
    sampled: bool = False

    @property
    def failed(self) -> int:
        return self.failed_events + self.failed_inits

    def exceeds(self, allowed: Amount) -> bool:
        return self.failed > allowed.of(self.events + self.failed_inits)

    def surely_exceeds(self, allowed: Amount) -> bool:
        """Whether more events are unlikely to mend it: 1 of the first 3 may end as 1 of 1,000."""
        if not (allowed.is_share and allowed.number):
            return self.exceeds(allowed)
        expected = allowed.of(self.events + self.failed_inits)
        spread = math.sqrt(expected * max(1 - float(allowed.of(1)), 0))
        is_beyond_chance = self.failed > expected + _DEVIATIONS * spread
        return is_beyond_chance and self.failed >= _FEWEST_TELLING_FAILURES

    def __str__(self) -> str:
        parts = [f"{self.events:,} event{'s' * (self.events != 1)}"]
        parts.append(f"{self.failed_events:,} failed")
        if self.failed_inits:
            parts.append(f"{self.failed_inits:,} failed in init")
        if self.unfinished:
            parts.append(f"{self.unfinished:,} unfinished")
        return "a sample of " * self.sampled + ", ".join(parts)


@dataclass(frozen=True)
class Window:
    traces: Mapping[str, Trace]
    """By id."""
    sampled: bool = False
    """There were more than one read may take, and these are the newest."""

    def tally(self) -> Tally:
        """An event counts once, however many batches and retries it went through."""
        batched: dict[str, Trace] = {}
        for name, batch in self.traces.items():
            for event in (batch.events or (name,)) if batch.kind == "batch" else ():
                if event not in batched or batched[event].status != "OK":
                    batched[event] = batch
        events = batched | {
            name: trace
            for name, trace in self.traces.items()
            if trace.kind not in ("init", "batch")
            # An event that was only handed to a batch has the fate of that batch.
            and not (trace.status == "OK" and name in batched)
        }
        finished = [event.status for event in events.values() if event.is_finished]
        inits = [trace.status for trace in self.traces.values() if trace.kind == "init"]
        unfinished = len(events) - len(finished)
        failed = finished.count("ERROR")
        return Tally(len(finished), failed, inits.count("ERROR"), unfinished, self.sampled)

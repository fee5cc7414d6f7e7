"""A stretch of time in which a pipeline's traffic was steady, and what became of each event.

Events are evenly spaced, so their rows are worked out when they are read, and a page costs the same
at any rate.
"""

import hashlib
import heapq
import random
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import groupby
from math import ceil, log, log1p

from dectl.simulator.cluster.telemetry import RUNTIME, SECOND, Row, Table
from dectl.simulator.state.store import Json

DURATION = SECOND // 1000
STRIDE = 2**38
"""A row's position is `stretch * STRIDE + event`, which is higher than that of any stored row."""
_IMAGE_ERROR = "the fixture says that this image fails"
_BACKGROUND_ERROR = "the fixture says that this pipeline has failures"
_RETRY_DELAY = 5 * SECOND
_ID_DIGITS = 14
"""Every id ends with its event's position, in this many hex digits."""
_FAILURES_IN_A_BLOCK = 16

SortKey = tuple[int, int]
"""A time and a position: the order of rows."""


@dataclass(frozen=True)
class _Evenly:
    """A share of the events, at even intervals."""

    share: Fraction

    def __contains__(self, event: int) -> bool:
        return self._count(event) > self._count(event - 1)

    def among(self, events: range, step: int) -> Iterator[int]:
        nths = range(self._count(events.start - 1), self._count(events.stop - 1))
        return (ceil((nth + 1) / self.share) for nth in nths[::step])

    def _count(self, events: int) -> int:
        return events * self.share.numerator // self.share.denominator


@dataclass(frozen=True)
class _Randomly:
    """A share of the events, each chosen by chance. They are drawn a block at a time."""

    share: float
    seed: str

    def __contains__(self, event: int) -> bool:
        return bool(self.share) and event in _draw(self, event // self.block_size)

    def among(self, events: range, step: int) -> Iterator[int]:
        if self.share and events:
            blocks = range(events[0] // self.block_size, events[-1] // self.block_size + 1)
            for block in blocks[::step]:
                yield from (event for event in _draw(self, block)[::step] if event in events)

    @property
    def block_size(self) -> int:
        return ceil(_FAILURES_IN_A_BLOCK / self.share)


@lru_cache(maxsize=256)
def _draw(chance: _Randomly, block: int) -> tuple[int, ...]:
    """Choose events of one block, by drawing the gaps between them."""
    dice = random.Random(f"{chance.seed} {block}")
    event, chosen = block * chance.block_size - 1, list[int]()
    while True:
        gap = 0 if chance.share == 1 else log(1 - dice.random()) / log1p(-chance.share)
        event += 1 + int(gap)
        if event >= (block + 1) * chance.block_size:
            return tuple(chosen)
        chosen.append(event)


@dataclass(frozen=True)
class Stretch:
    """A time of steady traffic in one pipeline. Its events count from 1.

    Each event passes the deployments in order. A failing one stops at the `culprit`.
    """

    number: int
    since: int
    until: int | None
    fields: Json
    now: int
    """The time at which the rows are seen. A later retry does not show yet."""
    keeps_error: bool
    """Whether a trace stays `ERROR` after its retry has succeeded."""

    def sort_key(self, event: int) -> SortKey:
        return self.since + event * self.fields["gap"], self.number * STRIDE + event

    def between(self, after: SortKey, before: SortKey) -> range:
        """Return the numbers of the events that lie strictly between two sort keys."""
        if self.until is not None:
            before = min(before, (self.until, 0))
        every = range(1, STRIDE)
        start = bisect_right(every, after, key=self.sort_key)
        return every[start : bisect_left(every, before, key=self.sort_key)]

    def rows(self, table: Table, events: range, *, descending: bool) -> Iterator[Row]:
        step = -1 if descending else 1
        chosen = iter(events[::step])
        if table == "logs":  # only failures log, however rare they are
            causes = (self._failed, self._background, self._retried)
            failed = heapq.merge(*(c.among(events, step) for c in causes), reverse=descending)
            chosen = (event for event, _ in groupby(failed))
        for event in chosen:
            time, position = self.sort_key(event)
            for fields in self._trace(event).rows(table):
                yield Row(time, position, fields)

    def extra_rows(self, table: Table, time: int) -> list[Row]:
        """Return the rows of one more event, which succeeded at this time. Its number is 0."""
        trace = replace(self._success(0), time=time)
        return [Row(time, self.number * STRIDE, fields) for fields in trace.rows(table)]

    @cached_property
    def _failed(self) -> _Evenly:
        return _Evenly(Fraction(self.fields["share"]))

    @cached_property
    def _retried(self) -> _Evenly:
        return _Evenly(Fraction(self.fields.get("retried_share", 0)))

    @cached_property
    def _background(self) -> _Randomly:
        return _Randomly(self.fields.get("background_share", 0), self.fields.get("seed", ""))

    def _success(self, event: int) -> "Trace":
        time, position = self.sort_key(event)
        trace_id = trace_id_at(position)
        described = {"id": trace_id, "type": "sim.traffic", "source": "sim", "subject": "default"}
        return Trace(trace_id, time, self.fields["resources"], described)

    def _trace(self, event: int) -> "Trace":
        trace = self._success(event)
        if event in self._failed:
            return replace(trace, culprit=self.fields["culprit"])
        if event in self._background:
            return replace(trace, culprit=0, error=_BACKGROUND_ERROR)
        if event in self._retried:
            return replace(
                trace,
                culprit=self.fields["retried_culprit"],
                is_retried=trace.time + _RETRY_DELAY + DURATION <= self.now,
                keeps_error=self.keeps_error,
            )
        return trace


@dataclass(frozen=True)
class Trace:
    """One trace: an event or, with none, an `init`."""

    trace_id: str
    time: int
    resources: list[Json]
    event: Json | None
    culprit: int | None = None
    """The index of the resource whose first attempt failed, if one did."""
    error: str = _IMAGE_ERROR
    is_retried: bool = False
    """Whether a second attempt has succeeded."""
    keeps_error: bool = False

    def rows(self, table: Table) -> list[Json]:
        if table == "spans":
            return self._spans()
        if table == "traces":
            failed = self.culprit is not None and (self.keeps_error or not self.is_retried)
            end = self.time + DURATION + (_RETRY_DELAY if self.is_retried else 0)
            return [self._timed(0, self.time, failed) | {"end_time": end, "event": self.event}]
        if self.culprit is None:
            return []
        stage = "handler" if self.event else "init"
        error = {
            "timestamp": self.time,
            "severity": "ERROR",
            "scope": RUNTIME,
            "message": f"Error in {stage} execution: {self.error}",
            "trace_id": self.trace_id,
            "span_id": self._span_id(self.culprit),
            "resource": self.resources[self.culprit],
        }
        return [error]

    def _spans(self) -> list[Json]:
        """Return a span for each attempt. A retry has the same parent as the attempt before it."""
        spans: list[Json] = []
        parent, time = None, self.time
        for at in range(len(self.resources)):
            if at == self.culprit:
                spans.append(self._span(len(spans), parent, at, time, failed=True))
                if not self.is_retried:
                    break
                time += _RETRY_DELAY
            spans.append(self._span(len(spans), parent, at, time, failed=False))
            parent = spans[-1]["span_id"]
        return spans

    def _timed(self, at: int, time: int, failed: bool) -> Json:
        return {
            "trace_id": self.trace_id,
            "status": "ERROR" if failed else "OK",
            "start_time": time,
            "end_time": time + DURATION,
            "resource": self.resources[at],
        }

    def _span(self, number: int, parent: str | None, at: int, time: int, *, failed: bool) -> Json:
        return self._timed(at, time, failed) | {
            "span_id": self._span_id(number),
            "parent_span_id": parent,
            "name": self.resources[at]["function_deployment_name"] if self.event else "init",
            "attributes": {"error": self.error, "exception.type": "RuntimeError"} if failed else {},
            "scope": RUNTIME,
        }

    def _span_id(self, number: int) -> str:
        return f"{number + 1:02x}{self.trace_id[-_ID_DIGITS:]}"


def trace_id_at(position: int) -> str:
    scrambled = hashlib.sha256(str(position).encode()).hexdigest()
    return f"{scrambled[: 32 - _ID_DIGITS]}{position:0{_ID_DIGITS}x}"


def position_in(some_id: str) -> int:
    """Return the position that the id of a trace, span or event ends with, or else 0."""
    try:
        return int(some_id[-_ID_DIGITS:], 16)
    except ValueError:
        return 0

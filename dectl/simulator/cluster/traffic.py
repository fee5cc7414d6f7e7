"""The fixture's steady traffic: the telemetry of events that no code handles.

Only each stretch of time in which a pipeline ran the same images is stored. Its events are evenly
spaced, so their rows are worked out when they are read, and a page costs the same at any rate.
"""

import hashlib
import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from fractions import Fraction
from functools import cached_property
from math import ceil, floor
from typing import cast

from dectl.simulator.cluster import platform, telemetry
from dectl.simulator.cluster.call import Call
from dectl.simulator.cluster.telemetry import RUNTIME, SECOND, Row, Table
from dectl.simulator.state.store import Conditions, Json, Record, Store

_DURATION = SECOND // 1000
_STRIDE = 2**38
"""A row's position is its stretch's number times this, plus its event's: past any stored row's."""
_ID_DIGITS = 14
"""Every id ends with its event's position, in this many hex digits."""
_BY_ID = (
    "trace_id = ?",
    *(f"json_extract(fields, '$.{key}') = ?" for key in ("span_id", "event.id")),
)
_ERROR = "the fixture says that this image fails"

Place = tuple[int, int]
"""A time and a position: the order of rows."""


def start(call: Call, pipeline: Record, at: float) -> None:
    """New pods are ready: each leaves an `init` trace, and they take over the events."""
    follow(call, pipeline, at)
    quiet = _rate(call, pipeline) is None
    for resource, fault in _pods(call, pipeline):
        failed = fault == "fails init"
        if failed or not quiet:
            trace_id = _trace_id(call.store.count("traffic inits"))
            work = _Work(trace_id, round(at * SECOND), [resource], failed, event=None)
            for table in ("traces", "spans", "logs"):
                for fields in work.rows(table):
                    telemetry.put(call.store, table, work.time, fields)


def follow(call: Call, pipeline: Record, at: float) -> None:
    """From `at` on, the pipeline's events are what the fixture says of it and its images."""
    stop(call, pipeline, at)
    if (rate := _rate(call, pipeline)) and (pods := _pods(call, pipeline)):
        shares = [_share(fault) for _, fault in pods]
        fields = {
            "gap": round(SECOND / rate),
            "share": str(max(shares)),
            "culprit": shares.index(max(shares)),
            "resources": [resource for resource, _ in pods],
        }
        call.store.connection.execute(
            "INSERT INTO traffic VALUES (NULL, ?, ?, NULL, ?)",
            [pipeline["guid"], round(at * SECOND), json.dumps(fields)],
        )


def stop(call: Call, pipeline: Record, at: float) -> None:
    call.store.connection.execute(
        "UPDATE traffic SET until = :at WHERE pipeline = :guid AND (until IS NULL OR until > :at)",
        {"at": round(at * SECOND), "guid": pipeline["guid"]},
    )


def rows(
    call: Call, table: Table, where: Conditions, beyond: Place | None, *, descending: bool
) -> Iterator[Iterator[Row]]:
    """For each stretch, its rows that meet the conditions, in order, from `beyond` on."""
    first = max(cast(int, where.get("time >= ?", 0)), cast(int, where.get("time > ?", -1)) + 1)
    last = min(cast(int, where.get("time <= ?", 2**63)), round(call.now * SECOND) - _DURATION)
    after, before = (first, 0), (last + 1, 0)
    if beyond and descending:
        before = min(before, beyond)
    elif beyond:
        after = max(after, beyond)
    named = next((str(where[key]) for key in _BY_ID if key in where), None)
    for stretch in _stretches(call.store):
        events = stretch.between(after, before)
        if named:
            events = stretch.named(named, events)
        # Times and ids apart, a stretch's rows are alike: one answers the conditions for all.
        sample = next(stretch.rows(table, events, descending=descending), None)
        if sample and _meets(call.store, table, sample, where):
            yield stretch.rows(table, events, descending=descending)


def time_at(store: Store, position: int) -> int:
    number, event = divmod(position, _STRIDE)
    return next((each.place(event)[0] for each in _stretches(store) if each.number == number), 0)


@dataclass(frozen=True)
class _Stretch:
    """Events count from 1. Each passes the deployments in order, a failed one up to the culprit."""

    number: int
    since: int
    until: int | None
    fields: Json

    @cached_property
    def share(self) -> Fraction:
        return Fraction(self.fields["share"])

    def place(self, event: int) -> Place:
        return self.since + event * self.fields["gap"], self.number * _STRIDE + event

    def between(self, after: Place, before: Place) -> range:
        if self.until is not None:
            before = min(before, (self.until, 0))
        every = range(1, _STRIDE)
        start = bisect_right(every, after, key=self.place)
        return every[start : bisect_left(every, before, key=self.place)]

    def named(self, some_id: str, events: range) -> range:
        """The one of these events that the id belongs to, if any."""
        try:
            event = int(some_id[-_ID_DIGITS:], 16) - self.number * _STRIDE
        except ValueError:
            return range(0)
        return range(max(event, events.start), min(event + 1, events.stop))

    def rows(self, table: Table, events: range, *, descending: bool) -> Iterator[Row]:
        step = -1 if descending else 1
        chosen = iter(events[::step])
        if table == "logs":  # only failures log, however rare they are
            nths = range(self._failures(events.start - 1), self._failures(events.stop - 1))
            chosen = (ceil((nth + 1) / self.share) for nth in nths[::step])
        for event in chosen:
            time, position = self.place(event)
            for fields in self._work(event).rows(table):
                yield Row(time, position, fields)

    def _failures(self, events: int) -> int:
        return floor(events * self.share)

    def _work(self, event: int) -> "_Work":
        time, position = self.place(event)
        failed = self._failures(event) > self._failures(event - 1)
        reached = self.fields["resources"][: self.fields["culprit"] + 1 if failed else None]
        trace_id = _trace_id(position)
        described = {"id": trace_id, "type": "sim.traffic", "source": "sim", "subject": "default"}
        return _Work(trace_id, time, reached, failed, described)


@dataclass(frozen=True)
class _Work:
    """One trace: an event or, with none, an `init`. If it failed, its last resource did."""

    trace_id: str
    time: int
    resources: list[Json]
    failed: bool
    event: Json | None

    def rows(self, table: Table) -> list[Json]:
        last = len(self.resources) - 1
        if table == "spans":
            return [self._span(at, self.failed and at == last) for at in range(last + 1)]
        if table == "traces":
            return [self._timed(0, self.failed) | {"event": self.event}]
        stage = "handler" if self.event else "init"
        error = {
            "timestamp": self.time,
            "severity": "ERROR",
            "scope": RUNTIME,
            "message": f"Error in {stage} execution: {_ERROR}",
            "trace_id": self.trace_id,
            "span_id": self._span_id(last),
            "resource": self.resources[last],
        }
        return [error] if self.failed else []

    def _timed(self, at: int, failed: bool) -> Json:
        return {
            "trace_id": self.trace_id,
            "status": "ERROR" if failed else "OK",
            "start_time": self.time,
            "end_time": self.time + _DURATION,
            "resource": self.resources[at],
        }

    def _span(self, at: int, failed: bool) -> Json:
        return self._timed(at, failed) | {
            "span_id": self._span_id(at),
            "parent_span_id": self._span_id(at - 1) if at else None,
            "name": self.resources[at]["function_deployment_name"] if self.event else "init",
            "attributes": {"error": _ERROR, "exception.type": "RuntimeError"} if failed else {},
            "scope": RUNTIME,
        }

    def _span_id(self, at: int) -> str:
        return f"{at + 1:02x}{self.trace_id[-_ID_DIGITS:]}"


def _trace_id(position: int) -> str:
    scrambled = hashlib.sha256(str(position).encode()).hexdigest()
    return f"{scrambled[: 32 - _ID_DIGITS]}{position:0{_ID_DIGITS}x}"


def _stretches(store: Store) -> list[_Stretch]:
    found = store.connection.execute("SELECT number, since, until, fields FROM traffic")
    return [
        _Stretch(number, since, until, json.loads(rest)) for number, since, until, rest in found
    ]


def _meets(store: Store, table: Table, row: Row, where: Conditions) -> bool:
    found = store.connection.execute(
        f"SELECT 1 FROM (SELECT ? AS time, ? AS trace_id, ? AS fields) AS {table} "
        f"WHERE {' AND '.join(['TRUE', *where])}",
        [row.time, row.fields["trace_id"], json.dumps(row.fields), *where.values()],
    )
    return bool(found.fetchall())


def _rate(call: Call, pipeline: Record) -> float | None:
    """Events a second, by the longest pattern that fits."""
    rates = call.store.fact("fixture").get("traffic", {})
    fitting = [pattern for pattern in rates if fnmatchcase(pipeline["name"], pattern)]
    return float(rates[max(fitting, key=len)]) if fitting else None


def _pods(call: Call, pipeline: Record) -> list[tuple[Json, str | None]]:
    """The resource of each deployment that runs, and its image's fault."""
    running = pipeline.notes.get("running") or {"functions": {}}
    return [
        (telemetry.resource(pipeline, name, each), platform.image_fault(call, each["image"]))
        for name, each in running["functions"].items()
    ]


def _share(fault: str | None) -> Fraction:
    if fault == "fails":
        return Fraction(1)
    if fault and fault.endswith("%"):
        return Fraction(fault.removeprefix("fails ").removesuffix("%")) / 100
    return Fraction(0)

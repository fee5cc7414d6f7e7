"""The fixture's steady traffic: the telemetry of events that no code handles.

Only each stretch of time in which a pipeline's images, rate and failures stayed the same is stored.
"""

import json
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import cast

from dectl.simulator.cluster import platform, telemetry
from dectl.simulator.cluster.call import Call
from dectl.simulator.cluster.stretches import (
    DURATION,
    STRIDE,
    SortKey,
    Stretch,
    Trace,
    position_in,
    trace_id_at,
)
from dectl.simulator.cluster.telemetry import OF_PIPELINES, SECOND, Row, Table
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import TRAFFIC_PIPELINE, Conditions, Json, Record, Store

_AHEAD = 3600 * SECOND
_BY_ID = (
    "trace_id = ?",
    *(f"json_extract(fields, '$.{key}') = ?" for key in ("span_id", "event.id")),
)


def start(call: Call, pipeline: Record, at: float) -> None:
    """Record that new pods are ready: each leaves an `init` trace, and they get the events."""
    follow(call, pipeline, at)
    quiet = _setting(call, "traffic", pipeline) is None
    for resource, fault in _pods(call, pipeline):
        failed = fault == "fails init"
        if failed or not quiet:
            trace_id = trace_id_at(call.store.count("traffic inits"))
            culprit = 0 if failed else None
            trace = Trace(trace_id, round(at * SECOND), [resource], None, culprit)
            for table in ("traces", "spans", "logs"):
                for fields in trace.rows(table):
                    telemetry.put(call.store, table, trace.time, fields)


def follow(call: Call, pipeline: Record, at: float) -> None:
    """Start a new stretch at `at`, with the fixture's rate and the faults of the images."""
    stop(call, pipeline, at)
    rate = float(_setting(call, "traffic", pipeline) or 0)
    if rate and (pods := _pods(call, pipeline)):
        failed = [_share(fault, "fails") for _, fault in pods]
        retried = [_share(fault, "fails once") for _, fault in pods]
        background = _setting(call, "failures", pipeline) or "0%"
        fields = {
            "gap": round(SECOND / rate),
            "share": str(max(failed)),
            "culprit": failed.index(max(failed)),
            "retried_share": str(max(retried)),
            "retried_culprit": retried.index(max(retried)),
            "background_share": float(background.removesuffix("%")) / 100,
            "seed": f"{pipeline['name']} {call.store.count('stretches', pipeline['name'])}",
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
    call: Call, table: Table, where: Conditions, beyond: SortKey | None, *, descending: bool
) -> Iterator[Iterator[Row]]:
    """For each stretch, its rows that meet the conditions, in order, from `beyond` on."""
    now = telemetry.seen_until(call, table)
    first = max(cast(int, where.get("time >= ?", 0)), cast(int, where.get("time > ?", -1)) + 1)
    after, before = (first, 0), (cast(int, where.get("time <= ?", 2**63)) + 1, 0)
    if beyond and descending:
        before = min(before, beyond)
    elif beyond:
        after = max(after, beyond)
    named = next((position_in(str(where[key])) for key in _BY_ID if key in where), None)
    for stretch in _stretches(call, now, named, where.get(OF_PIPELINES)):
        events = stretch.between(after, min(before, (now - DURATION + 1, 0)))
        if named is not None:
            event = named % STRIDE
            events = range(max(event, events.start), min(event + 1, events.stop))
        # A stretch's rows differ only in times and ids, so it is enough to test one of them.
        sample = next(stretch.rows(table, events, descending=descending), None)
        if sample and _meets(call.store, table, sample, where):
            yield stretch.rows(table, events, descending=descending)
        if stretch.until is None and call.on(Switch.TRACE_DATED_AHEAD):
            ahead = stretch.extra_rows(table, _an_hour_ahead(call))
            in_page = (row for row in ahead if after < (row.time, row.position) < before)
            yield (row for row in in_page if _meets(call.store, table, row, where))


def time_at(call: Call, position: int) -> int:
    if not (event := position % STRIDE):
        return _an_hour_ahead(call)
    return next((stretch.sort_key(event)[0] for stretch in _stretches(call, 0, position)), 0)


def _an_hour_ahead(call: Call) -> int:
    return round(call.now * SECOND) + _AHEAD


def _stretches(call: Call, now: int, position: int | None, names: object = None) -> list[Stretch]:
    """Return the stretch that holds a position, or those of some pipelines, or else all."""
    condition, value = "?", cast(object, True)
    if position is not None:
        condition, value = "number = ?", position // STRIDE
    elif names is not None:
        condition, value = f"{TRAFFIC_PIPELINE} IN (SELECT value FROM json_each(?))", names
    stored = call.store.connection.execute(
        f"SELECT number, since, until, fields FROM traffic WHERE {condition}", [value]
    )
    keeps_error = call.on(Switch.RETRIED_TRACE_STAYS_ERROR)
    return [
        Stretch(number, since, until, json.loads(fields), now, keeps_error)
        for number, since, until, fields in stored
    ]


def _meets(store: Store, table: Table, row: Row, where: Conditions) -> bool:
    """Whether a row that is not stored meets the SQL conditions."""
    matching = store.connection.execute(
        f"SELECT 1 FROM (SELECT ? AS time, ? AS trace_id, ? AS fields) AS {table} "
        f"WHERE {' AND '.join(['TRUE', *where])}",
        [row.time, row.fields["trace_id"], json.dumps(row.fields), *where.values()],
    )
    return bool(matching.fetchall())


def _setting(call: Call, section: str, pipeline: Record) -> str | None:
    """Return a pipeline's value in a section of the fixture, by the longest pattern that fits."""
    values: dict[str, str] = call.store.fact("fixture").get(section, {})
    fitting = [pattern for pattern in values if fnmatchcase(pipeline["name"], pattern)]
    return values[max(fitting, key=len)] if fitting else None


def _pods(call: Call, pipeline: Record) -> list[tuple[Json, str | None]]:
    """The resource of each deployment that runs, and its image's fault."""
    running = pipeline.notes.get("running") or {"functions": {}}
    return [
        (
            telemetry.resource(pipeline, name, function),
            platform.image_fault(call, function["image"]),
        )
        for name, function in running["functions"].items()
    ]


def _share(fault: str | None, kind: str) -> Fraction:
    """Return the share of events that a fault hits, if it is `KIND` or `KIND 20%`."""
    match = re.fullmatch(rf"{kind}(?: ([0-9.]+)%)?", fault or "")
    return Fraction(match[1] or 100) / 100 if match else Fraction(0)

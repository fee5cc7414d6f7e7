"""The routes that read logs, traces and spans."""

import heapq
import json
import re
from functools import partial
from itertools import islice
from typing import cast

from dectl.simulator.cluster import telemetry_shapes as shapes
from dectl.simulator.cluster import traffic
from dectl.simulator.cluster.call import Call
from dectl.simulator.cluster.listing import Filter, Page, asked_for, field, integer, one_of, paged
from dectl.simulator.cluster.stretches import STRIDE
from dectl.simulator.cluster.telemetry import (
    OF_PIPELINES,
    Row,
    Table,
    pipelines_matching,
    seen_until,
    select,
)
from dectl.simulator.errors import Refusal, invalid
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Conditions, Json, Kind, Store

SEVERITIES = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "CRITICAL")
_CURSOR = "cursor {}"


def _at_least(severity: str) -> str:
    return "|".join(SEVERITIES[SEVERITIES.index(severity) :])


def _message(text: str) -> str:
    """A pattern for the exact text, or for `TEXT__icontains` or `TEXT__istartswith`."""
    for suffix, start in (("__icontains", "(?i)"), ("__istartswith", "(?i)^")):
        if text.endswith(suffix):
            return start + re.escape(text.removesuffix(suffix))
    return rf"^{re.escape(text)}\Z"


_TRACE_TYPE = """CASE
    WHEN json_extract(fields, '$.event') IS NOT NULL THEN 'event'
    WHEN EXISTS (
        SELECT 1 FROM spans WHERE spans.trace_id = traces.trace_id
        AND json_extract(spans.fields, '$.attributes."batch.size"')) THEN 'batch'
    ELSE 'init' END"""
_BATCH = """json_extract(fields, '$.attributes."batch.trace_id"')"""

_TRACE = {"trace_id": Filter("trace_id = ?")}
_PIPELINE = {
    "pipeline_id": Filter("CAST(json_extract(fields, '$.resource.pipeline_id') AS TEXT) = ?"),
}
_SPAN = _TRACE | {"span_id": field("span_id")}
_LOG_FILTERS = {
    **_SPAN,
    **_PIPELINE,
    "function_name": field(
        "resource.function_name", lambda text: re.compile(text).pattern, "REGEXP"
    ),
    "resource_vrn": Filter(
        "? IN (json_extract(fields, '$.resource.pipeline_vrn'), "
        f"'{Kind.FUNCTION.vrn('')}' || json_extract(fields, '$.resource.function_name'))"
    ),
    "scope": field("scope"),
    "severity": field("severity", one_of(*SEVERITIES)),
    "min_severity": field("severity", _at_least, "REGEXP"),
    "message": field("message", _message, "REGEXP"),
    "time_after": Filter("time >= ?", integer),
    "time_before": Filter("time <= ?", integer),
}
_TRACE_FILTERS = {
    **_TRACE,
    **_PIPELINE,
    "pipeline_vrn": field("resource.pipeline_vrn"),
    **{f"event_{name}": field(f"event.{name}") for name in ("id", "source", "type")},
    "trace_type": Filter(f"instr(',' || ? || ',', ',' || {_TRACE_TYPE} || ',')"),
    "start_time_after": Filter("time > ?", integer),
    "start_time_before": Filter("time <= ?", integer),
}


def logs(call: Call) -> Json:
    return _page(call, "logs", _LOG_FILTERS).shown(lambda row: shapes.log(row.position, row.fields))


def span_logs(call: Call) -> Json:
    if not call.query.get("trace_id"):
        raise Refusal(400, "trace_id is required")
    rows = _rows(call, "logs", asked_for(call, _SPAN))
    return Page(rows, None, None).shown(lambda row: shapes.log(row.position, row.fields))


def traces(call: Call) -> Json:
    return _page(call, "traces", _TRACE_FILTERS).shown(
        lambda row: _as_spelled(call, _trace(call.store, row))
    )


def trace_tree(call: Call) -> Json:
    if not (trace_id := call.query.get("trace_id")):
        raise invalid({"trace_id": "Field required"})
    matching = _traces_with(call, [trace_id])
    if not matching:
        if call.on(Switch.UNKNOWN_TRACE_EMPTY):
            return {"root_trace": None, "functions": []}
        raise Refusal(404, "Trace not found")
    root = matching[0]
    rows = _rows(call, "spans", {"trace_id = ?": trace_id})
    nodes = [{"value": shapes.span(row.fields, root)} for row in rows]
    if call.on(Switch.NO_SPAN_ATTRIBUTES):
        for node in nodes:
            del node["value"]["attributes"]
    linked = {
        key: [_as_spelled(call, trace) for trace in _traces_with(call, root[key])]
        for key in ("links_to", "linked_from")
    }
    return {
        "root_trace": _as_spelled(call, root) | linked,
        "functions": _nested(nodes) if call.on(Switch.TRACE_TREE_NESTED) else nodes,
    }


def _as_spelled(call: Call, trace: Json) -> Json:
    """Return a trace with its `trace_type` as the switches have it: left out, or capitalised."""
    if call.on(Switch.NO_TRACE_TYPE):
        return {key: value for key, value in trace.items() if key != "trace_type"}
    if call.on(Switch.TRACE_TYPE_CAPITALISED):
        return trace | {"trace_type": trace["trace_type"].capitalize()}
    return trace


def _nested(nodes: list[Json]) -> list[Json]:
    by_id: dict[str, Json] = {node["value"]["span_id"]: node | {"children": []} for node in nodes}
    roots: list[Json] = []
    for node in by_id.values():
        parent = by_id.get(node["value"]["parent_span_id"])
        (parent["children"] if parent else roots).append(node)
    return roots


def _traces_with(call: Call, trace_ids: list[str]) -> list[Json]:
    rows = (_rows(call, "traces", {"trace_id = ?": trace_id}, limit=1) for trace_id in trace_ids)
    return [_trace(call.store, row) for matching in rows for row in matching]


def _trace(store: Store, row: Row) -> Json:
    def column(query: str, value: object) -> list[str]:
        return [cell for (cell,) in store.connection.execute(query, [value]) if cell]

    if row.position >= STRIDE:  # the fixture's traffic has no batches
        return shapes.trace(row.fields, "event", [], [])
    trace_id = row.fields["trace_id"]
    by_position = f"SELECT {_TRACE_TYPE} FROM traces WHERE position = ?"
    (trace_type,) = ["event"] if row.fields["event"] else column(by_position, row.position)
    batches = column(f"SELECT DISTINCT {_BATCH} FROM spans WHERE trace_id = ?", trace_id)
    events = []
    if trace_type == "batch":
        events = column(f"SELECT DISTINCT trace_id FROM spans WHERE {_BATCH} = ?", trace_id)
    return shapes.trace(row.fields, trace_type, events, batches)


def _page(call: Call, table: Table, filters: dict[str, Filter]) -> Page[Row]:
    def named(text: str) -> str:
        is_literal = call.on(Switch.PIPELINE_NAME_LITERAL)
        return json.dumps([text] if is_literal else pipelines_matching(call.store, table, text))

    where = asked_for(call, filters | {"pipeline_name": Filter(OF_PIPELINES, named)})
    return paged(call, partial(_rows, call, table), where, beyond=_CURSOR)


def _rows(
    call: Call, table: Table, where: Conditions, *, limit: int = -1, descending: bool = False
) -> list[Row]:
    """Stored rows and those of the fixture's traffic, as one list in order of time."""
    where, beyond = dict(where), None
    sign = "<" if descending else ">"
    if position := where.pop(_CURSOR.format(sign), None):
        stored = select(call.store, table, {"position = ?": position}, limit=1)
        time = stored[0].time if stored else traffic.time_at(call, cast(int, position))
        beyond = (time, cast(int, position))
    onwards = {f"(time, position) {sign} ({beyond[0]}, ?)": beyond[1]} if beyond else {}
    if table != "logs" and call.on(Switch.LATE_TRACE_ROWS):
        onwards["? >= time"] = seen_until(call, table)
    rows = heapq.merge(
        select(call.store, table, where | onwards, limit=limit, descending=descending),
        *traffic.rows(call, table, where, beyond, descending=descending),
        key=lambda row: (row.time, row.position),
        reverse=descending,
    )
    return list(islice(rows, None if limit < 0 else limit))

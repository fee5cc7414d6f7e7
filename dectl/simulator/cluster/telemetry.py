"""Logs, traces and spans: their rows, and the routes that read them."""

import hashlib
import json
import re
from functools import partial
from typing import Literal, NamedTuple

from dectl.simulator.cluster import telemetry_shapes as shapes
from dectl.simulator.cluster.call import Call
from dectl.simulator.cluster.deploys import ResolvedFunction
from dectl.simulator.cluster.listing import Filter, Page, asked_for, field, integer, one_of, paged
from dectl.simulator.errors import Refusal, invalid
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Conditions, Json, Kind, Record, Store

SECOND = 1_000_000
"""Telemetry counts in microseconds."""
RUNTIME = "vast-runtime"
SEVERITIES = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "CRITICAL")

Table = Literal["logs", "traces", "spans"]


class Row(NamedTuple):
    position: int
    fields: Json


def resource(pipeline: Record, deployment: str, function: ResolvedFunction) -> Json:
    """Where a row comes from."""
    suffix = hashlib.sha256(pipeline["name"].encode()).hexdigest()[:13]
    return {
        "pipeline_name": pipeline["name"],
        "pipeline_id": pipeline["id"],
        "pipeline_vrn": pipeline["vrn"],
        "function_name": function["function_vrn"].split(":", 3)[-1],
        "function_vrn": function["function_vrn"],
        "function_deployment_name": deployment,
        "function_revision_id": function["revision_number"],
        "function_host": f"{deployment}-{suffix}.{pipeline['namespace']}.svc.cluster.local",
    }


def add_log(
    store: Store,
    resource: Json,
    time: int,
    severity: str,
    message: str,
    scope: str = RUNTIME,
    trace_id: str | None = None,
    span_id: str | None = None,
) -> None:
    said = {"timestamp": time, "severity": severity, "scope": scope, "message": message}
    where = {"trace_id": trace_id, "span_id": span_id, "resource": resource}
    put(store, "logs", time, said | where)


def put(store: Store, table: Table, time: int, fields: Json, position: int | None = None) -> None:
    """Add a row, or replace the one at `position`."""
    store.connection.execute(
        f"REPLACE INTO {table} VALUES (?, ?, ?, ?)",
        [position, time, fields["trace_id"], json.dumps(fields)],
    )


def select(
    store: Store, table: Table, where: Conditions, *, limit: int, descending: bool = False
) -> list[Row]:
    order = "DESC" if descending else "ASC"
    rows = store.connection.execute(
        f"SELECT position, fields FROM {table} WHERE {' AND '.join(['TRUE', *where])} "
        f"ORDER BY time {order}, position {order} LIMIT ?",
        [*where.values(), limit],
    )
    return [Row(position, json.loads(fields)) for position, fields in rows]


def _pattern(name: str) -> Filter:
    return field(f"resource.{name}", lambda text: re.compile(text).pattern, "REGEXP")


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
    "pipeline_name": _pattern("pipeline_name"),
    "pipeline_id": Filter("CAST(json_extract(fields, '$.resource.pipeline_id') AS TEXT) = ?"),
}
_SPAN = _TRACE | {"span_id": field("span_id")}
_LOG_FILTERS = {
    **_SPAN,
    **_PIPELINE,
    "function_name": _pattern("function_name"),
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
    return _page(call, "logs", _LOG_FILTERS).shown(lambda row: shapes.log(*row))


def span_logs(call: Call) -> Json:
    if not call.query.get("trace_id"):
        raise Refusal(400, "trace_id is required")
    rows = select(call.store, "logs", asked_for(call, _SPAN), limit=-1)
    return Page(rows, None, None).shown(lambda row: shapes.log(*row))


def traces(call: Call) -> Json:
    return _page(call, "traces", _TRACE_FILTERS).shown(partial(_trace, call.store))


def trace_tree(call: Call) -> Json:
    if not (trace_id := call.query.get("trace_id")):
        raise invalid({"trace_id": "Field required"})
    found = _traces_with(call.store, [trace_id])
    if not found:
        if call.on(Switch.UNKNOWN_TRACE_EMPTY):
            return {"root_trace": None, "functions": []}
        raise Refusal(404, "Trace not found")
    root = found[0]
    rows = select(call.store, "spans", {"trace_id = ?": trace_id}, limit=-1)
    nodes = [{"value": shapes.span(row.fields, root)} for row in rows]
    linked = {key: _traces_with(call.store, root[key]) for key in ("links_to", "linked_from")}
    return {
        "root_trace": root | linked,
        "functions": _nested(nodes) if call.on(Switch.TRACE_TREE_NESTED) else nodes,
    }


def _nested(nodes: list[Json]) -> list[Json]:
    by_id: dict[str, Json] = {node["value"]["span_id"]: node | {"children": []} for node in nodes}
    roots: list[Json] = []
    for node in by_id.values():
        parent = by_id.get(node["value"]["parent_span_id"])
        (parent["children"] if parent else roots).append(node)
    return roots


def _traces_with(store: Store, trace_ids: list[str]) -> list[Json]:
    rows = (select(store, "traces", {"trace_id = ?": each}, limit=1) for each in trace_ids)
    return [_trace(store, row) for found in rows for row in found]


def _trace(store: Store, row: Row) -> Json:
    def column(query: str, value: object) -> list[str]:
        return [found for (found,) in store.connection.execute(query, [value]) if found]

    trace_id = row.fields["trace_id"]
    (trace_type,) = column(f"SELECT {_TRACE_TYPE} FROM traces WHERE position = ?", row.position)
    batches = column(f"SELECT DISTINCT {_BATCH} FROM spans WHERE trace_id = ?", trace_id)
    events = []
    if trace_type == "batch":
        events = column(f"SELECT DISTINCT trace_id FROM spans WHERE {_BATCH} = ?", trace_id)
    return shapes.trace(row.fields, trace_type, events, batches)


def _page(call: Call, table: Table, filters: dict[str, Filter]) -> Page[Row]:
    beyond = f"(time, position) {{}} (SELECT time, position FROM {table} WHERE position = ?)"
    return paged(call, partial(select, call.store, table), asked_for(call, filters), beyond=beyond)

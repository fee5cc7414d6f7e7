"""Logs, traces and spans: their rows, and the routes that read them."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import partial
from typing import Literal

from dectl.simulator.call import Call
from dectl.simulator.deploys import ResolvedFunction
from dectl.simulator.errors import invalid
from dectl.simulator.listing import Filter, asked_for, field, integer, paged
from dectl.simulator.store import Conditions, Json, Record, Store

SECOND = 1_000_000
"""Telemetry counts in microseconds."""
RUNTIME = "vast-runtime"
SEVERITIES = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "CRITICAL")

Table = Literal["logs", "traces", "spans"]


@dataclass(frozen=True)
class Row:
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


_TRACE = {"trace_id": Filter("trace_id = ?")}
_AFTER, _BEFORE = Filter("time > ?", integer), Filter("time < ?", integer)
_LOG_FILTERS = {
    **_TRACE,
    **{name: _pattern(name) for name in ("pipeline_name", "function_name")},
    **{name: field(name) for name in ("scope", "span_id")},
    "pipeline_id": field("resource.pipeline_id", integer),
    "severity": field("severity", lambda text: SEVERITIES[SEVERITIES.index(text)]),
    "min_severity": field("severity", _at_least, "REGEXP"),
    "time_after": _AFTER,
    "time_before": _BEFORE,
}
_TRACE_FILTERS = {
    **_TRACE,
    "pipeline_name": _pattern("pipeline_name"),
    "pipeline_vrn": field("resource.pipeline_vrn"),
    "event_type": field("event.type"),
    "start_time_after": _AFTER,
    "start_time_before": _BEFORE,
}


def logs(call: Call) -> Json:
    return _page(call, "logs", _LOG_FILTERS)


def traces(call: Call) -> Json:
    return _page(call, "traces", _TRACE_FILTERS)


def trace_tree(call: Call) -> Json:
    if not call.query.get("trace_id"):
        raise invalid({"trace_id": "Field required"})
    return _page(call, "spans", _TRACE)


def _page(call: Call, table: Table, filters: dict[str, Filter]) -> Json:
    beyond = f"(time, position) {{}} (SELECT time, position FROM {table} WHERE position = ?)"
    found = paged(call, partial(select, call.store, table), asked_for(call, filters), beyond=beyond)
    return found.shown(lambda row: row.fields)

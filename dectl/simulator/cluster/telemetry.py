"""Logs, traces and spans: their stored rows."""

import hashlib
import json
from typing import Literal, NamedTuple

from dectl.simulator.cluster.deploys import ResolvedFunction
from dectl.simulator.state.store import Conditions, Json, Record, Store

SECOND = 1_000_000
"""Telemetry counts in microseconds."""
RUNTIME = "vast-runtime"

Table = Literal["logs", "traces", "spans"]


class Row(NamedTuple):
    time: int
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
        f"SELECT time, position, fields FROM {table} WHERE {' AND '.join(['TRUE', *where])} "
        f"ORDER BY time {order}, position {order} LIMIT ?",
        [*where.values(), limit],
    )
    return [Row(time, position, json.loads(fields)) for time, position, fields in rows]

"""Logs, traces and spans: their stored rows."""

import hashlib
import json
import re
from string import ascii_lowercase
from typing import Literal, NamedTuple

from dectl.simulator.cluster.call import Call
from dectl.simulator.cluster.deploys import ResolvedFunction
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import (
    ROW_PIPELINE,
    TRAFFIC_PIPELINE,
    Conditions,
    Json,
    Record,
    Store,
)

SECOND = 1_000_000
"""Telemetry counts in microseconds."""
RUNTIME = "vast-runtime"
OF_PIPELINES = f"{ROW_PIPELINE} IN (SELECT value FROM json_each(?))"
"""The condition that a row is of one of the pipelines in a JSON list of names."""
_LATENESS = 10 * SECOND

Table = Literal["logs", "traces", "spans"]


class Row(NamedTuple):
    time: int
    position: int
    fields: Json


def resource(pipeline: Record, deployment: str, function: ResolvedFunction) -> Json:
    """Where a row comes from."""
    seed = hashlib.sha256(pipeline["name"].encode()).digest()[:13]
    suffix = "".join(ascii_lowercase[byte % len(ascii_lowercase)] for byte in seed)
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


def seen_until(call: Call, table: Table) -> int:
    """Return the time up to which a table shows what has happened."""
    is_late = table != "logs" and call.on(Switch.LATE_TRACE_ROWS)
    return round(call.now * SECOND) - (_LATENESS if is_late else 0)


def pipelines_matching(store: Store, table: Table, pattern: str) -> list[str]:
    """List the pipelines that have rows, and whose names a regular expression finds."""
    expression = re.compile(pattern)
    # SQLite finds plain text in its indexes far faster than it hands every name to Python.
    plain = re.fullmatch(r"\^?([\w-]+)\$?", pattern.replace("\\-", "-"))
    names = store.connection.execute(
        f"SELECT {ROW_PIPELINE} FROM {table} INDEXED BY {table}_by_pipeline "
        f"WHERE instr({ROW_PIPELINE}, :text) UNION "
        f"SELECT {TRAFFIC_PIPELINE} FROM traffic INDEXED BY traffic_by_pipeline "
        f"WHERE instr({TRAFFIC_PIPELINE}, :text)",
        {"text": plain[1] if plain else ""},
    )
    return [name for (name,) in names if expression.search(name)]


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

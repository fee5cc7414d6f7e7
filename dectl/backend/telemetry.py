"""Reading logs and traces. As everywhere, filters may be ignored, so rows are checked again."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from dectl.backend.session import Row, Session
from dectl.model.telemetry import SEVERITIES, LogRecord, Query, Span

MOST_PAGES = 20

_MICROSECONDS = 1_000_000


def read_logs(session: Session, query: Query) -> list[LogRecord]:
    def matches(row: Row) -> bool:
        asked = {"scope": query.scope, "trace_id": query.trace_id}
        return (
            all(value in (None, row.get(key)) for key, value in asked.items())
            and query.function in (None, _function(row), _resource(row).get("function_name"))
            and _rank(row.get("severity")) >= _rank(query.min_severity or SEVERITIES[0])
        )

    filters = {
        "pipeline_name": f"^{re.escape(query.pipeline)}$",
        "time_after": _start(session, query),
        "min_severity": query.min_severity,
        "scope": query.scope,
        "trace_id": query.trace_id,
    }
    rows = _newest(session, "logs", query, filters, matches)
    records = [
        LogRecord(
            _seconds(row["timestamp"]),
            _function(row),
            row.get("severity") or "",
            row.get("scope") or "",
            str(row.get("message") or ""),
            row.get("trace_id") or None,
        )
        for row in reversed(rows)
    ]
    return sorted(records, key=lambda record: record.time)


def read_traces(session: Session, query: Query) -> list[Span]:
    filters = {"pipeline_name": query.pipeline, "start_time_after": _start(session, query)}
    rows = _newest(session, "traces", query, filters, lambda _: True)
    traces = [_span(row, row["trace_id"], _event_type(row.get("event"))) for row in reversed(rows)]
    return sorted(traces, key=lambda trace: trace.start)


def read_spans(session: Session, trace_id: str) -> list[Span]:
    rows = session.rows("telemetries/trace-tree", f"read trace {trace_id}", trace_id=trace_id)
    return [_span(row, row["span_id"], row["name"]) for row in rows]


def _newest(
    session: Session,
    what: str,
    query: Query,
    filters: dict[str, Any],
    matches: Callable[[Row], bool],
) -> list[Row]:
    doing = f"read the {what} of pipeline/{query.pipeline}"
    given = {key: value for key, value in filters.items() if value} | {"order_by": "desc"}

    def rows() -> Iterator[Row]:
        for _ in range(MOST_PAGES):
            page, cursor = session.page(f"telemetries/{what}", doing, **given)
            yield from page
            if not (page and cursor):
                return
            given["cursor"] = cursor

    own = (row for row in rows() if _resource(row).get("pipeline_name") in (None, query.pipeline))
    return list(islice(filter(matches, own), query.limit))


def _span(row: Row, identifier: str, name: str) -> Span:
    start = _seconds(row["start_time"])
    end = _seconds(row["end_time"]) if row.get("end_time") else start
    status = row.get("status") or "UNSET"
    return Span(identifier, row.get("parent_span_id"), name, _function(row), status, start, end)


def _start(session: Session, query: Query) -> int:
    return max(int((session.server_time - query.since) * _MICROSECONDS), 1)


def _seconds(time: int | str) -> float:
    return (
        datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time / _MICROSECONDS
    )


def _rank(severity: str | None) -> int:
    """A severity that dectl does not know is never filtered out."""
    return SEVERITIES.index(severity) if severity in SEVERITIES else len(SEVERITIES)


def _resource(row: Row) -> Row:
    return dict(row.get("resource") or {})


def _function(row: Row) -> str:
    resource = _resource(row)
    return str(resource.get("function_deployment_name") or resource.get("function_name") or "")


def _event_type(event: Any) -> str:
    return str(
        (event.get("type") or event.get("event_type") or "")
        if isinstance(event, dict)
        else event or ""
    )

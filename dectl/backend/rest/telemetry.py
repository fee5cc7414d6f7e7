"""Reading logs and traces. As everywhere, filters may be ignored, so rows are checked again."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from itertools import chain, islice
from typing import Any

from dectl.backend.protocol import BackendError
from dectl.backend.rest.errors import NotFound
from dectl.backend.rest.session import MOST_PAGES, Row, Session
from dectl.model.cluster.telemetry import (
    SEVERITIES,
    Call,
    CutShort,
    LogRecord,
    Query,
    Span,
    SpanError,
)
from dectl.model.cluster.window import Trace, Window

MOST_ROWS_SKIPPED = 20_000
MOST_WINDOW_PAGES = 5

_ROOM_FOR_INITS = 5
_MICROSECONDS = 1_000_000
_CLOCK_SKEW_SECONDS = 5


def read_logs(session: Session, query: Query) -> list[LogRecord]:
    filters = {"time_after": _start(session, query)} | _log_filters(query)
    rows, last = _newest(session, "logs", query, filters, partial(_is_asked_for, query))
    records = sorted(map(_log, reversed(rows)), key=lambda record: record.time)
    return CutShort(records, to_seconds(last["timestamp"])) if last else records


def read_logs_between(
    session: Session, query: Query, start: int, end: int
) -> Iterator[tuple[str, LogRecord]]:
    pages = _pages(
        session,
        "logs",
        f"read the logs of pipeline/{query.pipeline}",
        query.pipeline,
        time_after=start * _MICROSECONDS,
        time_before=end * _MICROSECONDS,
        order_by="asc",
        **_log_filters(query),
    )
    repeats: Counter[LogRecord] = Counter()
    for row in chain.from_iterable(pages):
        record = _log(row)
        if start <= record.time < end and _is_of(row, query.pipeline) and _is_asked_for(query, row):
            if not (key := row.get("guid")):  # then equal lines can only be counted
                repeats[record] += 1
                key = f"{hash(record)}#{repeats[record]}"
            yield key, record


def _log_filters(query: Query) -> dict[str, str]:
    asked = {"min_severity": query.min_severity, "scope": query.scope, "trace_id": query.trace_id}
    return {key: value for key, value in asked.items() if value}


def _is_asked_for(query: Query, row: Row) -> bool:
    asked = {"scope": query.scope, "trace_id": query.trace_id}
    return (
        all(value in (None, row.get(key)) for key, value in asked.items())
        and query.function in (None, _function(row), _resource(row).get("function_name"))
        and _rank(row.get("severity")) >= _rank(query.min_severity or SEVERITIES[0])
    )


def _log(row: Row) -> LogRecord:
    return LogRecord(
        to_seconds(row["timestamp"]),
        _function(row),
        row.get("severity") or "",
        row.get("scope") or "",
        str(row.get("message") or ""),
        row.get("trace_id") or None,
    )


def read_traces(session: Session, query: Query) -> list[Span]:
    filters = {"start_time_after": _start(session, query) - 1}  # exclusive, unlike that of logs

    def has_status(row: Row) -> bool:  # the API has no such filter
        return query.status is None or _summary(row).status == query.status

    rows, last = _newest(session, "traces", query, filters, has_status)
    traces = sorted(map(_summary, reversed(rows)), key=lambda trace: trace.start)
    return CutShort(traces, to_seconds(last["start_time"])) if last else traces


def _summary(trace: Row) -> Span:
    return _span(trace, trace["trace_id"], _event_type(trace), trace.get("status"))


def read_window(
    session: Session, pipeline: str, after: float, until: float, most: int | None
) -> Window:
    doing = f"read the traces of pipeline/{pipeline}"
    bounds = {"start_time_after": after, "start_time_before": until}
    filters = {key: round(time * _MICROSECONDS) for key, time in bounds.items() if time > 0}
    if most:
        filters["limit"] = most + _ROOM_FOR_INITS
    pages = _pages(session, "traces", doing, pipeline, order_by="desc", **filters)
    traces: dict[str, Trace] = {}
    for page in islice(pages, MOST_WINDOW_PAGES):
        starts = [to_seconds(row["start_time"]) for row in page]
        traces |= {
            row["trace_id"]: _trace(row, start)
            for row, start in zip(page, starts, strict=True)
            if after < start <= until and _is_of(row, pipeline)
        }
        if most and (window := Window(traces)).tally().events > most:
            return window.newest(most)
        if starts and starts[-1] < starts[0] and starts[-1] <= after:
            return Window(traces)
    sampled = any(islice(pages, 1))
    if sampled and not traces:
        message = f"cannot {doing}: the cluster ignores the filters, and lists too many others"
        raise BackendError.of("paging", message)
    return Window(traces, sampled)


def _trace(row: Row, start: float) -> Trace:
    events = tuple(row.get("links_to") or ())
    has_event = any((row.get("event") or {}).values())
    # Rows in the format of 5.4 may not say what they are.
    kind = row.get("trace_type") or ("batch" if events else "event" if has_event else "init")
    return Trace(kind.lower(), row.get("status") or "UNSET", start, events, _function(row))


def _pages(
    session: Session, what: str, doing: str, pipeline: str, **filters: Any
) -> Iterator[list[Row]]:
    """Page through a pipeline's telemetry, which may come with rows of others.

    `pipeline_name` may be a name or a regular expression, so the plain name is sent. If that also
    brings pipelines with longer names, it is an expression, and is sent again with anchors.
    """

    def asking_for(name: str) -> Iterator[list[Row]]:
        return session.pages(f"telemetries/{what}", doing, pipeline_name=name, **filters)

    pages = asking_for(pipeline)
    first = next(pages, [])
    names = {_resource(row).get("pipeline_name") or pipeline for row in first}
    if names - {pipeline} and all(pipeline in name for name in names):
        anchored = asking_for(f"^{re.escape(pipeline)}$")
        exact = next(anchored, [])
        if exact:
            first, pages = exact, anchored
        elif pipeline not in names:
            return
    yield first
    yield from pages


def read_spans(session: Session, trace_id: str) -> list[Span]:
    spans = [
        _span(row, row["span_id"], row.get("span_name") or "", row.get("span_status"))
        for row in _span_rows(_tree(session, trace_id)["functions"])
    ]
    return sorted({span.id: span for span in spans}.values(), key=lambda span: span.start)


def read_calls(session: Session, pipeline: str, event_id: str, first_sent: float) -> list[Call]:
    """Read a pipeline's attempts at one event, oldest first.

    A second delivery may join the event's first trace or get a new one, so every trace with the
    event's id is read. If the cluster ignores the `event_id` filter, the search covers the newest
    traces, and those that began when the event was first sent.
    """
    doing = f"read the traces of event {event_id}"
    oldest = max(round((first_sent - _CLOCK_SKEW_SECONDS) * _MICROSECONDS), 1)
    searches: list[Row] = [{"order_by": "desc"}, {"order_by": "asc", "start_time_after": oldest}]
    trace_ids: set[str] = set()
    for search in searches:
        pages = _pages(session, "traces", doing, pipeline, event_id=event_id, **search)
        for row in chain.from_iterable(islice(pages, MOST_WINDOW_PAGES)):
            if str((row.get("event") or {}).get("event_id")) == event_id:
                trace_ids.add(row["trace_id"])
        if not any(islice(pages, 1)):
            break
    calls = (call for name in trace_ids for call in _calls(_tree(session, name), pipeline))
    return sorted(calls, key=lambda call: call.start)


def _calls(tree: Row, pipeline: str) -> Iterator[Call]:
    """Yield the pipeline's attempts in a trace tree.

    For a deployment that takes batches, an attempt is a batch's trace. For any other, it is a span
    whose parent belongs to another deployment, or that has no parent.
    """

    def is_ours(row: Row) -> bool:
        return _resource(row).get("pipeline_name") == pipeline

    batches = list(filter(is_ours, (tree.get("root_trace") or {}).get("linked_from") or ()))
    for row in batches:
        batch = _span(row, row["trace_id"], "", row.get("status"))
        if batch.status != "UNSET":
            yield Call(batch.id, batch.function, batch.start, batch.status == "OK")

    batching = set(map(_function, batches))
    rows = {row["span_id"]: row for row in _span_rows(tree["functions"])}
    for row in filter(is_ours, rows.values()):
        span = _span(row, row["span_id"], "", row.get("span_status"))
        if span.parent in rows:
            is_top = _function(rows[span.parent]) != span.function
        else:  # The handler's own spans may be listed before their parent, which is still open.
            is_top = span.parent is None or row.get("scope") == "vast-runtime"
        if is_top and span.function not in batching:
            yield Call(span.id, span.function, span.start, span.status != "ERROR")


def _tree(session: Session, trace_id: str) -> Row:
    doing = f"read trace {trace_id}"
    try:
        return dict(session.get("telemetries/trace-tree", doing, trace_id=trace_id))
    except NotFound:
        return {"functions": []}


def _span_rows(nodes: Any) -> Iterator[Row]:
    """Yield every span of a tree. The key for children is undocumented, so all keys are tried."""
    waiting = deque([nodes])
    while waiting:
        node = waiting.popleft()
        if isinstance(node, list):
            waiting += node
        elif isinstance(node, dict):
            if node.get("value"):
                yield node["value"]
            waiting += (part for key, part in node.items() if key != "value")


def _newest(
    session: Session,
    what: str,
    query: Query,
    filters: dict[str, Any],
    matches: Callable[[Row], bool],
) -> tuple[list[Row], Row | None]:
    """Return the newest rows that match and, if the search stopped early, the last row seen."""
    doing = f"read the {what} of pipeline/{query.pipeline}"
    given = {key: value for key, value in filters.items() if value} | {"order_by": "desc"}

    matching: list[Row] = []
    seen = 0
    for number, page in enumerate(_pages(session, what, doing, query.pipeline, **given), 1):
        matching += (row for row in page if _is_of(row, query.pipeline) and matches(row))
        seen += len(page)
        if len(matching) >= query.limit:
            break
        if page and (number == MOST_PAGES or seen - len(matching) >= MOST_ROWS_SKIPPED):
            return matching, page[-1]
    return matching[: query.limit], None


def _is_of(row: Row, pipeline: str) -> bool:
    return _resource(row).get("pipeline_name") in (None, pipeline)


def _span(row: Row, identifier: str, name: str, status: str | None) -> Span:
    start = to_seconds(row["start_time"])
    end = to_seconds(row["end_time"]) if row.get("end_time") else start
    error = _error(row)
    status = "ERROR" if error else status or "UNSET"
    parent = row.get("parent_span_id") or None
    # The API does not declare a span's attributes, so only a plain mapping is taken for them.
    attributes = row["attributes"] if isinstance(row.get("attributes"), dict) else {}
    return Span(identifier, parent, name, _function(row), status, start, end, attributes, error)


def _error(span: Row) -> SpanError | None:
    """Read why a span failed. An unset `error` may arrive as an object of empty fields."""
    error = span.get("error") or {}
    parts = (str(error.get(f"error_{key}") or "") for key in ("type", "message", "stacktrace"))
    return SpanError(*parts) if any(error.values()) else None


def _start(session: Session, query: Query) -> int:
    return max(int((session.server_time - query.since) * _MICROSECONDS), 1)


def to_seconds(time: int | str) -> float:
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


def _event_type(trace: Row) -> str:
    return str((trace.get("event") or {}).get("event_type") or "")

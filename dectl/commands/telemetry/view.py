"""Logs as lines, traces as a table, and one trace as a waterfall."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from dectl.model.cluster.telemetry import LogRecord, OfPipeline, Span
from dectl.report.lines import Line, PlainView, View, table
from dectl.report.logs import level_style, log_lines, timestamp

_BAR_WIDTH = 30


def logs_view(logs: Sequence[OfPipeline[LogRecord]], *, with_pipeline: bool) -> View:
    lines = (line for log in logs for line in _log_lines(log, with_pipeline))
    empty = Line("No logs match. Check the filters, or look further back with --since.")
    return PlainView(lines if logs else [empty], {"logs": list(map(_json, logs))})


def log_view(log: OfPipeline[LogRecord], *, with_pipeline: bool) -> View:
    return PlainView(_log_lines(log, with_pipeline), _json(log))


def _log_lines(log: OfPipeline[LogRecord], with_pipeline: bool) -> Iterator[Line]:
    return log_lines(replace(log.record, function=_function(log, with_pipeline)))


def traces_view(traces: Sequence[OfPipeline[Span]], *, with_pipeline: bool) -> View:
    rows = []
    for row in traces:
        trace, function = row.record, _function(row, with_pipeline)
        times = timestamp(trace.start), _duration(trace)
        cells = (trace.id, trace.status, *times, function, trace.name)
        rows.append((cells, level_style(trace.status)))
    lines = table(("TRACE", "STATUS", "STARTED (UTC)", "TOOK", "FUNCTION", "EVENT"), rows)
    empty = Line("No traces match in that time. Look further back with --since.")
    return PlainView(lines if traces else [empty], {"traces": list(map(_json, traces))})


def _function(row: OfPipeline[LogRecord] | OfPipeline[Span], with_pipeline: bool) -> str:
    function = row.record.function
    return f"{row.pipeline}/{function}" if with_pipeline else function


def _json(row: OfPipeline[LogRecord] | OfPipeline[Span]) -> dict[str, Any]:
    return asdict(row.record) | {"pipeline": row.pipeline}


def waterfall_view(spans: Sequence[Span]) -> View:
    start = min(span.start for span in spans)
    scale = (_BAR_WIDTH - 1) / (max(span.end for span in spans) - start or 1)
    rows = []
    for span, depth in _nested(spans):
        left, right = (round((time - start) * scale) for time in (span.start, span.end))
        bar = " " * left + "#" * (right - left + 1)
        name, offset = "  " * depth + span.name, f"+{span.start - start:.3f}s"
        cells = (name, span.function, span.status, offset, _duration(span), bar, _attributes(span))
        rows.append((cells, level_style(span.status)))
    lines = table(("SPAN", "FUNCTION", "STATUS", "AT", "TOOK", "", "ATTRIBUTES"), rows)
    return PlainView([*lines, *_errors(spans)], {"spans": list(map(asdict, spans))})


def _errors(spans: Sequence[Span]) -> Iterator[Line]:
    """Show each function's errors once, however many attempts ended with them."""
    errors = dict.fromkeys((span.function, span.error) for span in spans if span.error)
    for function, error in errors:
        reason = ": ".join(filter(None, (error.type, error.message)))
        yield Line("")
        for text in f"{function} failed: {reason}".splitlines():
            yield Line(text, level_style("ERROR"))
        yield from (Line(f"  {text}") for text in error.stack.splitlines())


def _nested(spans: Sequence[Span]) -> Iterator[tuple[Span, int]]:
    """Depth first, children in the order they started; a span without its parent is a root."""
    known, children = {span.id for span in spans}, defaultdict(list)
    for span in sorted(spans, key=lambda span: span.start):
        children[span.parent if span.parent in known else None].append(span)
    waiting = [(span, 0) for span in reversed(children.pop(None, []))]
    while waiting:
        span, depth = waiting.pop()
        yield span, depth
        waiting += [(child, depth + 1) for child in reversed(children.pop(span.id, []))]


def _attributes(span: Span) -> str:
    pairs = span.attributes.items()
    return " ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in pairs)


def _duration(span: Span) -> str:
    return f"{span.end - span.start:.3f}s"

"""Logs as lines, traces as a table, and one trace as a waterfall."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from dectl.model.telemetry import LogRecord, Span
from dectl.report.lines import Line, table
from dectl.report.logs import level_style, log_lines, timestamp

_BAR_WIDTH = 30


@dataclass(frozen=True)
class LogsView:
    records: Sequence[LogRecord]

    def text(self) -> Iterator[Line]:
        if not self.records:
            yield Line("No logs match. Check the filters, or look further back with --since.")
        for record in self.records:
            yield from log_lines(record)

    def json(self) -> dict[str, Any]:
        return {"logs": [asdict(record) for record in self.records]}


@dataclass(frozen=True)
class TracesView:
    traces: Sequence[Span]

    def text(self) -> Iterator[Line]:
        if not self.traces:
            yield Line("No traces in that time. Look further back with --since.")
            return
        rows = [
            (
                (t.id, t.status, timestamp(t.start), _duration(t), t.function, t.name),
                level_style(t.status),
            )
            for t in self.traces
        ]
        yield from table(("TRACE", "STATUS", "STARTED (UTC)", "TOOK", "FUNCTION", "EVENT"), rows)

    def json(self) -> dict[str, Any]:
        return {"traces": [asdict(trace) for trace in self.traces]}


@dataclass(frozen=True)
class WaterfallView:
    spans: Sequence[Span]

    def text(self) -> Iterator[Line]:
        start = min(span.start for span in self.spans)
        scale = (_BAR_WIDTH - 1) / (max(span.end for span in self.spans) - start or 1)
        rows = []
        for span, depth in _nested(self.spans):
            left, right = (round((time - start) * scale) for time in (span.start, span.end))
            bar = " " * left + "#" * (right - left + 1)
            name, offset = "  " * depth + span.name, f"+{span.start - start:.3f}s"
            rows.append(
                (
                    (name, span.function, span.status, offset, _duration(span), bar),
                    level_style(span.status),
                )
            )
        yield from table(("SPAN", "FUNCTION", "STATUS", "AT", "TOOK", ""), rows)

    def json(self) -> dict[str, Any]:
        return {"spans": [asdict(span) for span in self.spans]}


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


def _duration(span: Span) -> str:
    return f"{span.end - span.start:.3f}s"

"""A log record as lines."""

from collections.abc import Iterator
from datetime import UTC, datetime

from dectl.model.telemetry import LogRecord
from dectl.report.lines import Line, Style

_STYLES = {"ERROR": Style.RED, "CRITICAL": Style.RED, "WARN": Style.YELLOW}


def log_lines(record: LogRecord, indent: str = "") -> Iterator[Line]:
    first, *rest = record.message.splitlines() or [""]
    head = f"{timestamp(record.time)} [{record.function}] [{record.severity}] [{record.scope}]"
    yield Line(f"{indent}{head} {first}", level_style(record.severity))
    yield from (Line(f"{indent}    {line}") for line in rest)


def timestamp(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S.%f}"[:-3]


def level_style(level: str) -> Style:
    return _STYLES.get(level, Style.PLAIN)

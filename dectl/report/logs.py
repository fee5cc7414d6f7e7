"""Log records as lines of text, with their tracebacks folded."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from dectl.model.cluster.telemetry import LogRecord
from dectl.report.lines import Line, Style, counted

_FRAME = re.compile(r'(?P<margin>[ |]*)File "(?P<file>.+)", line \d+, in ')
_LIBRARY = re.compile(
    r".*/(?:site|dist)-packages/([^/.]+)|.*/lib(?:64)?/python3\.\d+/([^/.]+)|<frozen (\w+)"
)


def folded(lines: Iterable[str]) -> Iterator[str]:
    """Replace each run of library frames in a traceback with one line, and keep all other lines."""
    libraries: list[str] = []
    margin = ""
    for line in lines:
        frame = _FRAME.match(line)
        if frame and (library := _LIBRARY.match(frame["file"])):
            libraries.append("".join(library.groups("")))
            margin = frame["margin"]
        elif not (libraries and line.startswith(f"{margin}  ")):  # a frame's source is deeper
            yield from _summary(libraries, margin)
            libraries = []
            yield line
    yield from _summary(libraries, margin)


def _summary(libraries: list[str], margin: str) -> Iterator[str]:
    if libraries:
        names = ", ".join(dict.fromkeys(libraries))
        yield f"{margin}... {counted(len(libraries), 'frame')} in {names}"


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

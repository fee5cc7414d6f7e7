"""Everything that function code logs or prints, sent on line by line."""

from __future__ import annotations

import io
import logging
import os
import sys
from typing import Any

from opentelemetry import trace

from .channel import Channel
from .events import runtime_log

LEVELS = {"CRITICAL": 50, "ERROR": 40, "WARN": 30, "INFO": 20, "DEBUG": 10, "TRACE": 1}
STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class FunctionLogger(logging.Logger):
    """`ctx.logger`, which can also be called."""

    def __call__(self, message: object, *args: object, **options: Any) -> None:
        self.info(message, *args, **options)


def severity_of(record: logging.LogRecord) -> str:
    return next((name for name in LEVELS if record.levelno >= LEVELS[name]), "TRACE")


class Forwarder(logging.Handler):
    def __init__(self, channel: Channel, level: int) -> None:
        super().__init__(level)
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        try:
            message = self.format(record)
        except Exception as error:
            # As with any logging handler, arguments that do not fit never fail the caller.
            message = f"{record.msg} (cannot be formatted: {error})"
        if self._channel.forked:
            os.write(1, f"{message}\n".encode(errors="replace"))
        self._channel.send(
            "log",
            severity=severity_of(record),
            message=message,
            scope="vast-runtime" if record.name == runtime_log.name else "user",
            span=trace.get_current_span().get_span_context().span_id,
            attributes={
                str(name): _attribute(value)
                for name, value in vars(record).items()
                if name not in STANDARD_FIELDS
            },
        )


def _attribute(value: object) -> object:
    """Anything but a scalar becomes text, since JSON cannot hold every object."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    try:
        return str(value)
    except Exception:
        return f"<{type(value).__name__}>"


class PrintedLines(io.RawIOBase):
    """The bytes under `sys.stdout` or `sys.stderr`."""

    def __init__(self, descriptor: int, logger: logging.Logger, level: int) -> None:
        self._descriptor = descriptor
        self._logger = logger
        self._level = level
        self._unfinished = b""

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def write(self, data: Any) -> int:
        *lines, self._unfinished = (self._unfinished + bytes(data)).split(b"\n")
        for line in lines:
            self._logger.log(self._level, line.decode(errors="replace"))
        return len(data)

    def finish_line(self) -> None:
        if self._unfinished:
            self.write(b"\n")

    def as_text(self) -> io.TextIOWrapper[Any]:
        buffer: Any = self
        return io.TextIOWrapper(buffer, "utf-8", "backslashreplace", write_through=True)


class Logs:
    """Takes over `logging`, stdout and stderr."""

    def __init__(self, channel: Channel, log_level: str) -> None:
        level = {**LEVELS, "WARNING": logging.WARNING}.get(log_level.upper(), logging.INFO)
        self.logger = FunctionLogger("user")
        # Printing has its own logger, or a StreamHandler on `ctx.logger` would feed itself.
        printer = logging.Logger("print")
        forwarder = Forwarder(channel, level)
        for logger in (self.logger, printer, runtime_log, logging.getLogger()):
            logger.setLevel(level)
            logger.addHandler(forwarder)
            logger.propagate = False
        # These announce the simulator's own keys and endpoint for every client.
        for name in ("botocore.credentials", "botocore.configprovider"):
            logging.getLogger(name).setLevel(logging.WARNING)
        self._streams = (
            PrintedLines(1, printer, logging.INFO),
            PrintedLines(2, printer, logging.WARNING),
        )
        # Held here because a wrapper closes its stream once function code replaces it.
        self._wrappers = [stream.as_text() for stream in self._streams]
        sys.stdout, sys.stderr = self._wrappers

    def finish_lines(self) -> None:
        for stream in self._streams:
            stream.finish_line()

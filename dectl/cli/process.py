"""The process's signals and standard streams.

The first Ctrl-C or SIGTERM asks for an orderly stop, and only a deliberate second cuts it short.
A stream may fail at any time: a full disk, a closed pipe, a terminal that hung up.
"""

import io
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import TextIO

_ECHO_SECONDS = 2.0
_SECONDS_TO_LEAVE_A_FINALISER = 0.05
_received: list[float] = []


def was_signalled() -> bool:
    """Whether a signal came. Long runs check this, as Python can drop a KeyboardInterrupt."""
    return bool(_received)


def stop_on_signals() -> None:
    _received.clear()

    def interrupt(number: int, _: object) -> None:
        # Process groups deliver a signal twice, and CI follows SIGINT with SIGTERM.
        now = time.monotonic()
        if _received and (number != signal.SIGINT or now - _received[0] < _ECHO_SECONDS):
            return
        _received.append(now)
        raise KeyboardInterrupt

    if hasattr(signal, "pthread_kill"):
        sys.unraisablehook = _repeat_dropped_interrupt
    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    # Windows has no SIGHUP, and nohup ignores it on purpose.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, interrupt)


def _repeat_dropped_interrupt(dropped: "sys.UnraisableHookArgs") -> None:
    """Send the signal again if Python dropped its interrupt inside a finaliser.

    Otherwise the run would print a traceback, go on, and take any later SIGTERM for an echo.
    """
    if dropped.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(dropped)
        return
    main = threading.get_ident()

    def repeat() -> None:
        _received.clear()
        signal.pthread_kill(main, signal.SIGTERM)

    timer = threading.Timer(_SECONDS_TO_LEAVE_A_FINALISER, repeat)
    timer.daemon = True
    timer.start()


class SafeStream(io.TextIOBase):
    """A stream that records a failed write instead of raising, so that an apply goes on."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.failure: OSError | None = None

    def write(self, text: str) -> int:
        if self.failure is None:
            try:
                self._stream.write(text)
                self._stream.flush()
            except OSError as failure:
                self.failure = failure
        return len(text)

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._stream.encoding

    def isatty(self) -> bool:
        return self._stream.isatty()


def standard_streams() -> tuple[TextIO, TextIO, TextIO]:
    """Input, output and errors, the last two in UTF-8. A closed one (`>&-`) is the null device."""
    stdin = sys.stdin or Path(os.devnull).open()  # noqa: SIM115
    stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115
    stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115
    for stream in (stdout, stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    return stdin, stdout, stderr


def drop_unwritten() -> None:
    """Discard output that cannot be written. Python would try again at exit, and exit with 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

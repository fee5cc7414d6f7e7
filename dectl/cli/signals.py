"""Ctrl-C and SIGTERM: the first asks for an orderly stop, and only a deliberate second cuts it."""

import signal
import time

_ECHO_SECONDS = 2.0


def stop_on_signals() -> None:
    first: list[float] = []

    def interrupt(number: int, _: object) -> None:
        # Process groups deliver a signal twice, and CI follows SIGINT with SIGTERM.
        if first and (number != signal.SIGINT or time.monotonic() - first[0] < _ECHO_SECONDS):
            return
        first.append(time.monotonic())
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    # Windows has no SIGHUP, and nohup ignores it on purpose.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, interrupt)

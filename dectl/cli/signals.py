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

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)  # Windows has no SIGHUP
        if number and not (
            name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
        ):  # nohup
            signal.signal(number, interrupt)

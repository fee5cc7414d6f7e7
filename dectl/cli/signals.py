"""Ctrl-C and SIGTERM: the first asks for an orderly stop, and only a deliberate second cuts it."""

import signal
import sys
import threading
import time

_ECHO_SECONDS = 2.0
_SECONDS_TO_LEAVE_A_FINALISER = 0.05
_received: list[float] = []


def was_signalled() -> bool:
    """Python drops an interrupt that lands in a finaliser, so a run that goes on also asks."""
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
    """Else the run would print a traceback, go on, and take any later SIGTERM for an echo."""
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

"""Time, passed in so that tests need not wait."""

import threading
import time


class Clock:
    def now(self) -> float:
        """Seconds, for measuring only: the cluster's clock decides what has expired."""
        return time.monotonic()

    def wall(self) -> float:
        """Seconds since the epoch, for timestamps and the embedded simulator."""
        return time.time()

    def sleep(self, seconds: float, wake: threading.Event | None = None) -> None:
        (wake or threading.Event()).wait(seconds)

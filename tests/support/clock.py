"""Time that passes only when someone sleeps."""

import threading

from dectl.backend.clock import Clock

START = 1_767_268_800.0  # 2026-01-01 12:00 UTC


class VirtualClock(Clock):
    def __init__(self):
        self._lock = threading.Lock()
        self._elapsed = 0.0

    def now(self):
        return self._elapsed

    def wall(self):
        return START + self._elapsed

    def sleep(self, seconds, wake=None):
        if not (wake and wake.is_set()):
            with self._lock:
                self._elapsed += seconds

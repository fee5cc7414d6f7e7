"""Limits on reading a project, so that a small file cannot use up a machine's memory or time."""

import time
from collections.abc import MappingView
from typing import Any

from dectl.model.forms.fields import Fields

MAX_NODES = 500_000
MAX_ALIASED = 1_000_000
MAX_DEPTH = 64
MAX_ENVIRONMENTS = 500
MAX_NAME = 1_000
MAX_PATTERNS = 1_000
MAX_ROUTES = 10_000
MAX_ERRORS = 100
MAX_FOR_EACH = 10_000
MAX_TEMPLATE = 65_536
MAX_RANGE = 10_000
MAX_TEMPLATE_SECONDS = 2
MAX_SECONDS = 10
MAX_DIGITS = 30
MAX_VALUE = 4_000_000
MAX_WORK = 50_000_000
VALUE_COST = 25
"""Sizes are in characters, and each value counts as this many on top of its text."""

TOO_LARGE = "too-large"

_MAX_NUMBER = 10**MAX_DIGITS
_CLOCK_INTERVAL = 0.005
_COLLECTIONS = (dict, list, tuple, set, MappingView)


class TooLargeError(Exception):
    """A limit was exceeded. The message says which."""


class Budget:
    """The characters and the time that templates and `for_each` may still use in one load."""

    def __init__(self) -> None:
        self.left = MAX_WORK
        self._seconds = 0.0
        self.start_template()

    def start_template(self) -> None:
        """Start timing a template. The time since the last one is not counted."""
        self.start_without_pause()
        self._next_check = time.monotonic() + _CLOCK_INTERVAL
        self._last_cpu_time: float | None = None

    def start_without_pause(self) -> None:
        """Start timing an evaluation, and count the time since the last one too.

        This way, many evaluations that are each too brief to be timed still add up.
        """
        self._seconds_before = self._seconds

    def check_time(self) -> None:
        """Raise if this template, or all templates together, have run for too long.

        It counts processor time, so that a busy machine does not cause a failure. That clock is
        slow to read, so it is read only every few milliseconds.
        """
        if (now := time.monotonic()) < self._next_check:
            return
        cpu_time = time.thread_time()
        self._seconds += cpu_time - (self._last_cpu_time or cpu_time)
        self._next_check, self._last_cpu_time = now + _CLOCK_INTERVAL, cpu_time
        if self._seconds - self._seconds_before > MAX_TEMPLATE_SECONDS:
            raise TooLargeError(f"a template runs for over {MAX_TEMPLATE_SECONDS} seconds")
        if self._seconds > MAX_SECONDS:
            raise TooLargeError(f"templates run for over {MAX_SECONDS} seconds in all")

    def spend(self, size: int) -> None:
        """Take `size` characters from the budget, and raise if it is used up."""
        self.left -= size
        if self.left < 0:
            raise TooLargeError(f"templates and for_each handle over {MAX_WORK:,} characters")

    def spend_on_value(self, size: int) -> None:
        """Like `spend`, but also raise if this one value is too large."""
        self.spend(min(size, MAX_VALUE))
        if size > MAX_VALUE:
            raise TooLargeError(f"a template handles a value of over {MAX_VALUE:,} characters")


def size_of(value: Any, depth: int = 0) -> int:
    """A value's size in characters. Counting stops once it exceeds `MAX_WORK`."""
    if isinstance(value, str):
        return VALUE_COST + len(value)
    if depth > MAX_DEPTH:
        raise TooLargeError(f"a value has over {MAX_DEPTH} levels")
    if isinstance(value, int):
        if abs(value) >= _MAX_NUMBER:
            raise TooLargeError(f"a number has over {MAX_DIGITS} digits")
        return VALUE_COST
    if type(value) is Fields:
        value = value.given
    size = VALUE_COST
    if isinstance(value, _COLLECTIONS):
        parts: Any = (*value, *value.values()) if isinstance(value, dict) else value
        for part in parts:
            size += VALUE_COST + len(part) if type(part) is str else size_of(part, depth + 1)
            if size > MAX_WORK:
                break
    return size

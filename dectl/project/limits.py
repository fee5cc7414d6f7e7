"""Limits on reading a project, so that a small file cannot use up a machine's memory or time."""

import math
import time
from collections.abc import Iterator, MappingView
from contextlib import contextmanager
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
        self._started, self._next_check = 0.0, math.inf

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Count the processor time in which one template is compiled and run.

        Processor time is used so that a busy machine does not cause a failure.
        """
        self._raise_if_spent(0)
        self._started, self._next_check = time.thread_time(), time.monotonic() + _CLOCK_INTERVAL
        try:
            yield
        finally:
            self._seconds += time.thread_time() - self._started

    def check_time(self) -> None:
        """Raise if this template, or all templates together, have taken too long.

        The processor's clock is slow to read, so it is read only every few milliseconds.
        """
        if (now := time.monotonic()) >= self._next_check:
            self._next_check = now + _CLOCK_INTERVAL
            self._raise_if_spent(time.thread_time() - self._started)

    def _raise_if_spent(self, running: float) -> None:
        if running > MAX_TEMPLATE_SECONDS:
            raise TooLargeError(f"a template runs for over {MAX_TEMPLATE_SECONDS} seconds")
        if self._seconds + running > MAX_SECONDS:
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

"""Holding the current state, and telling observers of it."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dectl.api import Progress
from dectl.watch.events import Event, EventType, Observer
from dectl.watch.state import Applying, State

_LONGEST_WAIT = 365 * 24 * 3600
"""A timeout may be infinite, and a date may not."""


class Bulletin:
    """An observer that raises stops neither the others nor an apply."""

    def __init__(
        self, state: State, observers: Sequence[Observer], now: Callable[[], float], patience: float
    ) -> None:
        self.state = state
        self.commit: str | None = None
        """What events are about."""
        self._observers = observers
        self._now = now
        self._patience = patience
        self._lock = threading.RLock()

    def publish(self, *, expect_within: float = 0, **changes: Any) -> None:
        with self._lock:
            alive_until = self._now() + min(self._patience + expect_within, _LONGEST_WAIT)
            self.state = replace(self.state, alive_until=alive_until, **changes)
            for observer in self._observers:
                with suppress(Exception):
                    observer.on_state(self.state)

    def tell(self, kind: EventType, message: str, addresses: Iterable[str] = ()) -> None:
        event = Event(kind, self._now(), message, self.commit, tuple(addresses))
        with self._lock:
            for observer in self._observers:
                with suppress(Exception):
                    observer.on_event(event)

    def progress(self, run: Applying, summary: str, step: Progress, expect_within: float) -> None:
        """A run is announced with its first step, so one that is refused never is."""
        address = str(step.address or "")
        latest = {"message": step.message, "result": step.result}
        with self._lock:
            if self.state.applying is None:
                self.tell(EventType.APPLYING, f"{run.commit.sha[:12]}: {summary}")
            run = self.state.applying or run
            if run.steps.get(address) != latest:
                told = ": ".join(filter(None, (address, step.result, step.message)))
                self.tell(EventType.PROGRESS, told, filter(None, [address]))
            applying = replace(
                run,
                finished=max(run.finished, step.finished),
                total=step.total or run.total,
                steps={**run.steps, address: latest},
            )
            self.publish(applying=applying, expect_within=expect_within)

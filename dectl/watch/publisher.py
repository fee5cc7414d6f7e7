"""Holding the current state, and telling observers of it."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dectl.api import Progress
from dectl.model.address import Address
from dectl.model.masking import OutputMask
from dectl.watch.events import Event, EventType, Observer
from dectl.watch.state import Applying, State, Step

_LONGEST_WAIT = 365 * 24 * 3600
"""A timeout may be infinite, and a date may not."""


class Publisher:
    """Keeps the state, and passes it and events on, masked. An observer that raises is ignored."""

    def __init__(
        self,
        state: State,
        observers: Sequence[Observer],
        now: Callable[[], float],
        longest_silence: float,
        mask: OutputMask,
    ) -> None:
        self.state = state
        self.commit: str | None = None
        """The commit that events are about."""
        self._observers = observers
        self._now = now
        self._longest_silence = longest_silence
        self._mask = mask
        self._lock = threading.RLock()

    def publish(self, *, expect_within: float = 0, **changes: Any) -> None:
        """Change the state. The next one may take `expect_within` seconds longer than usual."""
        with self._lock:
            alive_until = self._now() + min(self._longest_silence + expect_within, _LONGEST_WAIT)
            self.state = replace(self.state, alive_until=alive_until, **self._mask(changes))
            for observer in self._observers:
                with suppress(Exception):
                    observer.on_state(self.state)

    def tell(self, kind: EventType, message: str, addresses: Iterable[Address] = ()) -> None:
        event = Event(kind, self._now(), self._mask(message), self.commit, tuple(addresses))
        with self._lock:
            for observer in self._observers:
                with suppress(Exception):
                    observer.on_event(event)

    def progress(self, run: Applying, summary: str, step: Progress, expect_within: float) -> None:
        """Publish a step of an apply. Only the first step announces it, as it may be refused."""
        address = step.address
        latest = Step(address, self._mask(step.message), step.result)
        with self._lock:
            if self.state.applying is None:
                self.tell(EventType.APPLYING, f"{run.commit.sha[:12]}: {summary}")
            run = self.state.applying or run
            if run.steps.get(address) != latest:
                words = filter(None, (address, step.result, step.message))
                self.tell(EventType.PROGRESS, ": ".join(map(str, words)), filter(None, [address]))
            applying = replace(
                run,
                finished=max(run.finished, step.finished),
                total=step.total or run.total,
                steps={**run.steps, address: latest},
            )
            self.publish(applying=applying, expect_within=expect_within)

"""Holding the current state, and telling observers of it."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dectl.api import Progress
from dectl.model.address import Address
from dectl.model.masking import OutputMask
from dectl.model.results import Result
from dectl.plan.holds import ActiveHold
from dectl.watch.events import Event, EventType, Observer
from dectl.watch.reading import CommitInfo
from dectl.watch.state import Applying, State
from dectl.watch.stepping import after_step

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
        self._is_silence_told = False
        self._lock = threading.RLock()

    def publish(self, *, expect_within: float = 0, **changes: Any) -> None:
        """Change the state. The next one may take `expect_within` seconds longer than usual."""
        self._set(expect_within, **self._mask(changes))

    def tell(
        self,
        kind: EventType,
        message: str,
        addresses: Iterable[Address] = (),
        commit: str | None = None,
    ) -> None:
        """`commit` is for an event that is about another commit than the tip."""
        about = commit or self.commit
        event = Event(kind, self._now(), self._mask(message), about, tuple(addresses))
        with self._lock:
            for observer in self._observers:
                with suppress(Exception):
                    observer.on_event(event)

    def progress(self, run: Applying, summary: str, step: Progress, expect_within: float) -> None:
        """Publish a step of an apply. Only the first step announces it, as it may be refused."""
        address, step = step.address, self._mask(step)
        with self._lock:
            if self.state.applying is None:
                self.tell(EventType.APPLYING, f"{run.commit.sha[:12]}: {summary}")
            run, reading = self.state.applying or self._mask(run), self.state.reading
            assert reading
            before = run.steps.get(address)
            if not before or (before.message, before.result) != (step.message, step.result):
                words = filter(None, (address, step.result, step.message))
                self.tell(EventType.PROGRESS, ": ".join(map(str, words)), filter(None, [address]))
            if address and (not before or (before.step, before.result) != (step.step, step.result)):
                reading = after_step(reading, step)
            if step.result in (None, Result.DONE):  # the cluster has just answered
                reading = replace(reading, stepped_at=self._now())
            applying = replace(
                run,
                finished=max(run.finished, step.finished),
                total=step.total or run.total,
                steps={**run.steps, address: step},
            )
            self._set(expect_within, applying=applying, reading=reading, failures=(), retry_at=None)

    def publish_holds(
        self, holds: tuple[ActiveHold, ...], commits: Mapping[str, CommitInfo]
    ) -> None:
        """Replace the holds of the reading, between two steps of an apply."""
        with self._lock:
            assert self.state.reading
            holds, commits = self._mask(holds), self._mask(commits)
            self._set(0, reading=replace(self.state.reading, holds=holds, hold_commits=commits))

    def tell_of_silence(self) -> None:
        """Tell once that the cluster is silent, and once that it answers again."""
        with self._lock:
            silence = self.state.silence(self._now())
            if silence and not self._is_silence_told:
                self.tell(EventType.ERROR, f"{silence.message} [{silence.code}]")
            # A read that failed in the end is told with its round, and so is its recovery.
            elif self._is_silence_told and not (silence or self.state.has_failed_to_read):
                self.tell(EventType.RECOVERED, "the cluster answers again")
            self._is_silence_told = silence is not None

    def _set(self, expect_within: float, **masked: Any) -> None:
        with self._lock:
            alive_until = self._now() + min(self._longest_silence + expect_within, _LONGEST_WAIT)
            self.state = replace(self.state, alive_until=alive_until, **masked)
            for observer in self._observers:
                with suppress(Exception):
                    observer.on_state(self.state)

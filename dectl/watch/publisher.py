"""Holding the current state, and passing it to observers."""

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
"""Caps `alive_until`: a timeout may be infinite, but a date may not."""


class Publisher:
    """Masks secrets in states and events, and passes them on. Errors of observers are ignored."""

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
        self._is_silence_reported = False
        self._lock = threading.RLock()

    def publish(self, *, expect_within: float = 0, **changes: Any) -> None:
        """Change fields of the state.

        `expect_within` gives the loop that many extra seconds before it counts as stuck.
        """
        self._set(expect_within, **self._mask(changes))

    def emit(
        self,
        kind: EventType,
        message: str,
        addresses: Iterable[Address] = (),
        commit: str | None = None,
    ) -> None:
        """Send an event to the observers. The event is about the tip, unless `commit` is given."""
        about = commit or self.commit
        event = Event(kind, self._now(), self._mask(message), about, tuple(addresses))
        with self._lock:
            for observer in self._observers:
                with suppress(Exception):
                    observer.on_event(event)

    def progress(self, run: Applying, summary: str, step: Progress, expect_within: float) -> None:
        """Publish a step of an apply.

        The apply is announced at its first step, because until then it may still be refused.
        """
        address, step = step.address, self._mask(step)
        with self._lock:
            if self.state.applying is None:
                self.emit(EventType.APPLYING, f"{run.commit.sha[:12]}: {summary}")
            run, reading = self.state.applying or self._mask(run), self.state.reading
            assert reading
            before = run.steps.get(address)
            if not before or (before.message, before.result) != (step.message, step.result):
                words = filter(None, (address, step.result, step.message))
                self.emit(EventType.PROGRESS, ": ".join(map(str, words)), filter(None, [address]))
            if address and (not before or (before.step, before.result) != (step.step, step.result)):
                reading = after_step(reading, step)
            if step.result in (None, Result.DONE):  # the cluster has just answered
                reading = replace(reading, last_step_at=self._now())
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

    def report_silence(self) -> None:
        """Report once that the cluster is silent, and once that it answers again."""
        with self._lock:
            silence = self.state.silence(self._now())
            if silence and not self._is_silence_reported:
                self.emit(EventType.ERROR, f"{silence.message} [{silence.code}]")
            # If the read failed in the end, the round reports that and the later recovery.
            elif self._is_silence_reported and not (silence or self.state.has_failed_to_read):
                self.emit(EventType.RECOVERED, "the cluster answers again")
            self._is_silence_reported = silence is not None

    def _set(self, expect_within: float, **masked: Any) -> None:
        with self._lock:
            alive_until = self._now() + min(self._longest_silence + expect_within, _LONGEST_WAIT)
            self.state = replace(self.state, alive_until=alive_until, **masked)
            for observer in self._observers:
                with suppress(Exception):
                    observer.on_state(self.state)

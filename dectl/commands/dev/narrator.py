"""Prints each step of the simulator's journal as it happens, and then drops it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from dectl.commands.dev.stage import Occurrence, Stage
from dectl.commands.dev.view import entry, log_entries, outside_entry, step_entries
from dectl.local.journal import FailedStarts
from dectl.report.lines import Style, View
from dectl.simulator.events.code import Attempt, Instance, Log
from dectl.simulator.events.elements import Change
from dectl.simulator.events.journal import Changed, DeadLetter, Fired, Step


class OutputClosedError(Exception):
    """Nothing reads the output any more, as when `head` has ended."""


class Narrator:
    def __init__(self, show: Callable[[View], bool], fold_tracebacks: bool) -> None:
        self._show, self._fold = show, fold_tracebacks
        self._stage: Stage | None = None
        self._tracebacks: set[str] = set()
        self._failed_starts = FailedStarts()
        self._bucket = ""
        self._logs_told = 0

    def say(self, view: View) -> None:
        if not self._show(view):
            raise OutputClosedError

    @contextmanager
    def following(self, stage: Stage) -> Iterator[None]:
        self._stage, self._tracebacks, self._failed_starts = stage, set(), FailedStarts()
        stage.open_plane()
        try:
            yield
        finally:
            self.catch_up()

    def begin(self, occurrence: Occurrence, *, again: bool) -> None:
        self.catch_up()
        self.say(outside_entry(occurrence, again=again))
        if self._stage and isinstance(occurrence, Change):
            self._bucket = bucket = occurrence.bucket
            if bucket not in self._stage.watched.values():
                text = f"no trigger watches the bucket {bucket!r}"
                self.say(entry("unwatched", text, Style.DIM, bucket=bucket))

    def log(self, instance: Instance, log: Log) -> None:
        """Print a log line of a call that is still running."""
        assert self._stage
        self._logs_told += 1
        masked = self._stage.mask.attempt(Attempt(logs=(log,)))
        for view in log_entries(masked, instance.pipeline, instance.deployment):
            self.say(view)

    def untold(self, attempt: Attempt) -> Attempt:
        """The attempt without the log lines that were printed while it ran."""
        return replace(attempt, logs=attempt.logs[self._logs_told :])

    def catch_up(self) -> None:
        self._logs_told = 0
        if not (stage := self._stage):
            return
        steps = list(stage.plane.journal)
        stage.plane.journal.clear()
        for step in steps:
            if isinstance(step, Changed):
                self._bucket = step.change.bucket
            if not self._is_noise(step, stage):
                for view in step_entries(step, stage.mask, self._tracebacks, fold=self._fold):
                    self.say(view)

    def _is_noise(self, step: Step, stage: Stage) -> bool:
        """Whether a step repeats a failed start, or is another bucket's trigger not firing."""
        if self._failed_starts.is_repeated_by(step):
            return not isinstance(step, DeadLetter)
        if isinstance(step, Fired) and step.why_not:
            return stage.watched[step.trigger] != self._bucket
        return False

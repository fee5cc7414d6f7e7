"""Watching a Ready pipeline's traces, to see that it handles its events."""

import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from dectl.apply.poller import Poller, Stopped
from dectl.apply.rollout import Phase, Rollout, RolloutFailed
from dectl.apply.values import ApplyOptions
from dectl.backend.clock import Clock
from dectl.backend.protocol import BackendError, Verifies
from dectl.model.address import Address
from dectl.model.cluster.observed import Live, State
from dectl.model.cluster.window import Tally, Trace, Window
from dectl.model.diagnostics import DectlError
from dectl.model.files.rollout import Verify

_CLOCK_STEP = 1.0
"""How early the cluster's clock may read."""
_READS, _LONGEST_PAUSE = 12, 15.0
_REPORTS, _LONGEST_SILENCE = 4, 60.0
_FAILED_READS_IN_A_ROW = 3


@dataclass
class _Evidence:
    """What the reads of one window add up to."""

    ready: float
    """Until then the old pods took the events, so only an `init` counts."""
    latest: Tally = field(default_factory=Tally)
    total: Tally = field(default_factory=Tally)
    _finished: dict[str, Trace] = field(default_factory=dict)

    def add(self, window: Window) -> None:
        traces = {
            name: trace
            for name, trace in window.traces.items()
            if trace.kind == "init" or trace.start > self.ready
        }
        sampled = window.sampled or self.total.sampled
        self.latest = Window(traces, window.sampled).tally()
        self.total = Window(self._finished | traces, sampled).tally()
        self._finished |= {name: trace for name, trace in traces.items() if trace.is_finished}


class Verifier:
    def __init__(
        self,
        setting: Verify,
        backend: Verifies,
        clock: Clock,
        poller: Poller,
        options: ApplyOptions,
        say: Callable[[Address, str], None],
    ) -> None:
        self._setting, self._backend, self._clock = setting, backend, clock
        self._poller, self._timeout, self._say = poller, options.timeout, say
        self._readers = threading.Semaphore(options.parallelism)
        self.verified: dict[Address, bool] = {}
        """Every pipeline whose verification has begun, and whether it has passed."""

    def moment(self, pipeline: Live) -> float:
        """Now, by the cluster's clock. That has whole seconds, so its traces tell the rest."""
        now = self._backend.cluster_time()
        try:
            traces = self._read(pipeline, now).traces.values()
        except BackendError:
            return now + _CLOCK_STEP
        return max((trace.start for trace in traces), default=now)

    def verify(self, pipeline: Live, deployed: float | None, released: float) -> str:
        """Return what was seen, or raise `RolloutFailed`.

        `deployed` is the moment of this run's deploy, if it made one. `released` is when this
        content was first deployed, which may have been in an earlier run.
        """
        setting = self._setting
        self.verified[pipeline.address] = False
        self._poller.activity.set()
        ready = self.moment(pipeline)
        evidence = self._watch(pipeline, min(deployed or ready, ready), ready)
        # Failures take longest to finish, so the last sample may show what the sum of all hides.
        for tally in (
            (evidence.total, evidence.latest) if evidence.latest.sampled else (evidence.total,)
        ):
            if _given_up(tally).exceeds(setting.max_failed):
                raise self._too_many(tally)
        tally = evidence.total
        if tally.events < setting.min_events:
            raise _failed(f"{tally} in {setting.seconds:g}s; min_events is {setting.min_events}")
        if not tally.events:
            if released != deployed:
                self._require_clean_past(pipeline, released)
            return "not verified: no events"
        self.verified[pipeline.address] = True
        return f"verified: {tally}"

    def _watch(self, pipeline: Live, after: float, ready: float) -> _Evidence:
        """Read the window until it is over and its events have finished, or the time is up."""
        seconds, clock, evidence = self._setting.seconds, self._clock, _Evidence(ready)
        end, report_at, failed_reads = clock.now() + seconds, clock.now(), 0
        self._say(pipeline.address, f"Ready; verifying for {seconds:g}s")
        silence = min(seconds / _REPORTS, _LONGEST_SILENCE)
        report_at += silence
        for now in self._turns(pipeline, end):
            try:
                evidence.add(self._read(pipeline, after, ready + seconds))
            except BackendError as failure:
                # Each read covers the whole window, so one that fails loses nothing.
                if (failed_reads := failed_reads + 1) == _FAILED_READS_IN_A_ROW:
                    raise _unreadable(failure) from None
                continue
            failed_reads = 0
            if evidence.total.surely_exceeds(self._setting.max_failed):
                raise self._too_many(evidence.total)
            if now >= end + (self._timeout if evidence.total.unfinished else 0):
                break
            if now >= report_at:
                report_at = now + (silence if now < end else _LONGEST_SILENCE)
                left = f"{math.ceil(end - now)}s left" if now < end else "waiting for those"
                self._say(pipeline.address, f"verifying: {evidence.total}; {left}")
        return evidence

    def _turns(self, pipeline: Live, end: float) -> Iterator[float]:
        """Yield the time whenever a read is due, for as long as the pipeline stays up."""
        clock = self._clock
        pause = min(self._setting.seconds / _READS, _LONGEST_PAUSE)
        due = clock.now() + pause
        health = Rollout(clock.now(), clock.now(), pipeline.status, moved=True)
        try:
            for status in self._poller.follow(pipeline):
                if status is None or status.state == State.DELETING:
                    message = f"{pipeline.address} was deleted while it was verified"
                    raise DectlError.of("rollout", message)
                now = clock.now()
                phase = health.judge(status, now)
                is_overdue = phase is not Phase.READY and now >= end + self._timeout
                if phase is Phase.FAILED or is_overdue:
                    raise _failed(f"it did not stay Ready ({status})")
                if now >= due and phase is Phase.READY:
                    due = now + pause if now >= end else min(now + pause, end)
                    yield now
        except Stopped:
            raise Stopped.of("stopped", "Ready, but not verified yet") from None

    def _require_clean_past(self, pipeline: Live, released: float) -> None:
        """A quiet window must not undo what an earlier run saw, or would have seen."""
        try:
            tally = self._read(pipeline, released).tally()
        except BackendError as failure:
            raise _unreadable(failure) from None
        if _given_up(tally).exceeds(self._setting.max_failed):
            raise _failed(
                f"no events in {self._setting.seconds:g}s, and since its deploy {tally}; "
                "it passes once it handles events, or with a new release"
            )

    def _read(self, pipeline: Live, after: float, until: float | None = None) -> Window:
        with self._readers:
            return self._backend.window(pipeline.address.name, after, until)

    def _too_many(self, tally: Tally) -> RolloutFailed:
        return _failed(f"{tally}; max_failed is {self._setting.max_failed}")


def _given_up(tally: Tally) -> Tally:
    """In the end, an event that has not finished has failed."""
    events, failed = tally.events + tally.unfinished, tally.failed_events + tally.unfinished
    return replace(tally, events=events, failed_events=failed, unfinished=0)


def _failed(why: str) -> RolloutFailed:
    return RolloutFailed.of("verify", f"in verification, {why}")


def _unreadable(failure: BackendError) -> RolloutFailed:
    return _failed(f"its telemetry cannot be read ({failure})")

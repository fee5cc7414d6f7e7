"""Watching a Ready pipeline's traces, to see that it handles its events."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

from dectl.apply.poller import Poller, Stopped
from dectl.apply.reporting import Say
from dectl.apply.rollout import Phase, Rollout, RolloutFailed
from dectl.backend.clock import Clock
from dectl.backend.events import RETRY_SECONDS, EventReader
from dectl.backend.protocol import BackendError, Verifies
from dectl.model.cluster import judgement
from dectl.model.cluster.judgement import (
    AWAITED_EVENTS,
    BUSY_EVENTS,
    BUSY_SECONDS,
    EVENTS_TO_VERIFY,
    PAST_EVENTS,
    Judgement,
    Verdict,
)
from dectl.model.cluster.observed import Live, State
from dectl.model.cluster.window import Tally, Window
from dectl.model.diagnostics import DectlError
from dectl.model.files.rollout import Verify
from dectl.model.record import Cause
from dectl.model.results import Step
from dectl.model.stamp import Past

LATE_SECONDS = 30
"""How long after the end of `for` the traces of its events may still arrive."""
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 15.0
_READS_PER_WATCH = 12
_REPORTS_PER_WATCH, _LONGEST_SILENCE = 4, 60.0
_FAILED_READS_IN_A_ROW = 3


@dataclass(frozen=True)
class Candidate:
    """A pipeline to verify, and which of its events count."""

    pipeline: Live
    deployed_at: float | None
    """When this run deployed it, if it did. Times are the cluster's."""
    ran_before: bool
    """Whether it had this content before this run, so that its events since then count too."""
    predecessor: str | None
    """The name of the pipeline that handled its events before. None for a new one."""
    past: Past
    """When the predecessor ran well. The events of that time are the standard to compare with."""
    chance: float
    """See `judgement.CHANCE`."""


class Verification:
    """Verifies one pipeline, against its own past or against the limits of `rollout.verify`."""

    def __init__(
        self,
        candidate: Candidate,
        backend: Verifies,
        clock: Clock,
        poller: Poller,
        timeout: float,
        say: Say,
    ) -> None:
        self._candidate, self._backend, self._events = candidate, backend, EventReader(backend)
        self._clock, self._poller, self._timeout, self._say = clock, poller, timeout, say
        self._address = candidate.pipeline.address
        self._ready_at = backend.latest_cluster_time()
        """Before this time the old pods handled the events, so only an `init` counts."""
        self._seen = Window({})
        self._failed_reads = 0
        self._message = ""
        self._rollout = Rollout(
            clock.now(), clock.now(), candidate.pipeline.status, state_changed=True
        )

    def against_past(self) -> Judgement:
        """Wait for a few events if the pipeline has traffic, and compare them with its past."""
        try:
            return self._against_past()
        except BackendError as failure:
            return Judgement(Verdict.NOT_VERIFIED, f"its traces cannot be read ({failure})")

    def against_limit(
        self, verify: Verify, *, min_events: int, may_pass_at_once: bool
    ) -> Judgement:
        """Watch the pipeline for as long as `verify` says, and judge it by the limits there.

        With `may_pass_at_once`, it is not watched if the events that it has had already suffice.
        """
        try:
            if may_pass_at_once and (passed := self._pass_from_earlier_events(verify, min_events)):
                return passed
            return self._against_limit(verify, min_events)
        except BackendError as failure:
            return Judgement(Verdict.FAILED, f"its telemetry cannot be read ({failure})")

    def _against_past(self) -> Judgement:
        candidate, events = self._candidate, self._events
        if candidate.ran_before:
            self._seen = events.of_current_content(candidate.pipeline)
        recent = events.recent(candidate.predecessor or self._address.name, AWAITED_EVENTS)
        is_busy = recent.tally().events >= BUSY_EVENTS
        if candidate.predecessor in (None, self._address.name):
            self._add(recent)
        else:
            self._read(most=PAST_EVENTS)
        past = Window({})
        if candidate.predecessor and (is_busy or self._seen.tally().events):
            past = events.past(candidate.predecessor, candidate.past)
        past_with_retries = cache(partial(events.with_retries, past))

        def judge(now: Window) -> Judgement:
            before = past_with_retries() if now.failures() else past
            return judgement.against_past(now, before, candidate.chance)

        has_enough = candidate.deployed_at is None and self._seen.tally().events >= AWAITED_EVENTS
        if is_busy and (not has_enough or judge(self._seen).has_failed):
            self._await_events(recent.rate(self._ready_at), past.tally(), judge)
        return self._judge_after_retries(judge)

    def _await_events(
        self, rate: float, before: Tally, judge: Callable[[Window], Judgement]
    ) -> None:
        """Wait until enough new events have come, the time is up, or they clearly fail."""

        def fresh(window: Window) -> Window:
            return window.since(self._ready_at, self._candidate.deployed_at)

        started, seen_before = self._clock.now(), -1
        while True:
            tally, waited = fresh(self._seen).tally(), self._clock.now() - started
            missing, left = AWAITED_EVENTS - tally.events, BUSY_SECONDS - waited
            if missing <= 0 or left <= 0:
                return
            if self._judge_after_retries(lambda window: judge(fresh(window))).has_failed:
                return
            shown = judgement.compared_with_past(tally, before)
            self._report(f"Ready; waiting for {AWAITED_EVENTS} events: {shown}", tally)
            # Read again when the missing events are due, and less often while none arrive.
            idle = waited / 2 if tally.events == seen_before else waited / _READS_PER_WATCH / 2
            pause, seen_before = max(missing / rate, idle, _SHORTEST_PAUSE), tally.events
            self._pause(min(pause, _LONGEST_PAUSE, left))
            self._read(most=PAST_EVENTS)

    def _pass_from_earlier_events(self, verify: Verify, min_events: int) -> Judgement | None:
        """Return a pass if the events that the pipeline has handled already are within the limits.

        Either all its newest events are, or those of the last `for`, if there are enough of them.
        """
        newest = self._events.of_current_content(self._candidate.pipeline)
        recent = newest.since(self._ready_at - verify.seconds)
        for window, fewest in ((newest, 1), (recent, EVENTS_TO_VERIFY)):
            result = judgement.against_limit(window.tally(), verify)
            if not result.has_failed and window.tally().events >= max(fewest, min_events):
                return result
        return None

    def _against_limit(self, verify: Verify, min_events: int) -> Judgement:
        if failure := self._watch(verify):
            return failure

        def judge(now: Window) -> Judgement:
            # The time is up, so an unfinished event counts as failed.
            tally = now.tally()
            ended = judgement.against_limit(tally.with_unfinished_failed(), verify)
            if ended.has_failed:
                return replace(ended, detail=f"{tally}; max_failed is {verify.max_failed}")
            return ended

        result, tally = self._judge_after_retries(judge), self._seen.tally()
        if result.has_failed:
            return result
        if self._candidate.ran_before and tally.events < EVENTS_TO_VERIFY:
            # Too few new events must not clear the failures from before this run.
            earlier = self._events.look(self._candidate.pipeline, verify)
            if earlier.has_failed:
                quiet = f"{tally.events or 'no'} events in {verify.seconds:g}s"
                return replace(earlier, detail=f"{quiet}, and since its deploy {earlier.detail}")
        if tally.events < min_events:
            few = f"{tally} in {verify.seconds:g}s; min_events is {min_events}"
            return Judgement(Verdict.FAILED, few)
        return result

    def _watch(self, verify: Verify) -> Judgement | None:
        """Read traces until `for` is over and all have arrived.

        Return early with a sure failure.
        """
        clock, seconds = self._clock, verify.seconds
        end, until = clock.now() + seconds, self._ready_at + seconds
        silence = min(seconds / _REPORTS_PER_WATCH, _LONGEST_SILENCE)
        report_at = clock.now() + silence
        self._report(f"Ready; verifying for {seconds:g}s")

        def judge(now: Window) -> Judgement:
            if now.tally().surely_exceeds(verify.max_failed):
                return judgement.against_limit(now.tally(), verify)
            return Judgement(Verdict.NOT_VERIFIED, "")

        while True:
            left = end - clock.now()
            step = min(seconds / _READS_PER_WATCH, _LONGEST_PAUSE)
            self._pause(min(step, left) if left > 0 else max(step, -left / 4, _SHORTEST_PAUSE))
            if not self._read(until):
                continue
            if (result := self._judge_after_retries(judge)).has_failed:
                return result
            now, tally = clock.now(), self._seen.tally()
            is_over = now >= end + (self._timeout if tally.unfinished else 0)
            if is_over and (now >= end + LATE_SECONDS or self._has_caught_up(until)):
                return None
            if now >= report_at:
                report_at = now + (silence if now < end else _LONGEST_SILENCE)
                rest = f"{math.ceil(end - now)}s left" if now < end else "waiting for late traces"
                self._report(f"verifying: {tally}; {rest}")
            else:
                self._report(self._message)

    def _report(self, message: str, tally: Tally | None = None) -> None:
        """Report the events so far. A message that is repeated is printed only once."""
        self._message = message
        self._say(self._address, message, step=Step.VERIFYING, tally=tally or self._seen.tally())

    def _has_caught_up(self, until: float) -> bool:
        """Whether all traces up to `until` have arrived. A later trace shows that they have."""
        if not self._events.read(self._address.name, until, most=1).traces:
            return False
        return self._read(until)

    def _judge_after_retries(self, judge: Callable[[Window], Judgement]) -> Judgement:
        """Judge the events seen so far. If they fail, wait for their retries and judge again."""
        if not (result := judge(self._seen)).has_failed:
            return result
        self._seen = self._events.with_retries(self._seen)
        if (result := judge(self._seen)).cause is not Cause.EVENTS or not self._seen.failures():
            return result
        starts = [self._seen.traces[name].start for name in self._seen.failures()]
        if (wait := max(starts) + RETRY_SECONDS - self._backend.latest_cluster_time()) <= 0:
            return result
        self._report(f"{self._seen.tally()}; waiting {math.ceil(wait)}s for retries")
        self._pause(wait)
        again = self._events.read(self._address.name, min(starts) - 1, max(starts))
        self._seen = self._events.with_retries(self._seen.updated_from(again))
        return judge(self._seen)

    def _read(self, until: float | None = None, most: int | None = None) -> bool:
        """Read the newest traces, and return whether that worked.

        Each read covers the whole time, so a failed one loses nothing. Several in a row raise.
        """
        after = min(self._candidate.deployed_at or self._ready_at, self._ready_at)
        try:
            self._add(self._events.read(self._address.name, after, until, most))
        except BackendError:
            self._failed_reads += 1
            if self._failed_reads == _FAILED_READS_IN_A_ROW:
                raise
            return False
        self._failed_reads = 0
        return True

    def _add(self, window: Window) -> None:
        inits_after = self._candidate.deployed_at or self._ready_at
        self._seen = self._seen.merged(window.since(self._ready_at, inits_after))

    def _pause(self, seconds: float) -> None:
        """Wait, and raise unless the pipeline is Ready afterwards."""
        deadline = self._clock.now() + seconds + self._timeout
        try:
            while True:
                self._poller.pause(self._address, seconds)
                status = self._poller.status(self._candidate.pipeline)
                if status is None or status.state == State.DELETING:
                    message = f"{self._address} was deleted while it was verified"
                    raise DectlError.of("rollout", message)
                now, seconds = self._clock.now(), _LONGEST_PAUSE / 3
                if (phase := self._rollout.judge(status, now)) is Phase.READY:
                    return
                if phase is Phase.FAILED or now >= deadline:
                    message = f"in verification, it did not stay Ready ({status})"
                    raise RolloutFailed.by(Cause.CRASH if status.state else None, "verify", message)
        except Stopped:
            raise Stopped.of("stopped", "Ready, but not verified yet") from None

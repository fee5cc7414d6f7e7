"""Applying a round's plan, and pausing after a failure."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

from dectl.api import Applied, DectlError, Follower, Overview, Plan, Progress, apply_plan
from dectl.apply.verifier import LATE_SECONDS
from dectl.backend.events import RETRY_SECONDS
from dectl.engine.taking_back import advice_after, next_step
from dectl.model.address import Address
from dectl.model.cluster.judgement import BUSY_SECONDS
from dectl.model.results import Result
from dectl.watch.events import EventType
from dectl.watch.hold_tracker import HoldTracker
from dectl.watch.lookout import Lookout
from dectl.watch.origins import Origins
from dectl.watch.outcomes import (
    REPAIRS,
    Drift,
    deeds,
    described,
    failed_apply,
    planned_again,
    still_failing,
)
from dectl.watch.publisher import Publisher
from dectl.watch.reading import CommitInfo
from dectl.watch.rounds import Backoff, RoundInProgress, abridged, failure_from_exception
from dectl.watch.state import Applying, Detail, Failure, FinishedApply, Stage, WatchOptions

_LONGEST_PAUSE = 3600.0
_NO_FAULT_OF_THE_RUN = (Result.DONE, Result.BLOCKED, Result.SKIPPED)
_CUT_SHORT = (Result.INTERRUPTED, Result.NOT_STARTED)
_OWN_HINTS = {"secret-missing": "Write the file, or set the variable and restart the watcher."}
"""Hints that replace those of `apply`, which name a flag that `watch` lacks."""


class Applier:
    def __init__(
        self,
        workspace: Follower,
        options: WatchOptions,
        publisher: Publisher,
        read: Callable[[RoundInProgress], Overview | None],
    ) -> None:
        self._workspace, self._options, self._clock = workspace, options, workspace.host.clock
        self._publisher, self._read = publisher, read
        self._backoff = Backoff()
        self._failure: Failure | None = None
        self._awaits_recovery = False
        """Whether the last reading left nothing to do but wait for failing pipelines."""

    def retry_at(self, tip: CommitInfo | None) -> float | None:
        if tip is None or self._awaits_recovery or self._backoff.subject != tip.sha:
            return None
        return self._clock.wall() + max(self._backoff.until - self._clock.now(), 0)

    def apply(
        self, current: RoundInProgress, tip: CommitInfo, overview: Overview, stop: threading.Event
    ) -> None:
        plan, failing = overview.plan, still_failing(overview)
        assert plan
        has_recovered, self._awaits_recovery = self._awaits_recovery, bool(failing)
        is_paused = self._backoff.is_waiting(tip.sha, self._clock.now()) and not has_recovered
        if failing:
            current.failures.append(
                failed_apply(failing, self._origin(current, tip, plan, failing))
            )
            return
        drift = {each.address: each.problem for each in overview.drift.findings}
        lookout = Lookout(self._workspace, self._options, stop)
        if not plan.has_work:
            self._backoff, self._failure = Backoff(), None
        elif self._failure and is_paused:
            current.failures.append(self._failure)
            return
        elif not self._is_still_the_tip(current, lookout):
            return
        try:
            # Even with nothing to do, it says whether `apply` would refuse.
            with lookout:
                applied = self._run(current, tip, plan, stop, lookout)
        except DectlError as refusal:
            prefix = f"commit {tip.sha[:12]} is not applied: "
            failure = failure_from_exception(Stage.APPLY, refusal, prefix)
            current.failures.append(
                replace(failure, hint=_OWN_HINTS.get(failure.code, failure.hint))
            )
            current.is_overtaken = refusal.diagnostics[0].code == "stale-plan"
        except Exception as problem:  # it may have written, so it is not repeated at once
            self._fail(current, tip, failure_from_exception(Stage.APPLY, problem))
        else:
            current.did += deeds(applied, drift).values()
            current.is_interrupted = applied.interrupted and not lookout.has_stopped
            if lookout.has_stopped:
                self._give_way(current, tip, applied, lookout, drift)
            elif plan.has_work and not applied.interrupted:
                self._conclude(current, tip, applied, drift)

    def _is_still_the_tip(self, current: RoundInProgress, lookout: Lookout) -> bool:
        """Fetch again, so as not to undo a newer commit that someone else has just applied."""
        with current.stage(Stage.FETCH):
            self._workspace.fetch(self._options.fetch_timeout)
            current.has_new_tip = lookout.has_moved()
        return not (current.failures or current.has_new_tip)

    def _give_way(
        self,
        current: RoundInProgress,
        tip: CommitInfo,
        applied: Applied,
        lookout: Lookout,
        drift: Drift,
    ) -> None:
        """End an apply that the lookout has stopped. The stop itself is no failure of the apply."""
        why = f"has moved to {lookout.new_tip[:12]}" if lookout.new_tip else "cannot be confirmed"
        told = f"stopped the apply of {tip.sha[:12]}: {self._workspace.ref} {why}"
        self._publisher.tell(EventType.PROGRESS, told)
        if any(outcome.is_failure for outcome in applied.outcomes):
            ended = tuple(o for o in applied.outcomes if o.result not in _CUT_SHORT)
            self._conclude(current, tip, replace(applied, outcomes=ended), drift)
        else:
            self._backoff = Backoff()
            for found in applied.diagnostics:
                self._publisher.tell(EventType.WARNING, f"{found.message} [{found.code}]")
        self._publisher.publish(applying=None)
        current.has_new_tip = lookout.new_tip is not None
        if lookout.problem:
            current.failures.append(failure_from_exception(Stage.FETCH, lookout.problem))
            self._read(current)

    def _run(
        self,
        current: RoundInProgress,
        tip: CommitInfo,
        plan: Plan,
        stop: threading.Event,
        lookout: Lookout,
    ) -> Applied:
        options, summary = self._options.applying, current.summary
        run = Applying(tip, self._clock.wall(), waves=plan.waves.number)
        verifying = plan.verify.seconds + LATE_SECONDS if plan.verify else BUSY_SECONDS
        longest_silence = options.timeout + verifying + 2 * RETRY_SECONDS
        holds = HoldTracker(self._workspace, plan, self._publisher)

        def on_progress(step: Progress) -> None:
            if plan.has_work:
                lookout.note(step)
                holds.note(step)
                self._publisher.progress(run, summary, step, longest_silence)

        if plan.has_work:
            self._publisher.publish(tip=tip, reading=current.reading, expect_within=longest_silence)
        try:
            return apply_plan(
                self._workspace, plan, options, on_progress=on_progress, cancel=stop, gate=lookout
            )
        finally:
            if plan.has_work:  # the steps stay, even if the cluster cannot be read again
                current.reading = self._publisher.state.reading

    def _conclude(
        self, current: RoundInProgress, tip: CommitInfo, applied: Applied, drift: Drift
    ) -> None:
        for found in applied.diagnostics:
            self._publisher.tell(EventType.WARNING, f"{found.message} [{found.code}]")
        done = [each.address for each in applied.outcomes if each.result is Result.DONE]
        failed = [each for each in applied.outcomes if each.result not in _NO_FAULT_OF_THE_RUN]
        failed.sort(key=lambda each: not each.is_failure)
        after = self._read(current)
        self._awaits_recovery = bool(failed and after and still_failing(after))
        commands = (
            tuple(next_step(applied, advice_after(self._workspace, applied))) if failed else ()
        )
        if failed:
            details = [Detail(described(e), hint=e.hint, address=e.address) for e in failed]
            failure = failed_apply(details, self._origin(current, tip, applied.plan, details))
            self._fail(current, tip, failure, [each.address for each in failed])
        elif applied.has_freed_an_image and after and after.plan and after.plan.has_work:
            self._backoff, current.has_applied, current.is_overtaken = Backoff(), True, True
        elif again := planned_again(after, done):
            why = f"written, and still to do: {abridged(again)}"
            self._fail(current, tip, Failure(Stage.APPLY, EventType.FAILED, why), again)
        elif done:
            self._backoff, self._failure, current.has_applied = Backoff(), None, True
            names = (f"{a} ({REPAIRS[drift[a]]})" if drift.get(a) in REPAIRS else a for a in done)
            told = f"{tip.sha[:12]} ({tip.subject}): {abridged(names)}"
            self._publisher.tell(EventType.APPLIED, told, done)
        if done or failed:
            finished = FinishedApply(
                tip,
                self._clock.wall(),
                current.has_applied,
                applied.outcomes,
                commands,
                deeds(applied, drift),
            )
            self._publisher.publish(last_apply=finished)

    def _origin(
        self, current: RoundInProgress, tip: CommitInfo, plan: Plan, details: Sequence[Detail]
    ) -> CommitInfo | None:
        """Return the commit that brought a failure: its hold's, or that of the first to fail."""
        failed = [each.address for each in details if each.address]
        if reading := current.reading:
            holds = (hold for hold in reading.holds if hold.address in failed and hold.commit)
            if hold := next(holds, None):
                return reading.commit_of(hold)
        if self._failure and self._failure.details == tuple(details):
            return self._failure.commit
        return Origins(self._workspace).of_object(plan, failed[0], tip.sha)

    def _fail(
        self,
        current: RoundInProgress,
        tip: CommitInfo,
        cause: Failure,
        addresses: Sequence[Address] = (),
    ) -> None:
        is_news, first = self._backoff.subject != tip.sha, 2 * self._options.interval
        self._backoff = self._backoff.after_failure(
            tip.sha, self._clock.now(), first, _LONGEST_PAUSE
        )
        self._failure = replace(cause, stage=Stage.APPLY, code=EventType.FAILED)
        current.failures.append(self._failure)
        retry = f"next try in {self._backoff.seconds:g}s, or at the next commit"
        if self._awaits_recovery:
            retry = "it goes on once the events succeed, or at the next commit"
        sha = (cause.commit or tip).sha
        told = f"the apply of {sha[:12]} failed: {cause.message}; {retry}"
        kind = EventType.FAILED if is_news else EventType.WARNING
        self._publisher.tell(kind, told, addresses, sha)

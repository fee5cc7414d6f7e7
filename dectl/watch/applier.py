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
from dectl.model.command import Command
from dectl.model.results import Result
from dectl.watch.branch_gate import BranchGate
from dectl.watch.events import EventType
from dectl.watch.hold_tracker import HoldTracker
from dectl.watch.origins import Origins
from dectl.watch.outcomes import (
    Drift,
    describe_done,
    describe_failure,
    failed_apply,
    planned_again,
    repair_note,
    still_failing,
)
from dectl.watch.publisher import Publisher
from dectl.watch.reading import CommitInfo
from dectl.watch.rounds import Backoff, RoundInProgress, failure_from_exception, first_few
from dectl.watch.state import Applying, Detail, Failure, FinishedApply, Stage, WatchOptions

_LONGEST_PAUSE = 3600.0
_NOT_FAILURES = (Result.DONE, Result.BLOCKED, Result.SKIPPED)
_CUT_SHORT = (Result.INTERRUPTED, Result.NOT_STARTED)
_WATCH_HINTS = {"secret-missing": "Write the file, or set the variable and restart the watcher."}
"""Hints that replace those of `apply`, which name a flag that `watch` lacks."""


class Applier:
    """Applies each round's plan, and remembers the last failure until it is time to retry."""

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
        """Whether the only work left is to wait for failing pipelines to recover."""

    def retry_at(self, tip: CommitInfo | None) -> float | None:
        """When the failed apply of `tip` is tried again, or None if no retry is scheduled."""
        if tip is None or self._awaits_recovery or self._backoff.subject != tip.sha:
            return None
        return self._clock.wall() + max(self._backoff.until - self._clock.now(), 0)

    def apply(
        self, current: RoundInProgress, tip: CommitInfo, overview: Overview, stop: threading.Event
    ) -> None:
        plan, failing = overview.plan, still_failing(overview)
        assert plan
        was_awaiting_recovery = self._awaits_recovery
        self._awaits_recovery = bool(failing)
        if failing:
            current.failures.append(
                failed_apply(failing, self._commit_at_fault(current, tip, plan, failing))
            )
            return
        # Pipelines that have just recovered end the pause early.
        is_paused = (
            self._backoff.is_waiting(tip.sha, self._clock.now()) and not was_awaiting_recovery
        )
        drift = {finding.address: finding.problem for finding in overview.drift.findings}
        gate = BranchGate(self._workspace, self._options, stop)
        if not plan.has_work:
            self._backoff, self._failure = Backoff(), None
        elif self._failure and is_paused:
            current.failures.append(self._failure)
            return
        elif not self._is_still_the_tip(current, gate):
            return
        try:
            # An empty plan is run too, to find out whether `apply` would refuse it.
            with gate:
                applied = self._run(current, tip, plan, stop, gate)
        except DectlError as refusal:
            prefix = f"commit {tip.sha[:12]} is not applied: "
            failure = failure_from_exception(Stage.APPLY, refusal, prefix)
            current.failures.append(
                replace(failure, hint=_WATCH_HINTS.get(failure.code, failure.hint))
            )
            current.is_plan_outdated = refusal.diagnostics[0].code == "stale-plan"
        except Exception as problem:  # the apply may have written, so pause before a retry
            self._fail_and_pause(current, tip, failure_from_exception(Stage.APPLY, problem))
        else:
            current.did += describe_done(applied, drift).values()
            current.is_interrupted = applied.interrupted and not gate.has_stopped
            if gate.has_stopped:
                self._end_stopped_apply(current, tip, applied, gate, drift)
            elif plan.has_work and not applied.interrupted:
                self._report_result(current, tip, applied, drift)

    def _is_still_the_tip(self, current: RoundInProgress, gate: BranchGate) -> bool:
        """Fetch again, so as not to undo a newer commit that someone else has just applied."""
        with current.stage(Stage.FETCH):
            self._workspace.fetch(self._options.fetch_timeout)
            current.has_new_tip = gate.has_moved()
        return not (current.failures or current.has_new_tip)

    def _end_stopped_apply(
        self,
        current: RoundInProgress,
        tip: CommitInfo,
        applied: Applied,
        gate: BranchGate,
        drift: Drift,
    ) -> None:
        """End an apply that the gate has stopped. Being stopped does not count as a failure."""
        why = f"has moved to {gate.new_tip[:12]}" if gate.new_tip else "cannot be confirmed"
        message = f"stopped the apply of {tip.sha[:12]}: {self._workspace.ref} {why}"
        self._publisher.emit(EventType.PROGRESS, message)
        if any(outcome.is_failure for outcome in applied.outcomes):
            ended = tuple(o for o in applied.outcomes if o.result not in _CUT_SHORT)
            self._report_result(current, tip, replace(applied, outcomes=ended), drift)
        else:
            self._backoff = Backoff()
            self._log_warnings(applied)
        self._publisher.publish(applying=None)
        current.has_new_tip = gate.new_tip is not None
        if gate.problem:
            current.failures.append(failure_from_exception(Stage.FETCH, gate.problem))
            self._read(current)

    def _run(
        self,
        current: RoundInProgress,
        tip: CommitInfo,
        plan: Plan,
        stop: threading.Event,
        gate: BranchGate,
    ) -> Applied:
        options, summary = self._options.applying, current.summary
        run = Applying(tip, self._clock.wall(), waves=plan.waves.number)
        verifying = plan.verify.seconds + LATE_SECONDS if plan.verify else BUSY_SECONDS
        longest_silence = options.timeout + verifying + 2 * RETRY_SECONDS
        holds = HoldTracker(self._workspace, plan, self._publisher)

        def on_progress(step: Progress) -> None:
            if plan.has_work:
                gate.note(step)
                holds.note(step)
                self._publisher.progress(run, summary, step, longest_silence)

        if plan.has_work:
            self._publisher.publish(tip=tip, reading=current.reading, expect_within=longest_silence)
        try:
            return apply_plan(
                self._workspace, plan, options, on_progress=on_progress, cancel=stop, gate=gate
            )
        finally:
            if plan.has_work:  # keep the progress, in case the cluster cannot be read again
                current.reading = self._publisher.state.reading

    def _report_result(
        self, current: RoundInProgress, tip: CommitInfo, applied: Applied, drift: Drift
    ) -> None:
        """Read the cluster again, and publish whether the apply has succeeded."""
        self._log_warnings(applied)
        done = [outcome.address for outcome in applied.outcomes if outcome.result is Result.DONE]
        failed = [outcome for outcome in applied.outcomes if outcome.result not in _NOT_FAILURES]
        failed.sort(key=lambda outcome: not outcome.is_failure)
        after = self._read(current)
        self._awaits_recovery = bool(failed and after and still_failing(after))
        commands: tuple[Command, ...] = ()
        if failed:
            commands = tuple(next_step(applied, advice_after(self._workspace, applied)))
            details = [
                Detail(describe_failure(outcome), hint=outcome.hint, address=outcome.address)
                for outcome in failed
            ]
            failure = failed_apply(
                details, self._commit_at_fault(current, tip, applied.plan, details)
            )
            self._fail_and_pause(current, tip, failure, [outcome.address for outcome in failed])
        elif applied.has_freed_an_image and after and after.plan and after.plan.has_work:
            self._backoff = Backoff()
            current.has_applied = current.is_plan_outdated = True
        elif again := planned_again(after, done):
            why = f"written, and still to do: {first_few(again)}"
            self._fail_and_pause(current, tip, Failure(Stage.APPLY, EventType.FAILED, why), again)
        elif done:
            self._backoff, self._failure = Backoff(), None
            current.has_applied = True
            names = (f"{address}{repair_note(drift, address)}" for address in done)
            message = f"{tip.sha[:12]} ({tip.subject}): {first_few(names)}"
            self._publisher.emit(EventType.APPLIED, message, done)
        if done or failed:
            finished = FinishedApply(
                tip,
                self._clock.wall(),
                current.has_applied,
                applied.outcomes,
                commands,
                describe_done(applied, drift),
            )
            self._publisher.publish(last_apply=finished)

    def _log_warnings(self, applied: Applied) -> None:
        for warning in applied.diagnostics:
            self._publisher.emit(EventType.WARNING, f"{warning.message} [{warning.code}]")

    def _commit_at_fault(
        self, current: RoundInProgress, tip: CommitInfo, plan: Plan, details: Sequence[Detail]
    ) -> CommitInfo | None:
        """Return the commit that caused a failure.

        That is the commit of its hold, or else the last one that changed the first failed object.
        """
        failed = [detail.address for detail in details if detail.address]
        if reading := current.reading:
            holds = (hold for hold in reading.holds if hold.address in failed and hold.commit)
            if hold := next(holds, None):
                return reading.commit_of(hold)
        if self._failure and self._failure.details == tuple(details):
            return self._failure.commit
        return Origins(self._workspace).of_object(plan, failed[0], tip.sha)

    def _fail_and_pause(
        self,
        current: RoundInProgress,
        tip: CommitInfo,
        cause: Failure,
        addresses: Sequence[Address] = (),
    ) -> None:
        is_first_failure = self._backoff.subject != tip.sha
        first_pause = 2 * self._options.interval
        self._backoff = self._backoff.after_failure(
            tip.sha, self._clock.now(), first_pause, _LONGEST_PAUSE
        )
        self._failure = replace(cause, stage=Stage.APPLY, code=EventType.FAILED)
        current.failures.append(self._failure)
        retry = f"next try in {self._backoff.seconds:g}s, or at the next commit"
        if self._awaits_recovery:
            retry = "it goes on once the events succeed, or at the next commit"
        sha = (cause.commit or tip).sha
        message = f"the apply of {sha[:12]} failed: {cause.message}; {retry}"
        kind = EventType.FAILED if is_first_failure else EventType.WARNING
        self._publisher.emit(kind, message, addresses, sha)

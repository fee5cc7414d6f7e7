"""Applying a round's plan, and pausing after a failure."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

from dectl.api import Applied, DectlError, Follower, Overview, Plan, Progress, apply_plan
from dectl.apply.verifier import LATE_SECONDS
from dectl.backend.events import RETRY_SECONDS
from dectl.engine.taking_back import advice_after, next_step
from dectl.model.address import Address
from dectl.model.cluster.health import Condition
from dectl.model.cluster.judgement import BUSY_SECONDS
from dectl.model.results import Outcome, Result
from dectl.plan.change import Action
from dectl.watch.events import EventType
from dectl.watch.lookout import Lookout
from dectl.watch.publisher import Publisher
from dectl.watch.reading import CommitInfo
from dectl.watch.rounds import Backoff, RoundInProgress, abridged, failure_from_exception
from dectl.watch.state import Applying, Failure, FinishedApply, Stage, WatchOptions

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
        plan, failing = overview.plan, _still_failing(overview)
        assert plan
        has_recovered, self._awaits_recovery = self._awaits_recovery, bool(failing)
        is_paused = self._backoff.is_waiting(tip.sha, self._clock.now()) and not has_recovered
        if failing:
            commands = (
                self._failure.next_commands
                if self._failure and self._backoff.subject == tip.sha
                else ()
            )
            why = abridged(failing, "; ")
            current.failures.append(
                Failure(Stage.APPLY, EventType.FAILED, why, next_commands=commands)
            )
            return
        lookout = Lookout(self._workspace, self._options, stop)
        if not plan.has_work:
            self._backoff = Backoff()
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
            current.is_interrupted = applied.interrupted and not lookout.has_stopped
            if lookout.has_stopped:
                self._give_way(current, tip, applied, lookout)
            elif plan.has_work and not applied.interrupted:
                self._conclude(current, tip, applied)

    def _is_still_the_tip(self, current: RoundInProgress, lookout: Lookout) -> bool:
        """Fetch again, so as not to undo a newer commit that someone else has just applied."""
        with current.stage(Stage.FETCH):
            self._workspace.fetch(self._options.fetch_timeout)
            current.has_new_tip = lookout.has_moved()
        return not (current.failures or current.has_new_tip)

    def _give_way(
        self, current: RoundInProgress, tip: CommitInfo, applied: Applied, lookout: Lookout
    ) -> None:
        """End an apply that the lookout has stopped. The stop itself is no failure of the apply."""
        why = f"has moved to {lookout.new_tip[:12]}" if lookout.new_tip else "cannot be confirmed"
        told = f"stopped the apply of {tip.sha[:12]}: {self._workspace.ref} {why}"
        self._publisher.tell(EventType.PROGRESS, told)
        if any(outcome.is_failure for outcome in applied.outcomes):
            ended = tuple(o for o in applied.outcomes if o.result not in _CUT_SHORT)
            self._conclude(current, tip, replace(applied, outcomes=ended))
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
        options, run = self._options.applying, Applying(tip, self._clock.wall())
        verifying = plan.verify.seconds + LATE_SECONDS if plan.verify else BUSY_SECONDS
        longest_silence = options.timeout + verifying + 2 * RETRY_SECONDS

        def on_progress(step: Progress) -> None:
            if plan.has_work:
                self._publisher.progress(run, current.summary, step, longest_silence)

        if plan.has_work:
            self._publisher.publish(reading=current.reading, expect_within=longest_silence)
        return apply_plan(
            self._workspace, plan, options, on_progress=on_progress, cancel=stop, gate=lookout
        )

    def _conclude(self, current: RoundInProgress, tip: CommitInfo, applied: Applied) -> None:
        for found in applied.diagnostics:
            self._publisher.tell(EventType.WARNING, f"{found.message} [{found.code}]")
        done = [each.address for each in applied.outcomes if each.result is Result.DONE]
        failed = [each for each in applied.outcomes if each.result not in _NO_FAULT_OF_THE_RUN]
        failed.sort(key=lambda each: not each.is_failure)
        after = self._read(current)
        self._awaits_recovery = bool(failed and after and _still_failing(after))
        commands = (
            tuple(next_step(applied, advice_after(self._workspace, applied))) if failed else ()
        )
        if failed:
            why = abridged(map(_described, failed), "; ")
            failure = Failure(Stage.APPLY, EventType.FAILED, why, next_commands=commands)
            self._fail(current, tip, failure, [each.address for each in failed])
        elif applied.has_freed_an_image and after and after.plan and after.plan.has_work:
            self._backoff, current.has_applied, current.is_overtaken = Backoff(), True, True
        elif again := _planned_again(after, done):
            why = f"written, and still to do: {abridged(again)}"
            self._fail(current, tip, Failure(Stage.APPLY, EventType.FAILED, why), again)
        elif done:
            self._backoff, current.has_applied = Backoff(), True
            self._publisher.tell(
                EventType.APPLIED, f"{tip.sha[:12]} ({tip.subject}): {abridged(done)}", done
            )
        if done or failed:
            finished = FinishedApply(
                tip,
                self._clock.wall(),
                current.has_applied,
                applied.outcomes,
                commands,
            )
            self._publisher.publish(last_apply=finished)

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
        told = f"the apply of {tip.sha[:12]} failed: {cause.message}; {retry}"
        self._publisher.tell(EventType.FAILED if is_news else EventType.WARNING, told, addresses)


def _still_failing(overview: Overview) -> list[str]:
    """Describe the held pipelines that still fail, if judging them again is all there is to do."""
    if (plan := overview.plan) is None or plan.half_restored:
        return []
    health, stopped = {each.address: each.health for each in overview.objects}, plan.stopped_by()
    failing = []
    for change in (c for c in plan.changes if not c.block and c.address not in stopped):
        seen = health.get(change.address)
        is_held = (
            change.action is Action.VERIFY and change.live and plan.facts.failure_of(change.live)
        )
        if not (is_held and seen and seen.condition is Condition.FAILING):
            return []
        failing.append(f"{change.address}: {seen.detail}")
    return failing


def _described(outcome: Outcome) -> str:
    """Name the result too, unless it is a plain failure."""
    result = "" if outcome.result is Result.FAILED else f"{outcome.result}: "
    return f"{outcome.address}: {result}{outcome.message}"


def _planned_again(after: Overview | None, done: list[Address]) -> list[Address]:
    """Return what was written but is planned again, because the cluster did not keep it."""
    changes = after.plan.changes if after and after.plan and after.plan.has_work else ()
    return sorted({each.address for each in changes if not each.block}.intersection(done), key=str)

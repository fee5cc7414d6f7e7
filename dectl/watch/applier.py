"""Applying a round's plan, and pausing after a failure."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

from dectl.api import Applied, DectlError, Follower, Overview, Plan, Progress, apply_plan
from dectl.model.command import in_one_line
from dectl.watch.bulletin import Bulletin
from dectl.watch.draft import Draft
from dectl.watch.events import EventType
from dectl.watch.failures import Pause, failure_from, some
from dectl.watch.options import WatchOptions
from dectl.watch.state import Applying, CommitInfo, Failure, Stage, timestamp

_LONGEST_PAUSE = 3600.0
_NO_FAULT_OF_THE_RUN = ("done", "blocked", "skipped")
_OWN_HINTS = {"secret-missing": "Write the file, or set the variable and restart the watcher."}
"""Where that of `apply` names a flag that `watch` lacks."""


class Applier:
    def __init__(
        self,
        workspace: Follower,
        options: WatchOptions,
        bulletin: Bulletin,
        read: Callable[[Draft], Overview | None],
    ) -> None:
        self._workspace, self._options, self._clock = workspace, options, workspace.host.clock
        self._bulletin, self._read = bulletin, read
        self._pause = Pause()
        self._failure: Failure | None = None

    def retry_at(self, tip: CommitInfo | None) -> float | None:
        if tip is None or self._pause.subject != tip.sha:
            return None
        return self._clock.wall() + max(self._pause.until - self._clock.now(), 0)

    def apply(self, draft: Draft, tip: CommitInfo, plan: Plan, stop: threading.Event) -> None:
        if not plan.has_work:
            self._pause = Pause()
        elif self._failure and self._pause.holds(tip.sha, self._clock.now()):
            draft.failures.append(self._failure)
            return
        elif not self._is_still_the_tip(draft, tip):
            return
        try:
            # Even with nothing to do, it says whether `apply` would refuse.
            applied = self._run(draft, tip, plan, stop)
        except DectlError as refusal:
            lead = f"commit {tip.sha[:12]} is not applied: "
            failure = failure_from(Stage.APPLY, refusal, lead)
            draft.failures.append(replace(failure, hint=_OWN_HINTS.get(failure.code, failure.hint)))
            draft.is_overtaken = refusal.diagnostics[0].code == "stale-plan"
        except Exception as problem:  # it may have written, so it is not repeated at once
            self._fail(draft, tip, failure_from(Stage.APPLY, problem))
        else:
            draft.is_interrupted = applied.interrupted
            if plan.has_work and not applied.interrupted:
                self._conclude(draft, tip, applied)

    def _is_still_the_tip(self, draft: Draft, tip: CommitInfo) -> bool:
        """Someone else may have applied a newer commit since the fetch, and this would undo it."""
        with draft.stage(Stage.FETCH):
            self._workspace.fetch(self._options.fetch_timeout)
            draft.is_overtaken = self._workspace.tip().sha != tip.sha
        return not (draft.failures or draft.is_overtaken)

    def _run(self, draft: Draft, tip: CommitInfo, plan: Plan, stop: threading.Event) -> Applied:
        options, run = self._options.applying, Applying(tip, self._clock.wall())
        longest_silence = options.timeout + (plan.verify.seconds if plan.verify else 0)

        def on_progress(step: Progress) -> None:
            if plan.has_work:
                self._bulletin.progress(run, draft.summary, step, longest_silence)

        if plan.has_work:
            self._bulletin.publish(reading=draft.reading, expect_within=longest_silence)
        return apply_plan(self._workspace, plan, options, on_progress=on_progress, cancel=stop)

    def _conclude(self, draft: Draft, tip: CommitInfo, applied: Applied) -> None:
        for found in applied.diagnostics:
            self._bulletin.tell(EventType.WARNING, f"{found.message} [{found.code}]")
        done = [str(each.address) for each in applied.outcomes if each.result == "done"]
        failed = [each for each in applied.outcomes if each.result not in _NO_FAULT_OF_THE_RUN]
        failed.sort(key=lambda each: not each.is_failure)
        after = self._read(draft)
        if failed:
            why = some((_told(e.address, e.result, e.message) for e in failed), "; ")
            failure = Failure(
                Stage.APPLY, EventType.FAILED, why, in_one_line(applied.next_commands) or None
            )
            self._fail(draft, tip, failure, [str(each.address) for each in failed])
        elif again := _planned_again(after, done):
            why = f"written, and still to do: {some(again)}"
            self._fail(draft, tip, Failure(Stage.APPLY, EventType.FAILED, why), again)
        elif done:
            self._pause, draft.has_applied = Pause(), True
            self._bulletin.tell(
                EventType.APPLIED, f"{tip.sha[:12]} ({tip.subject}): {some(done)}", done
            )
        if done or failed:
            self._record(draft, tip, applied, len(done))

    def _fail(
        self, draft: Draft, tip: CommitInfo, cause: Failure, addresses: Sequence[str] = ()
    ) -> None:
        is_news, first = self._pause.subject != tip.sha, 2 * self._options.interval
        self._pause = self._pause.after_failure(tip.sha, self._clock.now(), first, _LONGEST_PAUSE)
        self._failure = replace(cause, stage=Stage.APPLY, code=EventType.FAILED)
        draft.failures.append(self._failure)
        retry = f"next try in {self._pause.seconds:g}s, or at the next commit"
        told = f"the apply of {tip.sha[:12]} failed: {cause.message}; {retry}"
        self._bulletin.tell(EventType.FAILED if is_news else EventType.WARNING, told, addresses)

    def _record(self, draft: Draft, tip: CommitInfo, applied: Applied, done: int) -> None:
        results = [
            {"address": str(e.address), "result": e.result, "message": e.message, "code": e.code}
            for e in applied.outcomes
        ]
        last_apply = {
            "commit": tip.sha,
            "finished_at": timestamp(self._clock.wall()),
            "succeeded": draft.has_applied,
            "results": results,
            "summary": f"{done} of {len(results)} done.",
            "next_step": in_one_line(applied.next_commands) or None,
        }
        self._bulletin.publish(last_apply=last_apply)


def _told(address: object, result: str, message: str) -> str:
    """That it failed goes without saying, where that is the news."""
    return f"{address}: {message}" if result == "failed" else f"{address}: {result}: {message}"


def _planned_again(after: Overview | None, done: list[str]) -> list[str]:
    """A cluster that does not keep what it is sent must not be sent it every round."""
    changes = after.plan.changes if after and after.plan and after.plan.has_work else ()
    return sorted({str(each.address) for each in changes if not each.block}.intersection(done))

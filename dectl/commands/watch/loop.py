"""The rounds of a watcher: fetch, read the commit, read the cluster, and perhaps apply."""

import gc
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from dectl.api import (
    Applied,
    ApplyOptions,
    DectlError,
    Follower,
    Overview,
    Plan,
    PlanOptions,
    apply_plan,
    get_overview,
)
from dectl.commands.watch.bulletin import Bulletin
from dectl.commands.watch.failures import Pause, failure_from, failure_of, some
from dectl.commands.watch.news import edits, news
from dectl.commands.watch.state import (
    ROUNDS_KEPT,
    Applying,
    CommitInfo,
    Failure,
    Kind,
    Observer,
    Reading,
    Result,
    Round,
    Stage,
    State,
    timestamp,
)

_HOUR = 3600.0
_FIRST_LOGIN_PAUSE = _HOUR / 4
_SECONDS_TO_READ = 300
_PASSES = 3
_NO_FAULT_OF_THE_RUN = ("done", "blocked", "skipped")


@dataclass(frozen=True, kw_only=True)
class WatchOptions:
    interval: float = 60
    apply: bool = False
    overwrite_drift: bool = False
    fetch_timeout: float = 120
    applying: ApplyOptions = field(default_factory=ApplyOptions)


@dataclass
class _Draft:
    """What the round in progress has found."""

    tip: CommitInfo | None = None
    reading: Reading | None = None
    failures: list[Failure] = field(default_factory=list)
    has_applied: bool = False
    is_overtaken: bool = False
    """The ref or the cluster moved between the plan and the apply."""

    @property
    def summary(self) -> str:
        return str(self.reading.plan["summary"]) if self.reading and self.reading.plan else ""

    @contextmanager
    def stage(self, stage: Stage, lead: str = "") -> Iterator[None]:
        try:
            yield
        except Exception as problem:  # whatever it is, the next round must come
            self.failures.append(failure_from(stage, problem, lead))


class Watcher:
    def __init__(
        self, workspace: Follower, options: WatchOptions, observers: Sequence[Observer] = ()
    ) -> None:
        self._workspace, self._options, self._clock = workspace, options, workspace.host.clock
        self._stop = threading.Event()
        self._retry = self._login = Pause()
        self._warned: set[str] = set()
        environment, now = workspace.environment, self._clock.wall()
        state = State(
            project=environment.owner.project,
            environment=environment.name,
            url=environment.url,
            ref=workspace.ref,
            applies=options.apply,
            interval=options.interval,
            started_at=now,
            alive_until=now,
        )
        patience = options.interval + options.fetch_timeout + _SECONDS_TO_READ
        self._bulletin = Bulletin(state, observers, self._clock.wall, patience)
        self._bulletin.publish()

    @property
    def state(self) -> State:
        return self._bulletin.state

    def run(self, stop: threading.Event | None = None) -> None:
        """Go on until `stop` is set or Ctrl-C comes, either of which also ends an apply."""
        self._stop = stop or self._stop
        how = "applying" if self._options.apply else "reporting only"
        local = "" if self._workspace.remote else " (a local ref: nothing is fetched)"
        every = f"every {self._options.interval:g}s"
        self._bulletin.tell(Kind.STARTED, f"following {self.state.ref}{local} {every}, {how}")
        try:
            while not self._stop.is_set():
                spent = self.run_round().duration
                interval = self._options.interval
                # After a long round, too, the cluster gets a rest.
                self._clock.sleep(max(interval - spent, interval / 10), self._stop)
        finally:
            self._bulletin.tell(Kind.STOPPED, f"no longer following {self.state.ref}")

    def run_round(self) -> Round:
        before, started_at, started = self.state, self._clock.wall(), self._clock.now()
        for _ in range(_PASSES):
            draft = _Draft()
            with draft.stage(Stage.INTERNAL):
                self._pass(draft)
            if not draft.is_overtaken:
                break
        finished = self._finish(draft, started_at, self._clock.now() - started)
        for each in news(before, self.state):
            self._bulletin.tell(*each)
        gc.collect()  # a round's plans hold cycles, and the program starts with rare collections
        return finished

    def _pass(self, draft: _Draft) -> None:
        self._follow(draft)
        overview = self._read(draft)
        if overview:
            self._warn(overview)
        # Only the very tip is applied, and only if it is known to be the tip.
        if overview and overview.plan and draft.tip and self._options.apply and not draft.failures:
            self._apply(draft, draft.tip, overview.plan)

    def _follow(self, draft: _Draft) -> None:
        workspace = self._workspace
        with draft.stage(Stage.FETCH):
            workspace.fetch(self._options.fetch_timeout)
        with draft.stage(Stage.FETCH):
            tip = workspace.tip()
            draft.tip = CommitInfo(tip.sha, tip.subject, tip.author, tip.date.timestamp())
            if tip.sha != self._bulletin.commit:
                self._bulletin.commit = tip.sha
                self._bulletin.tell(Kind.COMMIT, f"{tip.sha[:12]} by {tip.author}: {tip.subject}")
            with draft.stage(Stage.COMMIT, f"commit {tip.sha[:12]} is not used: "):
                workspace.move_to(tip)
            if workspace.commit and workspace.commit.sha != tip.sha:
                refusal = draft.failures.pop()
                instead = f"checking against {workspace.commit.sha[:12]}, the last good commit"
                draft.failures.append(replace(refusal, message=f"{refusal.message}; {instead}"))

    def _read(self, draft: _Draft) -> Overview | None:
        if (commit := self._workspace.commit) is None:
            return None
        options = PlanOptions(overwrite_drift=self._options.overwrite_drift)
        with draft.stage(Stage.CLUSTER), self._logging_in():
            timeout = self._options.applying.timeout
            overview = get_overview(self._workspace, options, timeout=timeout)
            good = CommitInfo(commit.sha, commit.subject, commit.author, commit.date.timestamp())
            draft.reading = Reading(self._clock.wall(), good, **overview.json())
            if overview.plan is None:
                lead = f"commit {commit.sha[:12]} cannot be planned: "
                draft.failures.append(failure_of(Stage.COMMIT, overview.diagnostics, lead))
            return overview
        return None

    @contextmanager
    def _logging_in(self) -> Iterator[None]:
        """A connection never repeats a refused password. A new one does, so those are rare."""
        now = self._clock.now()
        is_due = not self._login.holds("login", now)
        if self._login.subject and is_due:
            self._workspace.disconnect()
        try:
            yield
        except DectlError as problem:
            if problem.diagnostics[0].code == "unauthorized" and is_due:
                self._login = self._login.after_failure(
                    "login", now, _FIRST_LOGIN_PAUSE, 24 * _HOUR
                )
            raise
        self._login = Pause()

    def _warn(self, overview: Overview) -> None:
        warnings = [each for each in overview.diagnostics if each.severity == "warning"]
        texts = {f"{each.message} [{each.code}]" for each in warnings}
        for text in sorted(texts - self._warned):
            self._bulletin.tell(Kind.WARNING, text)
        self._warned = texts

    def _apply(self, draft: _Draft, tip: CommitInfo, plan: Plan) -> None:
        if not plan.has_work:
            self._retry = Pause()
        elif self._retry.holds(tip.sha, self._clock.now()):
            draft.failures.append(self._failure)
            return
        elif not self._is_still_the_tip(draft, tip):
            return
        options, run = self._options.applying, Applying(tip, self._clock.wall())
        longest_silence = options.timeout + (plan.verify.seconds if plan.verify else 0)
        if plan.has_work:
            self._bulletin.publish(reading=draft.reading)
        with draft.stage(Stage.APPLY, f"commit {tip.sha[:12]} is not applied: "):
            # Even with nothing to do, it says whether `apply` would refuse.
            applied = apply_plan(
                self._workspace,
                plan,
                options,
                on_progress=lambda step: self._bulletin.progress(
                    run, draft.summary, step, longest_silence
                ),
                cancel=self._stop,
            )
            if applied.interrupted:
                self._stop.set()
            elif plan.has_work:
                self._conclude(draft, tip, applied)
        draft.is_overtaken = any(each.code == "stale-plan" for each in draft.failures)

    def _is_still_the_tip(self, draft: _Draft, tip: CommitInfo) -> bool:
        """Someone else may have applied a newer commit since the fetch, and this would undo it."""
        with draft.stage(Stage.FETCH):
            self._workspace.fetch(self._options.fetch_timeout)
            draft.is_overtaken = self._workspace.tip().sha != tip.sha
        return not (draft.failures or draft.is_overtaken)

    def _conclude(self, draft: _Draft, tip: CommitInfo, applied: Applied) -> None:
        for found in applied.diagnostics:
            self._bulletin.tell(Kind.WARNING, f"{found.message} [{found.code}]")
        done = [str(each.address) for each in applied.outcomes if each.result == "done"]
        failed = [each for each in applied.outcomes if each.result not in _NO_FAULT_OF_THE_RUN]
        failed.sort(key=lambda each: not each.is_failure)
        after = self._read(draft)
        if failed:
            why = some((f"{each.address}: {each.result}: {each.message}" for each in failed), "; ")
            self._fail(draft, tip, why, [str(each.address) for each in failed], applied)
        elif again := _planned_again(after, done):
            self._fail(draft, tip, f"written, and still to do: {some(again)}", again, applied)
        elif done:
            self._retry, draft.has_applied = Pause(), True
            self._bulletin.tell(Kind.APPLIED, f"{tip.sha[:12]} ({tip.subject}): {some(done)}", done)
        if done or failed:
            self._record(draft, tip, applied, done)

    def _fail(
        self, draft: _Draft, tip: CommitInfo, why: str, addresses: list[str], applied: Applied
    ) -> None:
        is_news, first = self._retry.subject != tip.sha, 2 * self._options.interval
        self._retry = self._retry.after_failure(tip.sha, self._clock.now(), first, _HOUR)
        message = f"the apply of {tip.sha[:12]} failed: {why}"
        self._failure = Failure(Stage.APPLY, Kind.FAILED, message, applied.next_command)
        draft.failures.append(self._failure)
        told = f"{message}; next try in {self._retry.seconds:g}s, or at the next commit"
        self._bulletin.tell(Kind.FAILED if is_news else Kind.WARNING, told, addresses)

    def _record(self, draft: _Draft, tip: CommitInfo, applied: Applied, done: list[str]) -> None:
        results = [
            {"address": str(e.address), "result": e.result, "message": e.message, "code": e.code}
            for e in applied.outcomes
        ]
        last_apply = {
            "commit": tip.sha,
            "finished_at": timestamp(self._clock.wall()),
            "succeeded": draft.has_applied,
            "results": results,
            "summary": f"{len(done)} of {len(results)} done.",
            "next_step": applied.next_command,
        }
        self._bulletin.publish(last_apply=last_apply)

    def _finish(self, draft: _Draft, started_at: float, duration: float) -> Round:
        state, reading = self.state, draft.reading
        plan = reading.plan if reading else None
        in_sync = bool(plan and not (plan["changes"] or edits(reading) or draft.failures))
        result = self._result(draft, in_sync)
        number = sum(state.counts.values()) + 1
        summary, failures = draft.summary, tuple(draft.failures)
        last = Round(number, started_at, duration, result, draft.tip, in_sync, failures, summary)
        is_due = draft.tip and self._retry.subject == draft.tip.sha
        wait = max(self._retry.until - self._clock.now(), 0)
        self._bulletin.publish(
            rounds=(last, *state.rounds)[:ROUNDS_KEPT],
            counts={**state.counts, result: state.counts.get(result, 0) + 1},
            last_success_at=state.last_success_at if failures else last.finished_at,
            reading=reading or state.reading,
            applying=None,
            retry_at=self._clock.wall() + wait if is_due else None,
        )
        return last

    def _result(self, draft: _Draft, in_sync: bool) -> Result:
        if any(each.code == Kind.FAILED for each in draft.failures):
            return Result.FAILED
        if draft.failures:
            return Result.ERROR
        if draft.has_applied:
            return Result.APPLIED
        if in_sync:
            return Result.IN_SYNC
        return Result.INTERRUPTED if self._stop.is_set() else Result.OUT_OF_SYNC


def _planned_again(after: Overview | None, done: list[str]) -> list[str]:
    """A cluster that does not keep what it is sent must not be sent it every round."""
    changes = after.plan.changes if after and after.plan and after.plan.has_work else ()
    return sorted({str(each.address) for each in changes if not each.block}.intersection(done))

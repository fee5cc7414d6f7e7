"""The rounds of a watcher: fetch, read the commit, read the cluster, and perhaps apply."""

import gc
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from dectl.api import DectlError, Follower, Overview, PlanOptions, get_overview
from dectl.watch.applier import Applier
from dectl.watch.bulletin import Bulletin
from dectl.watch.draft import Draft
from dectl.watch.events import EventType, Observer
from dectl.watch.failures import Pause, failure_of
from dectl.watch.news import news
from dectl.watch.options import WatchOptions as WatchOptions
from dectl.watch.state import ROUNDS_KEPT, CommitInfo, Reading, Round, Stage, State

_HOUR = 3600.0
_FIRST_LOGIN_PAUSE = _HOUR / 4
_SECONDS_TO_READ = 300
_PASSES = 3


class Watcher:
    def __init__(
        self, workspace: Follower, options: WatchOptions, observers: Sequence[Observer] = ()
    ) -> None:
        self._workspace, self._options, self._clock = workspace, options, workspace.host.clock
        self._stop = threading.Event()
        self._login = Pause()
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
        self._applier = Applier(workspace, options, self._bulletin, self._read)
        self._bulletin.publish()

    @property
    def state(self) -> State:
        return self._bulletin.state

    def run(self, stop: threading.Event | None = None) -> None:
        """Go on until `stop` is set or Ctrl-C comes, either of which also ends an apply."""
        self._stop = stop or self._stop
        how = "applying" if self._options.apply else "reporting only"
        every = f"every {self._options.interval:g}s"
        self._bulletin.tell(EventType.STARTED, f"following {self.state.ref} {every}, {how}")
        try:
            while not self._stop.is_set():
                spent = self.run_round().duration
                interval = self._options.interval
                # After a long round, too, the cluster gets a rest.
                self._clock.sleep(max(interval - spent, interval / 10), self._stop)
        finally:
            self._bulletin.tell(EventType.STOPPED, f"no longer following {self.state.ref}")

    def run_round(self) -> Round:
        before, started_at, started = self.state, self._clock.wall(), self._clock.now()
        for _ in range(_PASSES):
            draft = Draft()
            with draft.stage(Stage.INTERNAL):
                self._pass(draft)
            if not draft.is_overtaken:
                break
        finished = self._finish(draft, started_at, self._clock.now() - started)
        for each in news(before, self.state):
            self._bulletin.tell(*each)
        gc.collect()  # a round's plans hold cycles, and the program starts with rare collections
        return finished

    def _pass(self, draft: Draft) -> None:
        self._follow(draft)
        overview = self._read(draft)
        if overview:
            self._warn(overview)
        # Only the very tip is applied, and only if it is known to be the tip.
        if overview and overview.plan and draft.tip and self._options.apply and not draft.failures:
            self._applier.apply(draft, draft.tip, overview.plan, self._stop)
        if draft.is_interrupted:
            self._stop.set()

    def _follow(self, draft: Draft) -> None:
        workspace = self._workspace
        with draft.stage(Stage.FETCH):
            workspace.fetch(self._options.fetch_timeout)
        with draft.stage(Stage.FETCH):
            tip = workspace.tip()
            draft.tip = CommitInfo(tip.sha, tip.subject, tip.author, tip.date.timestamp())
            if tip.sha != self._bulletin.commit:
                self._bulletin.commit = tip.sha
                self._bulletin.tell(
                    EventType.COMMIT, f"{tip.sha[:12]} by {tip.author}: {tip.subject}"
                )
            with draft.stage(Stage.COMMIT, f"commit {tip.sha[:12]} is not used: "):
                workspace.move_to(tip)
            if workspace.commit and workspace.commit.sha != tip.sha:
                refusal = draft.failures.pop()
                instead = f"checking against {workspace.commit.sha[:12]}, the last good commit"
                draft.failures.append(replace(refusal, message=f"{refusal.message}; {instead}"))

    def _read(self, draft: Draft) -> Overview | None:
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
        texts = {
            f"{each.message}{f' ({each.location})' if each.location else ''} [{each.code}]"
            for each in warnings
        }
        for text in sorted(texts - self._warned):
            self._bulletin.tell(EventType.WARNING, text)
        self._warned = texts

    def _finish(self, draft: Draft, started_at: float, duration: float) -> Round:
        state, result, failures = self.state, draft.result, tuple(draft.failures)
        number = sum(state.counts.values()) + 1
        last = Round(
            number, started_at, duration, result, draft.tip, draft.in_sync, failures, draft.summary
        )
        self._bulletin.publish(
            rounds=(last, *state.rounds)[:ROUNDS_KEPT],
            counts={**state.counts, result: state.counts.get(result, 0) + 1},
            last_success_at=state.last_success_at if failures else last.finished_at,
            reading=draft.reading or state.reading,
            applying=None,
            retry_at=self._applier.retry_at(draft.tip),
        )
        return last

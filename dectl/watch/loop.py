"""The rounds of a watcher: fetch, read the commit, read the cluster, and perhaps apply."""

import gc
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from dectl.api import DectlError, Follower, Overview, PlanOptions, get_overview
from dectl.model.diagnostics import Diagnostic, Severity
from dectl.watch.applier import Applier
from dectl.watch.events import EventType, Observer
from dectl.watch.origins import commit_info
from dectl.watch.publisher import Publisher
from dectl.watch.reader import Reader
from dectl.watch.rounds import Backoff, RoundInProgress, failure_from_diagnostics, first_few
from dectl.watch.state import (
    ROUNDS_KEPT,
    SHORTEST_SILENCE,
    SILENT_INTERVALS,
    Round,
    RoundResult,
    Stage,
    State,
    WatchOptions,
)
from dectl.watch.state_changes import state_changes
from dectl.workspace.typed_options import shared_options

_HOUR = 3600.0
_FIRST_LOGIN_PAUSE = _HOUR / 4
_SECONDS_TO_READ = 300
_MOST_ATTEMPTS = 3
_SECONDS_BETWEEN_CHECKS = 1


def _is_logged(diagnostic: Diagnostic) -> bool:
    return diagnostic.severity is Severity.WARNING or diagnostic.code == "image-unchecked"


class Watcher:
    def __init__(
        self, workspace: Follower, options: WatchOptions, observers: Sequence[Observer] = ()
    ) -> None:
        self._workspace, self._options, self._clock = workspace, options, workspace.host.clock
        self._stop = threading.Event()
        self._login_backoff = Backoff()
        self._reader = Reader(workspace)
        self._warned: set[str] = set()
        environment, now = workspace.environment, self._clock.wall()
        # No commit is loaded yet, so the checkout says which `--var` values are credentials.
        desired = workspace.project.load(environment).desired if workspace.variables else None
        state = State(
            project=environment.owner.project,
            environment=environment.name,
            url=environment.url,
            ref=workspace.ref,
            remote=workspace.remote,
            applies=options.apply,
            interval=options.interval,
            started_at=now,
            alive_until=now,
            command_options=shared_options(workspace, folder=False, desired=desired),
        )
        longest_silence = options.interval + options.fetch_timeout + _SECONDS_TO_READ
        self._publisher = Publisher(
            state, observers, self._clock.wall, longest_silence, workspace.host.mask
        )
        self._applier = Applier(workspace, options, self._publisher, self._read)
        self._publisher.publish()

    @property
    def state(self) -> State:
        return self._publisher.state

    def run(self, stop: threading.Event | None = None) -> None:
        """Run rounds until `stop` is set or Ctrl-C is pressed. Either also stops an apply."""
        self._stop = stop or self._stop
        how = "applying" if self._options.apply else "reporting only"
        every = f"every {self._options.interval:g}s"
        self._publisher.emit(EventType.STARTED, f"following {self.state.ref} {every}, {how}")
        ended = threading.Event()
        checker = threading.Thread(target=self._check_silence, args=[ended], name="watch-silence")
        checker.start()
        try:
            while not self._stop.is_set():
                spent = self.run_round().duration
                interval = self._options.interval
                # Pause even after a round that outlasted the interval, to spare the cluster.
                self._clock.sleep(max(interval - spent, interval / 10), self._stop)
        finally:
            ended.set()
            checker.join()
            self._publisher.emit(EventType.STOPPED, f"no longer following {self.state.ref}")

    def _check_silence(self, ended: threading.Event) -> None:
        """Report a silent cluster. This has its own thread, as a hanging read blocks the loop."""
        while not ended.wait(_SECONDS_BETWEEN_CHECKS):
            self._publisher.report_silence()

    def run_round(self) -> Round:
        """Run one round. If its plan becomes outdated or a commit is pushed, plan again at once."""
        before, started_at, started = self.state, self._clock.wall(), self._clock.now()
        attempts, did = 0, list[str]()
        has_failed = before.last is not None and before.last.result is RoundResult.FAILED
        while attempts < _MOST_ATTEMPTS:
            current = RoundInProgress(did=did)
            with current.stage(Stage.INTERNAL):
                self._attempt(current)
            has_failed |= current.result is RoundResult.FAILED
            if not current.has_new_tip:
                attempts += 1
            if self._stop.is_set() or not (current.is_plan_outdated or current.has_new_tip):
                break
            self._publisher.publish(reading=current.reading or self.state.reading, applying=None)
        finished = self._finish(current, started_at, self._clock.now() - started)
        self._publisher.report_silence()
        for change in state_changes(before, self.state, has_failed=has_failed):
            self._publisher.emit(change.kind, change.message, change.addresses)
        # Plans hold reference cycles, and the CLI makes automatic collections rare.
        gc.collect()
        return finished

    def _attempt(self, current: RoundInProgress) -> None:
        self._move_to_tip(current)
        overview = self._read(current)
        if overview:
            self._log_new_warnings(overview)
        # After any failure, the commit in use may not be the tip, so nothing is applied.
        if (
            overview
            and overview.plan
            and current.tip
            and self._options.apply
            and not current.failures
        ):
            self._applier.apply(current, current.tip, overview, self._stop)
        if current.is_interrupted:
            self._stop.set()

    def _move_to_tip(self, current: RoundInProgress) -> None:
        workspace = self._workspace
        with current.stage(Stage.FETCH):
            workspace.fetch(self._options.fetch_timeout)
        with current.stage(Stage.FETCH):
            tip = workspace.tip()
            current.tip = commit_info(tip)
            if tip.sha != self._publisher.commit:
                self._publisher.commit = tip.sha
                self._publisher.emit(
                    EventType.COMMIT, f"{tip.sha[:12]} by {tip.author}: {tip.subject}"
                )
            with current.stage(Stage.COMMIT, f"commit {tip.sha[:12]} is not used: "):
                workspace.move_to(tip)
            if workspace.commit and workspace.commit.sha != tip.sha:
                refusal = current.failures.pop()
                instead = f"checking against {workspace.commit.sha[:12]}, the last good commit"
                current.failures.append(replace(refusal, message=f"{refusal.message}; {instead}"))

    def _read(self, current: RoundInProgress) -> Overview | None:
        if (commit := self._workspace.commit) is None:
            return None
        options = PlanOptions(overwrite_drift=self._options.overwrite_drift)
        with current.stage(Stage.CLUSTER), self._pausing_refused_logins():
            timeout, started = self._options.applying.timeout, self._clock.now()
            overview = get_overview(self._workspace, options, timeout=timeout)
            reading = self._reader.reading_of(overview, commit_info(commit))
            between_reads = self._options.interval + self._clock.now() - started
            stale_after = max(SILENT_INTERVALS * between_reads, SHORTEST_SILENCE)
            current.reading = replace(reading, stale_after=stale_after)
            if overview.plan is None:
                prefix = f"commit {commit.sha[:12]} cannot be planned: "
                current.failures.append(
                    failure_from_diagnostics(Stage.COMMIT, overview.diagnostics, prefix)
                )
            return overview
        return None

    @contextmanager
    def _pausing_refused_logins(self) -> Iterator[None]:
        """After a refused login, wait long before reconnecting, so as not to lock the account."""
        now = self._clock.now()
        is_due = not self._login_backoff.is_waiting("login", now)
        if self._login_backoff.subject and is_due:
            self._workspace.disconnect()
        try:
            yield
        except DectlError as problem:
            if problem.diagnostics[0].code == "unauthorized" and is_due:
                self._login_backoff = self._login_backoff.after_failure(
                    "login", now, _FIRST_LOGIN_PAUSE, 24 * _HOUR
                )
            raise
        self._login_backoff = Backoff()

    def _log_new_warnings(self, overview: Overview) -> None:
        texts = set()
        for warning in filter(_is_logged, overview.diagnostics):
            at = f" ({warning.location})" if warning.location else ""
            texts.add(f"{warning.message}{at} [{warning.code}]")
        for text in sorted(texts - self._warned):
            self._publisher.emit(EventType.WARNING, text)
        self._warned = texts

    def _finish(self, current: RoundInProgress, started_at: float, duration: float) -> Round:
        state, result, failures = self.state, current.result, tuple(current.failures)
        number = sum(state.counts.values()) + 1
        last = Round(
            number,
            started_at,
            duration,
            result,
            current.tip,
            current.in_sync,
            failures,
            current.summary,
            first_few(current.did),
        )
        self._publisher.publish(
            tip=current.tip,
            failures=failures,
            rounds=(last, *state.rounds)[:ROUNDS_KEPT],
            counts={**state.counts, result: state.counts.get(result, 0) + 1},
            last_success_at=state.last_success_at if failures else last.finished_at,
            reading=current.reading or state.reading,
            applying=None,
            retry_at=self._applier.retry_at(current.tip),
        )
        return last

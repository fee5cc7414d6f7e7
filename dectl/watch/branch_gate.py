"""Checking the branch during an apply, so that a pushed revert or fix stops the release."""

import threading
from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cached_property
from typing import Self

from dectl.api import DectlError, Follower, Progress
from dectl.apply.gate import Gate
from dectl.model.address import Address
from dectl.model.results import Step
from dectl.watch.state import WatchOptions
from dectl.workspace.past import desired_at

FETCH_EVERY = 15.0
FETCH_WAIT = 5.0
"""How many seconds the apply waits for a fetch. A slower fetch continues in the background."""
_POLL_SECONDS = 0.05


class BranchGate(Gate):
    """Lets a stage start only after a fetch shows that the tip still declares what is applied."""

    def __init__(self, workspace: Follower, options: WatchOptions, stop: threading.Event) -> None:
        self._workspace, self._options, self._stop = workspace, options, stop
        self._clock, self._checked_at = workspace.host.clock, workspace.host.clock.now()
        self._fetcher, self._closing = ThreadPoolExecutor(1), threading.Event()
        self._fetch: Future[None] | None = None
        self._waiting: set[Hashable] = set()
        self._confirming: set[Hashable] = set()
        """The stages that were already waiting when the current fetch began."""
        self._confirmed: set[Hashable] = set()
        self._lock = threading.Lock()
        self._under_way: dict[Address, Step] = {}
        self._has_begun_to_restore = False
        self._has_refused = False
        """Whether the gate has refused to start a stage since the last change ended."""
        self._equivalent_tip = workspace.commit.sha if workspace.commit else None
        self.new_tip: str | None = None
        """The commit that has stopped the run, if one has."""
        self.problem: Exception | None = None
        """Why the tip could not be confirmed, if that has stopped the run."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._fetcher.shutdown()

    @property
    def has_stopped(self) -> bool:
        return bool(self.new_tip or self.problem)

    def note(self, step: Progress) -> None:
        """Track the steps under way, to know if the run is restoring. Any thread may call this."""
        with self._lock:
            if step.address and step.step:
                self._under_way[step.address] = step.step
            elif step.address and step.result:
                self._under_way.pop(step.address, None)
                self._has_refused = False
            self._has_begun_to_restore |= step.step is Step.RESTORING

    def lets_start(self, stage: Hashable) -> bool:
        if self.has_stopped:
            self._has_refused = True
            return False
        if stage not in self._confirmed:
            self._waiting.add(stage)
        return stage in self._confirmed

    def must_stop(self) -> bool:
        if not self.has_stopped:
            self._check_branch()
        return self.has_stopped and not self._must_finish_restoring()

    def _must_finish_restoring(self) -> bool:
        """Whether stopping now would leave pipelines on a failed release that no apply fixes."""
        with self._lock:
            steps = set(self._under_way.values())
        if Step.RESTORING in steps:
            return True
        if not self._has_begun_to_restore:
            return False
        if steps:
            # Pipelines under way are restored when they end, unless a usable tip replaces them.
            return not self._is_new_tip_usable
        # Between two steps, a refused stage shows that nothing is left to restore.
        return not self._has_refused

    @cached_property
    def _is_new_tip_usable(self) -> bool:
        with suppress(DectlError):
            return bool(self.new_tip and desired_at(self._workspace, self.new_tip))
        return False

    def _check_branch(self) -> None:
        """Start a fetch if a stage waits or one is due, and act on a fetch that has ended."""
        is_due = self._clock.now() - self._checked_at >= min(self._options.interval, FETCH_EVERY)
        seconds = _POLL_SECONDS if self._waiting else 0
        if self._fetch is None and (self._waiting or is_due):
            self._confirming, seconds = set(self._waiting), FETCH_WAIT
            timeout = self._options.fetch_timeout
            self._fetch = self._fetcher.submit(self._workspace.fetch, timeout, self._closing)
        if self._fetch and self._ends_within(self._fetch, seconds):
            self._take_result(self._fetch)
            self._fetch, self._checked_at = None, self._clock.now()

    def has_moved(self) -> bool:
        """Whether the tip, as last fetched, asks for something else in this environment."""
        tip = self._workspace.tip()
        if tip.sha == self._equivalent_tip or self._workspace.declares_the_same(tip):
            self._equivalent_tip = tip.sha
        else:
            self.new_tip = tip.sha
        return self.new_tip is not None

    def _ends_within(self, fetch: Future[None], seconds: float) -> bool:
        for _ in range(round(seconds / _POLL_SECONDS)):
            if self._stop.is_set() or wait([fetch], _POLL_SECONDS).done:
                break
        return fetch.done()

    def _take_result(self, fetch: Future[None]) -> None:
        """Act on a fetch that has ended. A failure stops the run only if a stage waited for it."""
        try:
            fetch.result()
            if not self.has_moved():
                self._confirmed |= self._confirming
                self._waiting -= self._confirming
        except Exception as problem:  # after any error, the tip is not confirmed
            if self._confirming:
                self.problem = problem

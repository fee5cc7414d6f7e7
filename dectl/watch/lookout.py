"""Looking at the branch during an apply, so that a revert or a correction stops the release."""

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

LOOK_EVERY = 15.0
PATIENCE = 5.0
"""How long the run stands still for a fetch. A slower fetch goes on beside the run."""
_MOMENT = 0.05


class Lookout(Gate):
    """Lets a stage start only after a fetch has shown that the tip still asks for the same."""

    def __init__(self, workspace: Follower, options: WatchOptions, stop: threading.Event) -> None:
        self._workspace, self._options, self._stop = workspace, options, stop
        self._clock, self._looked_at = workspace.host.clock, workspace.host.clock.now()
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
        """Whether a change has asked to start since the stop, and since the last one ended."""
        self._same_tip = workspace.commit.sha if workspace.commit else None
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
        """Follow the run, so as to know whether it is restoring. Any thread may call this."""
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
            self._look()
        return self.has_stopped and not self._must_finish_restoring()

    def _must_finish_restoring(self) -> bool:
        """Whether a stop would leave pipelines on a failed release, with no apply to follow."""
        with self._lock:
            steps = set(self._under_way.values())
        if Step.RESTORING in steps:
            return True
        if not self._has_begun_to_restore:
            return False
        if steps:  # these are restored once they end, unless a good tip takes them over sooner
            return not self._is_new_tip_usable
        return not self._has_refused

    @cached_property
    def _is_new_tip_usable(self) -> bool:
        with suppress(DectlError):
            return bool(self.new_tip and desired_at(self._workspace, self.new_tip))
        return False

    def _look(self) -> None:
        is_due = self._clock.now() - self._looked_at >= min(self._options.interval, LOOK_EVERY)
        patience = _MOMENT if self._waiting else 0
        if self._fetch is None and (self._waiting or is_due):
            self._confirming, patience = set(self._waiting), PATIENCE
            timeout = self._options.fetch_timeout
            self._fetch = self._fetcher.submit(self._workspace.fetch, timeout, self._closing)
        if self._fetch and self._ends_within(self._fetch, patience):
            self._judge(self._fetch)
            self._fetch, self._looked_at = None, self._clock.now()

    def has_moved(self) -> bool:
        """Whether the tip, as last fetched, asks for something else in this environment."""
        tip = self._workspace.tip()
        if tip.sha == self._same_tip or self._workspace.asks_the_same(tip):
            self._same_tip = tip.sha
        else:
            self.new_tip = tip.sha
        return self.new_tip is not None

    def _ends_within(self, fetch: Future[None], seconds: float) -> bool:
        for _ in range(round(seconds / _MOMENT)):
            if self._stop.is_set() or wait([fetch], _MOMENT).done:
                break
        return fetch.done()

    def _judge(self, fetch: Future[None]) -> None:
        """Act on a fetch that has ended. A failure stops the run only if a stage waited for it."""
        try:
            fetch.result()
            if not self.has_moved():
                self._confirmed |= self._confirming
                self._waiting -= self._confirming
        except Exception as problem:  # whatever it is, the tip is not confirmed
            if self._confirming:
                self.problem = problem

"""Looking at the branch during an apply, so that a revert or a correction stops the release."""

import threading
from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Self

from dectl.api import Follower
from dectl.apply.gate import Gate
from dectl.watch.state import WatchOptions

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

    def lets_start(self, stage: Hashable) -> bool:
        if stage not in self._confirmed:
            self._waiting.add(stage)
        return stage in self._confirmed

    def must_stop(self) -> bool:
        is_due = self._clock.now() - self._looked_at >= min(self._options.interval, LOOK_EVERY)
        patience = _MOMENT if self._waiting else 0
        if self._fetch is None and (self._waiting or is_due):
            self._confirming, patience = set(self._waiting), PATIENCE
            timeout = self._options.fetch_timeout
            self._fetch = self._fetcher.submit(self._workspace.fetch, timeout, self._closing)
        if self._fetch and self._ends_within(self._fetch, patience):
            self._judge(self._fetch)
            self._fetch, self._looked_at = None, self._clock.now()
        return self.has_stopped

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

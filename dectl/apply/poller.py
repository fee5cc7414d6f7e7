"""One clock and one poll for all the pipelines that workers are waiting on."""

import heapq
import math
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from queue import SimpleQueue

from dectl.backend.clock import Clock
from dectl.backend.protocol import Backend, BackendError, Unauthorized
from dectl.model.address import Address
from dectl.model.cluster.observed import Live, Status
from dectl.model.diagnostics import DectlError

_QUICKEST_POLL = 0.2
_SLOWEST_POLL = 5.0
_MOST_WOKEN_AT_ONCE = 20


class Stopped(DectlError):
    """The run is ending, so this object is left as it is."""


_Answer = Status | Unauthorized | Stopped | None


class Poller:
    """Workers wait in `follow` or `pause`, and are then parked. The main thread polls for them."""

    def __init__(self, backend: Backend, clock: Clock) -> None:
        self._backend, self._clock = backend, clock
        self._lock = threading.Lock()
        self._following: dict[Address, tuple[Live, float, SimpleQueue[_Answer]]] = {}
        self._pausing: list[tuple[float, Address, SimpleQueue[_Answer]]] = []
        """A heap, with the worker that is due first on top."""
        self._last_poll = self._last_wake = -math.inf
        self._stopped = False
        self.activity = threading.Event()
        """Set when a worker parks, so that the main thread looks again."""

    def follow(self, pipeline: Live, *, at_once: bool = True) -> Iterator[Status | None]:
        """Yield the pipeline's status at each poll, or None once it is gone.

        A read `at_once` can see a rollout start, so that no settling time is needed. A new
        pipeline has no old status that could mislead, so it needs no such read.
        """
        started = self._clock.now()
        yield self.status(pipeline) if at_once else pipeline.status
        while True:
            answers: SimpleQueue[_Answer] = SimpleQueue()
            with self._lock:
                if not self._following:
                    self._last_poll = self._clock.now()
                self._following[pipeline.address] = pipeline, started, answers
            yield self._park(answers)

    def pause(self, pipeline: Address, seconds: float) -> None:
        """Wait without a request. The wait may last longer if many others end with it."""
        answers: SimpleQueue[_Answer] = SimpleQueue()
        with self._lock:
            heapq.heappush(self._pausing, (self._clock.now() + seconds, pipeline, answers))
        self._park(answers)

    def status(self, pipeline: Live) -> Status | None:
        return _or_raise(self._read([pipeline]).get(pipeline.address))

    @property
    def parked(self) -> int:
        return len(self._following) + len(self._pausing)

    def due_in(self) -> float:
        """Return the seconds until `poll` has something to do."""
        with self._lock:
            due = min(self._statuses_due(), self._wake_due())
        return min(due - self._clock.now(), _SLOWEST_POLL)

    def poll(self) -> None:
        """Wake the workers whose pause is over, and read the statuses if that is due."""
        now = self._clock.now()
        with self._lock:
            if self._wake_due() <= now:
                for _ in range(_MOST_WOKEN_AT_ONCE):
                    if self._pausing and self._pausing[0][0] <= now:
                        heapq.heappop(self._pausing)[2].put(None)
                has_backlog = self._pausing and self._pausing[0][0] <= now
                self._last_wake = now if has_backlog else -math.inf
            following = list(self._following.values()) if self._statuses_due() <= now else []
        if not following:
            return
        statuses = self._read([pipeline for pipeline, _, _ in following])
        with self._lock:
            self._last_poll = now
            for pipeline, _, answers in following:
                del self._following[pipeline.address]
                answers.put(statuses.get(pipeline.address))

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for *_, answers in (*self._following.values(), *self._pausing):
                answers.put(_stopped())

    def _park(self, answers: SimpleQueue[_Answer]) -> Status | None:
        self.activity.set()
        return _or_raise(_stopped() if self._stopped else answers.get())

    def _statuses_due(self) -> float:
        """Poll quickly at first, and more slowly the longer the newest wait has lasted."""
        if not self._following:
            return math.inf
        newest = max(started for _, started, _ in self._following.values())
        pause = (self._last_poll - newest) / 30
        return self._last_poll + min(max(pause, _QUICKEST_POLL), _SLOWEST_POLL)

    def _wake_due(self) -> float:
        if not self._pausing:
            return math.inf
        return max(self._pausing[0][0], self._last_wake + _QUICKEST_POLL)

    def _read(self, pipelines: list[Live]) -> Mapping[Address, Status | Unauthorized]:
        """Read statuses. An outage gives an unknown status; a login that fails twice, an error."""
        answer: Status | Unauthorized
        try:
            with suppress(Unauthorized):
                return self._backend.statuses(pipelines)
            return self._backend.statuses(pipelines)
        except Unauthorized as refusal:
            answer = refusal
        except BackendError as failure:
            answer = Status("", f"status unknown: {failure}")
        return {pipeline.address: answer for pipeline in pipelines}


def _stopped() -> Stopped:
    return Stopped.of("stopped", "not waited for; the cluster carries on with it")


def _or_raise(answer: _Answer) -> Status | None:
    if isinstance(answer, DectlError):
        raise type(answer)(answer.diagnostics)
    return answer

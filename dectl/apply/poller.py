"""One poll for all the pipelines that workers are waiting on."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress

from dectl.backend.clock import Clock
from dectl.backend.protocol import Backend, BackendError, Unauthorized
from dectl.model.address import Address
from dectl.model.cluster.observed import Live, Status
from dectl.model.diagnostics import DectlError

_QUICKEST_POLL = 0.2
_SLOWEST_POLL = 5.0


class Stopped(DectlError):
    """The run is ending, so this object is left as it is."""


class Poller:
    """Reads the statuses of all awaited pipelines together.

    A worker calls `follow`, and is parked (blocked) until the main thread next calls `poll`.
    """

    def __init__(self, backend: Backend, clock: Clock) -> None:
        self._backend = backend
        self._clock = clock
        self._changed = threading.Condition()
        self._parked: dict[Address, tuple[Live, float]] = {}
        self._answers: dict[Address, Status | Unauthorized | None] = {}
        self._stopped = False
        self.activity = threading.Event()
        """Set when a worker parks, so that the main thread looks again."""

    def follow(self, pipeline: Live, *, at_once: bool = True) -> Iterator[Status | None]:
        """Yield the pipeline's status at each poll, or None once it is gone.

        With `at_once`, the first status is read immediately. That can catch the start of a rollout,
        so a later Ready is trusted without waiting. A new pipeline has no old Ready, and does not
        need this.
        """
        started = self._clock.now()
        status = self._read([pipeline]).get(pipeline.address) if at_once else pipeline.status
        while True:
            if isinstance(status, Unauthorized):
                raise Unauthorized(status.diagnostics)
            yield status
            with self._changed:
                self._parked[pipeline.address] = pipeline, started
                self.activity.set()
                self._changed.wait_for(lambda: self._stopped or pipeline.address in self._answers)
                if self._stopped:
                    raise Stopped.of("stopped", "not waited for; the cluster carries on with it")
                status = self._answers.pop(pipeline.address)

    @property
    def parked(self) -> int:
        return len(self._parked)

    def interval(self) -> float:
        """Poll quickly at first, and more slowly the longer the newest wait has lasted."""
        with self._changed:
            newest = max(
                (started for _, started in self._parked.values()), default=self._clock.now()
            )
        return min(max((self._clock.now() - newest) / 20, _QUICKEST_POLL), _SLOWEST_POLL)

    def poll(self) -> None:
        with self._changed:
            pipelines = [pipeline for pipeline, _ in self._parked.values()]
        statuses = self._read(pipelines)
        with self._changed:
            for pipeline in pipelines:
                del self._parked[pipeline.address]
                self._answers[pipeline.address] = statuses.get(pipeline.address)
            self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def _read(self, pipelines: list[Live]) -> Mapping[Address, Status | Unauthorized]:
        """Read the pipelines' statuses. An outage gives an unknown status, so the wait goes on.

        A refused login is retried once, and then returned for the workers to raise.
        """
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

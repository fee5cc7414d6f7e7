"""Judging a rollout from statuses that may be stale, transient or false."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from dectl.model.cluster.observed import State, Status
from dectl.model.diagnostics import DectlError
from dectl.model.record import Cause

SETTLE_SECONDS = 10
"""How long a `Ready` that never changed may still describe the previous revision."""
ERROR_GRACE_SECONDS = 120
"""How long an old or transient `Error` is given to go away."""
REDEPLOY_PAUSE_SECONDS = 5

_FAILED_STATES = (State.ERROR, "Failed")
_TRANSIENT_REASONS = (
    "address not set",
    "failed to resolve spec.delivery.deadlettersink",
    "failed to resolve subscriber",
    "probestatus",
    "status: notready",
)
_STILL_ROLLING = "deployed"


class RolloutFailed(DectlError):
    """The cluster took the deploy, and then reported an error, or failing events."""

    cause: Cause | None = None
    """Why the release is to be held. None if it is not to blame, as when traces cannot be read."""

    @classmethod
    def by(cls, cause: Cause | None, code: str, message: str) -> Self:
        failure = cls.of(code, message)
        failure.cause = cause
        return failure


class TimedOut(RolloutFailed):
    """The cluster did not finish in the time allowed."""


class Phase(Enum):
    WAIT = auto()
    SETTLING = auto()
    """`Ready`, but too soon to tell for which revision."""
    READY = auto()
    FAILED = auto()
    DEPLOY_AGAIN = auto()


@dataclass
class Rollout:
    """One deploy that is being watched.

    The cluster shows the old status for a while. So a status is trusted only once it has changed,
    or enough time has passed.
    """

    started: float
    deployed_at: float
    before: Status
    state_changed: bool = False
    """Whether the state has changed since the deploy, so that it describes the new revision."""
    grace: float = ERROR_GRACE_SECONDS
    """How long an `Error` from before the deploy is given to go away."""

    def deployed_again(self, before: Status, now: float) -> None:
        self.before, self.deployed_at, self.state_changed = before, now, False

    def judge(self, status: Status, now: float) -> Phase:
        """Return the phase of the rollout, given the latest status."""
        if not status.state:
            return Phase.WAIT
        # If an earlier rollout was still under way, it may have caused the change of state.
        self.state_changed |= status.state != self.before.state and not _is_under_way(self.before)
        waited = now - self.deployed_at
        settled = self.state_changed or waited >= SETTLE_SECONDS
        if status.state == State.READY:
            return Phase.READY if settled else Phase.SETTLING
        if status.state not in _FAILED_STATES or _is_under_way(status):
            return Phase.WAIT
        if _is_transient(status):
            if now - self.started >= ERROR_GRACE_SECONDS:
                return Phase.FAILED
            paused = settled and waited >= REDEPLOY_PAUSE_SECONDS
            return Phase.DEPLOY_AGAIN if paused else Phase.WAIT
        is_old = not self.state_changed and status == self.before and waited < self.grace
        return Phase.FAILED if settled and not is_old else Phase.WAIT


def _is_transient(status: Status) -> bool:
    return any(text in status.reason.lower() for text in _TRANSIENT_REASONS)


def _is_under_way(status: Status) -> bool:
    if status.state in _FAILED_STATES:
        return _STILL_ROLLING in status.reason.lower() and not _is_transient(status)
    return status.state == State.IN_PROGRESS

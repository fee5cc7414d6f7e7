"""A pipeline's health, judged by its status. `engine/health.py` refines it from traces."""

from dataclasses import dataclass
from enum import StrEnum

from dectl.model.cluster.observed import Live, State


class Condition(StrEnum):
    READY = "ready"
    ROLLING = "rolling"
    NOT_RUNNING = "not-running"
    ERROR = "error"
    STUCK = "stuck"
    FAILING = "failing"
    UNKNOWN = "unknown"
    ABSENT = "absent"
    NOT_OWNED = "not-owned"


_CONDITIONS: dict[str, Condition] = {
    State.READY: Condition.READY,
    State.IN_PROGRESS: Condition.ROLLING,
    State.DRAFT: Condition.NOT_RUNNING,
    State.DELETING: Condition.NOT_RUNNING,
}


@dataclass(frozen=True)
class Health:
    condition: Condition
    detail: str
    is_behind: bool = False
    """Whether the latest saved revision is not the deployed one."""
    is_unverified: bool = False
    """Whether a release began on it, and has not passed verification."""
    is_checked: bool = False
    """Whether its traces were read."""
    has_failed_events: bool = False
    """Whether some of its newest events failed, with no `max_failed` that allows for them."""

    @property
    def ok(self) -> bool:
        """Whether a health check passes. A rollout under way, or a draft, is no fault."""
        return self.condition in (Condition.READY, Condition.ROLLING, Condition.NOT_RUNNING)

    @property
    def is_well(self) -> bool:
        """Whether it runs its latest revision, and nothing casts doubt on that revision."""
        return self.condition is Condition.READY and not (self.is_behind or self.is_unverified)


def health_of(pipeline: Live, *, verifying: bool = True) -> Health:
    """Judge a pipeline by its status. Without `verifying`, it need not have been verified."""
    condition = _CONDITIONS.get(pipeline.status.state, Condition.ERROR)
    detail = str(pipeline.status) or "the cluster gives no status"
    return Health(
        condition,
        "" if condition is Condition.READY else detail,
        is_behind=pipeline.deployed is None or pipeline.deployed_revision != pipeline.revision,
        is_unverified=verifying and pipeline.unverified_since is not None,
    )

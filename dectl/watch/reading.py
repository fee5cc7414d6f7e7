"""One reading of the cluster, as masked values that any thread may read and any outlet may show.

A `Plan` and an `Overview` hold secrets, so the state keeps these values and not those.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dectl.commands.drift.findings import Problem
from dectl.commands.drift.remedies import Remedy
from dectl.model.address import Address
from dectl.model.cluster.health import Health
from dectl.model.command import Command
from dectl.model.results import FieldChange
from dectl.plan.change import Action, Block
from dectl.plan.holds import ActiveHold
from dectl.report.flow import FlowGraph


@dataclass(frozen=True)
class CommitInfo:
    sha: str
    subject: str
    author: str
    authored_at: float


@dataclass(frozen=True)
class ObjectState:
    """A declared or owned object, as `status --check` describes it."""

    address: Address
    is_declared: bool = True
    exists: bool = True
    status: str = ""
    """The cluster's own word for its state."""
    commit: str | None = None
    deployed_revision: int | None = None
    images: Mapping[str, str] = field(default_factory=dict)
    is_held: bool = False
    is_protected: bool = False
    has_pending_change: bool = False
    health: Health | None = None
    next_commands: tuple[Command, ...] = ()
    """What helps, if it is unhealthy."""
    flow: FlowGraph | None = None


@dataclass(frozen=True)
class FieldValues:
    """One field's value in Git and on the cluster. None is "absent"."""

    path: str
    wanted: Any
    live: Any


@dataclass(frozen=True)
class Finding:
    """A finding of `drift`, with its remedy."""

    address: Address
    problem: Problem
    detail: str = ""
    edits: tuple[FieldValues, ...] = ()
    """The fields that are known to have been edited on the cluster."""
    differences: tuple[FieldValues, ...] = ()
    """The fields that differ, where either side may have changed."""
    remedy: Remedy = field(default_factory=Remedy)


@dataclass(frozen=True)
class PlannedChange:
    """A change of the plan, without the content that it would write."""

    address: Address
    action: Action
    reason: str
    fields: tuple[FieldChange, ...] = ()
    block: Block | None = None
    skipped_for: Address | None = None
    """The blocked change that holds this one up."""

    @property
    def can_run(self) -> bool:
        return not (self.block or self.skipped_for)


@dataclass(frozen=True)
class Reading:
    """The cluster, compared with one commit."""

    read_at: float
    commit: CommitInfo
    """The last good commit, if the tip is not one."""
    objects: tuple[ObjectState, ...] = ()
    findings: tuple[Finding, ...] = ()
    changes: tuple[PlannedChange, ...] = ()
    plan_summary: str | None = None
    """None if no plan could be made."""
    holds: tuple[ActiveHold, ...] = ()
    published: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """`Overview.json()`, which /status.json passes on whole. Nothing else looks into it."""

    @property
    def drift(self) -> list[Finding]:
        """The findings that are not about health."""
        return [each for each in self.findings if not each.problem.is_of_health]

    @property
    def unhealthy(self) -> list[tuple[ObjectState, Health]]:
        """The pipelines that fail `status --check`, each with its health."""
        return [(each, each.health) for each in self.objects if each.health and not each.health.ok]

    @property
    def matches_commit(self) -> bool:
        return self.plan_summary is not None and not (self.changes or self.drift)

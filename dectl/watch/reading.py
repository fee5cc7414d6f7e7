"""One reading of the cluster, as masked values that any thread may read and any outlet may show.

A `Plan` and an `Overview` hold secrets, so the state keeps these values and not those.
"""

import math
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
from dectl.plan.compare.written import Reach
from dectl.plan.holds import ActiveHold
from dectl.report.flow import FlowGraph
from dectl.report.holds import holds_json

_LONGEST_GAP_IN_AN_APPLY = 45
"""Three times the longest pause between two reads of a pipeline that is verified."""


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
    is_touched: bool = False
    """Whether an apply has reported on it since the cluster was read."""

    def json(self) -> dict[str, Any]:
        """The keys of its row in /status.json that an apply changes."""
        row: dict[str, Any] = {
            "exists": self.exists,
            "status": self.status or None,
            "deployed_revision": self.deployed_revision,
            "commit": self.commit,
            "images": dict(self.images),
        }
        if not self.has_pending_change:
            row |= {"pending": None, "reason": None}
        if self.health:
            row["health"] = {"condition": self.health.condition, "detail": self.health.detail}
        return row | (self.flow.json() if self.flow else {})


@dataclass(frozen=True)
class FieldValues:
    """One field's value in Git and on the cluster. None is "absent"."""

    path: str
    wanted: Any
    live: Any
    """For a pipeline, the value that is saved."""
    deployed: Any = None
    reach: Reach | None = None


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
    reach: Reach | None = None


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
    wave: int | None = None
    new_images: tuple[str, ...] = ()
    to_be_built: tuple[str, ...] = ()
    """The images that it waits for, which `dectl build` makes."""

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
    hold_commits: Mapping[str, CommitInfo] = field(default_factory=dict)
    """The commits that brought what is held, by the sha that a hold names."""
    take_back: tuple[Command, ...] = ()
    """The edits after which Git asks for nothing that is held."""
    patience: float = math.inf
    """For how many seconds the cluster may be silent before all of this is stale."""
    stepped_at: float | None = None
    """When an apply last had an answer of the cluster, if one has run since the reading."""
    published: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """`Overview.json()`, for the keys of /status.json. Only `json` looks into it."""

    @property
    def fresh_until(self) -> float:
        if self.stepped_at is None:
            return self.read_at + self.patience
        return self.stepped_at + max(self.patience, _LONGEST_GAP_IN_AN_APPLY)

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

    def commit_of(self, hold: ActiveHold) -> CommitInfo | None:
        return self.hold_commits.get(hold.commit.sha) if hold.commit else None

    def json(self) -> dict[str, Any]:
        """What was published at the reading, with all that an apply has changed since."""
        objects = {str(each.address): each for each in self.objects}
        found = {str(each.address) for each in self.findings}
        rows = []
        for row in self.published.get("objects", ()):
            if known := objects.get(row["address"]):
                rows.append(row | known.json() if known.is_touched else row)
        findings = self.published.get("findings", ())
        return {
            "plan": self.published.get("plan"),
            "findings": [each for each in findings if each["address"] in found],
            "objects": rows,
            "problems": [
                {
                    "address": str(pipeline.address),
                    "condition": health.condition,
                    "detail": health.detail,
                    "next": list(map(str, pipeline.next_commands)),
                }
                for pipeline, health in self.unhealthy
            ],
            "holds": holds_json(self.holds),
        }

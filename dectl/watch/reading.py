"""One reading of the cluster, as masked values that are safe to show and to share between threads.

The state keeps these values because a `Plan` and an `Overview` hold secrets.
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
"""Seconds: three times the longest pause between two reads while a pipeline is verified."""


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
    """The commands to suggest, if the object is unhealthy."""
    flow: FlowGraph | None = None
    has_progress: bool = False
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
    """The blocked change that this one waits for."""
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
    """The commits that caused the holds, by the sha that a hold names."""
    take_back: tuple[Command, ...] = ()
    """The commands that edit the files so that they no longer ask for anything that is held."""
    command_options: tuple[str, ...] = ()
    """Replaces `State.command_options`, as this commit may use a `--var` as a credential."""
    stale_after: float = math.inf
    """How many seconds the cluster may be silent before the reading is stale."""
    last_step_at: float | None = None
    """When the cluster last answered an apply, if one has run since the reading."""
    overview_json: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The result of `Overview.json()`, from which `json` builds /status.json."""

    @property
    def fresh_until(self) -> float:
        if self.last_step_at is None:
            return self.read_at + self.stale_after
        return self.last_step_at + max(self.stale_after, _LONGEST_GAP_IN_AN_APPLY)

    @property
    def drift(self) -> list[Finding]:
        """The findings that are not about health."""
        return [finding for finding in self.findings if not finding.problem.is_of_health]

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
        """The reading's part of /status.json, with all that an apply has changed since."""
        objects = {str(each.address): each for each in self.objects}
        still_found = {str(finding.address) for finding in self.findings}
        rows = []
        for row in self.overview_json.get("objects", ()):
            if known := objects.get(row["address"]):
                rows.append(row | known.json() if known.has_progress else row)
        findings = self.overview_json.get("findings", ())
        return {
            "plan": self.overview_json.get("plan"),
            "findings": [finding for finding in findings if finding["address"] in still_found],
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

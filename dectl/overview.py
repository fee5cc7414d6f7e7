"""The plan, the drift and the health that one reading of the cluster gives. Never writes."""

from dataclasses import dataclass, field, replace
from typing import Any

from dectl.apply.values import ApplyOptions
from dectl.commands.drift.drift import drift_of
from dectl.commands.drift.findings import Drift, Problem
from dectl.commands.drift.view import DriftView
from dectl.commands.status.view import health_view
from dectl.engine.gathering import gather
from dectl.engine.planning import applicable_plan, compare, with_settings
from dectl.engine.status import ObjectStatus, status_of
from dectl.model.address import Kind
from dectl.model.canonical import canonical
from dectl.model.diagnostics import DectlError, Diagnostic
from dectl.plan.change import PlanOptions
from dectl.plan.plan import Plan
from dectl.plan.planner import build_plan
from dectl.report.flow import FlowGraph, flow_graph
from dectl.report.holds import holds_json
from dectl.report.plan import PlanView
from dectl.workspace.code_changes import code_changed_level, with_changed_code
from dectl.workspace.typed_options import shared_options
from dectl.workspace.workspace import Workspace


@dataclass(frozen=True)
class Overview:
    plan: Plan | None
    """None where `make_plan` would raise; `diagnostics` then say why."""
    diagnostics: tuple[Diagnostic, ...]
    drift: Drift
    objects: tuple[ObjectStatus, ...]
    command_options: tuple[str, ...] = field(repr=False)
    """The flags, such as `-e prod`, that suggested commands need for this environment."""

    def json(self) -> dict[str, Any]:
        """`plan`, `findings`, `objects`, `problems` and `holds`, masked as commands print them."""
        health = health_view(self.objects, self.command_options).json()
        rows = zip(health["objects"], map(self.flow_of, self.objects), strict=True)
        return {
            "plan": self.plan and PlanView(self.plan).json(),
            "findings": DriftView(self.drift, self.command_options).json()["findings"],
            "objects": [row | flow.json() if flow else row for row, flow in rows],
            "problems": health["problems"],
            "holds": holds_json(self.drift.plan.holds),
        }

    def flow_of(self, status: ObjectStatus) -> FlowGraph | None:
        """Return a pipeline's flow as it runs; failing that, as it is saved or declared."""
        if status.address.kind is not Kind.PIPELINE:
            return None
        declared = self.drift.plan.desired.objects.get(status.address)
        wanted = canonical(Kind.PIPELINE, declared.document) if declared else {}
        spec = (status.live.deployed or status.live.spec) if status.live else wanted
        return flow_graph(spec, status.images, wanted)


def get_overview(
    workspace: Workspace,
    options: PlanOptions | None = None,
    *,
    timeout: float = ApplyOptions.timeout,
) -> Overview:
    """Do `make_plan`, `check_drift` and `get_status(check=True)` with one read of the cluster."""
    workspace.refresh()
    loaded, options = workspace.load_to_apply(), with_settings(workspace, options)
    if code_changed_level(workspace) == "error":  # a mere warning is not worth reading history for
        loaded = with_changed_code(workspace, loaded)
    draft = compare(workspace, loaded.desired, PlanOptions())
    plain = build_plan(draft)
    if options != plain.options:
        draft = gather(workspace, plain.facts.declarations, plain.observed, options)
    drift = _without_pending_creates(workspace, drift_of(workspace, plain, timeout))
    objects = status_of(workspace, plain, check=True, timeout=timeout)
    flags = shared_options(workspace, folder=False)
    try:
        plan = applicable_plan(workspace, loaded, draft)
    except DectlError as refusal:
        return Overview(None, refusal.diagnostics, drift, objects, flags)
    return Overview(plan, plan.diagnostics, drift, objects, flags)


def _without_pending_creates(workspace: Workspace, drift: Drift) -> Drift:
    """Drop "deleted" findings while another run applies: it may be about to create the objects."""
    others = tuple(finding for finding in drift.findings if finding.problem is not Problem.DELETED)
    if len(others) == len(drift.findings):
        return drift
    lease = workspace.backend.read_lease(workspace.environment.owner)
    return replace(drift, findings=others) if lease and lease.is_held else drift

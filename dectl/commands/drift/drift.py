"""What changed on the cluster since dectl wrote it. Never writes."""

from collections.abc import Iterable
from dataclasses import replace

from dectl.apply.values import ApplyOptions
from dectl.commands.drift.findings import Drift, DriftFinding, DriftSurvey, Problem, used_by_owned
from dectl.engine.gathering import with_neighbours
from dectl.engine.health import check_rollouts
from dectl.engine.planning import survey
from dectl.model.cluster.health import Condition
from dectl.plan.change import Allowable
from dectl.plan.guards.events import retire_twin
from dectl.plan.plan import Plan
from dectl.plan.twins import Twins, may_have_twins_elsewhere
from dectl.workspace.past import cached_commit_reader
from dectl.workspace.workspace import Workspace


def check_drift(workspace: Workspace, *, timeout: float = ApplyOptions.timeout) -> Drift:
    """Find what was edited, deleted or broke on the cluster; a rollout may take `timeout`."""
    workspace.refresh()
    return drift_of(workspace, survey(workspace, workspace.load().desired), timeout)


def drift_of(workspace: Workspace, plan: Plan, timeout: float) -> Drift:
    # Read the objects that only a live pipeline names, or they would look deleted.
    live = dict(plan.observed.objects)
    if unread := used_by_owned(plan) - live.keys() - plan.facts.declarations.mentioned:
        live |= workspace.backend.observe(lambda address, _: address in unread).objects
    pipelines = plan.observed.pipelines_of(plan.desired.owner).values()
    rollouts = check_rollouts(workspace.backend, plan.desired, pipelines, timeout)
    stuck = {
        a: health.detail for a, health in rollouts.items() if health.condition is Condition.STUCK
    }
    drift = DriftSurvey(plan, live, cached_commit_reader(workspace), stuck).drift()
    return replace(drift, findings=(*drift.findings, *_twins(workspace, plan)))


def _twins(workspace: Workspace, plan: Plan) -> Iterable[DriftFinding]:
    """Find each pipeline that is not declared, and that runs beside a declared twin."""
    if Allowable.TWIN in workspace.environment.allow:
        return ()
    facts = plan.facts
    running = [a for a in facts.declarations.uses if a in facts.owned and facts.owned[a].deployed]
    if may_have_twins_elsewhere(facts, running):
        facts = with_neighbours(workspace.backend, facts)
    twins = Twins(facts, going={change.address for change in plan.changes if change.deletes})
    findings = {}
    for address in running:
        if (twin := twins.of(address)) and twin.address not in findings:
            detail = f"it is not declared, and handles the same events as {address}"
            advice = retire_twin(address, twin, facts)
            findings[twin.address] = DriftFinding(twin.address, Problem.TWIN, detail, advice=advice)
    return findings.values()

"""What changed on the cluster since dectl wrote it. Never writes."""

from dectl.apply.values import ApplyOptions
from dectl.commands.drift.findings import Drift, DriftSurvey, used_by_owned
from dectl.engine.health import check_rollouts
from dectl.engine.planning import survey
from dectl.model.cluster.health import Condition
from dectl.plan.plan import Plan
from dectl.workspace.past import cached_commit_reader
from dectl.workspace.workspace import Workspace


def check_drift(workspace: Workspace, *, timeout: float = ApplyOptions.timeout) -> Drift:
    """Find what was edited, deleted or broke on the cluster; a rollout may take `timeout`."""
    workspace.refresh()
    return drift_of(workspace, survey(workspace, workspace.load().desired), timeout)


def drift_of(workspace: Workspace, plan: Plan, timeout: float) -> Drift:
    # What only a live pipeline names has not been looked for, so it is not known to be absent.
    live = dict(plan.observed.objects)
    if unread := used_by_owned(plan) - live.keys() - plan.facts.declarations.mentioned:
        live |= workspace.backend.observe(lambda address, _: address in unread).objects
    pipelines = plan.observed.pipelines_of(plan.desired.owner).values()
    rollouts = check_rollouts(workspace.backend, plan.desired, pipelines, timeout)
    stuck = {a: each.detail for a, each in rollouts.items() if each.condition is Condition.STUCK}
    return DriftSurvey(plan, live, cached_commit_reader(workspace), stuck).drift()

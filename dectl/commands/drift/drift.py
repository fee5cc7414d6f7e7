"""What changed on the cluster since dectl wrote it. Never writes."""

from dataclasses import replace

from dectl.commands.drift.findings import Drift, DriftSurvey, used_by_owned
from dectl.commands.reconcile.plan import survey
from dectl.model.masking import MASK
from dectl.plan.change import PlanOptions
from dectl.plan.planner import Planner
from dectl.workspace.past import past_of
from dectl.workspace.workspace import Workspace


def check_drift(workspace: Workspace) -> Drift:
    """Find what was edited, deleted or broke on the cluster."""
    workspace.refresh()
    plan = survey(workspace, workspace.load().desired, PlanOptions())
    # What only a live pipeline names has not been looked for, so it is not known to be absent.
    unseen = used_by_owned(plan) - plan.observed.objects.keys()
    if unseen and (unread := unseen - Planner(plan.desired).mentioned):
        more = workspace.backend.observe(lambda address, _: address in unread).objects
        observed = replace(plan.observed, objects={**plan.observed.objects, **more})
        plan = replace(plan, observed=observed)
    return DriftSurvey(plan, past_of(workspace)).drift()


def shared_options(workspace: Workspace, found: Drift) -> tuple[str, ...]:
    """Return the options that aim another command at the same project and environment."""
    options = ["-e", workspace.environment.name]
    if workspace.directory != workspace.host.cwd.resolve():
        options += ["-C", str(workspace.directory)]
    hidden = workspace.credential_variables(found.plan.desired) if workspace.variables else ()
    for name, value in workspace.variables.items():
        options += ["--var", f"{name}={MASK if name in hidden else value}"]
    return tuple(options)

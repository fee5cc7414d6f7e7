"""Planning the removal of all that an environment owns."""

from dataclasses import replace

from dectl.commands.reconcile.plan import plan_loaded
from dectl.plan.change import Plan, PlanOptions
from dectl.plan.reasons import Reason, Why
from dectl.project import Loaded
from dectl.workspace.workspace import Workspace


def plan_destroy(workspace: Workspace, options: PlanOptions | None = None) -> Plan:
    """Stamps say what is owned, so this works even while the object files have errors."""
    desired = workspace.project.load(workspace.environment).desired
    nothing = replace(desired, objects={}, skipped_file_with=lambda name: None)
    options = replace(options or PlanOptions(), prune=True, allow_mass_delete=True)
    plan = plan_loaded(workspace, Loaded(nothing, ()), options)
    why = Why(Reason.DESTROY, "owned by this environment")
    return replace(plan, changes=tuple(replace(change, why=why) for change in plan.changes))

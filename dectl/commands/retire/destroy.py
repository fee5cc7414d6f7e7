"""Planning the removal of what an environment owns."""

from dataclasses import replace

from dectl.engine.planning import plan_loaded
from dectl.model.diagnostics import warning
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
    changes = tuple(replace(c, why=why) if c.deletes else c for c in plan.changes)
    returning = (
        warning(
            "still-declared",
            f"{change.address} is still declared, so the next apply creates it again",
            desired.objects[change.address].location,
        )
        for change in changes
        if options.targets and change.address in desired.objects and not change.block
    )
    return replace(plan, changes=changes, diagnostics=(*plan.diagnostics, *returning))

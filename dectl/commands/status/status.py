"""What runs, and from which commit. Never writes."""

from dectl.commands.reconcile.plan import survey
from dectl.commands.status.objects import ObjectStatus, statuses
from dectl.plan.change import PlanOptions
from dectl.workspace.workspace import Workspace


def get_status(workspace: Workspace) -> tuple[ObjectStatus, ...]:
    """Describe every declared or owned object."""
    workspace.refresh()
    return statuses(survey(workspace, workspace.load().desired, PlanOptions()))

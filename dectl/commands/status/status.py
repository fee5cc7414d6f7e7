"""What runs, and from which commit. Never writes."""

from dectl.commands.reconcile.plan import survey
from dectl.commands.status.objects import ObjectStatus, statuses
from dectl.plan.change import PlanOptions
from dectl.workspace.workspace import Workspace


def status(workspace: Workspace) -> tuple[ObjectStatus, ...]:
    desired = workspace.load().desired
    return statuses(survey(workspace, desired, PlanOptions()))

"""What runs, and from which commit. Never writes."""

from dectl.commands.plan import survey
from dectl.commands.workspace import Workspace
from dectl.plan.change import PlanOptions
from dectl.plan.status import ObjectStatus, statuses


def status(workspace: Workspace) -> tuple[ObjectStatus, ...]:
    desired = workspace.load().desired
    return statuses(survey(workspace, desired, PlanOptions()))

"""The whole public Python API. Programs take these names from `dectl` itself."""

from dectl.apply.values import Applied, ApplyOptions
from dectl.backend.protocol import Backend
from dectl.commands.drift.drift import check_drift
from dectl.commands.review.validate import validate
from dectl.commands.rollback.rollback import plan_rollback
from dectl.engine.applying import apply_plan
from dectl.engine.planning import make_plan
from dectl.engine.status import get_status
from dectl.model.diagnostics import DectlError, Diagnostic
from dectl.model.results import Progress
from dectl.overview import Overview, get_overview
from dectl.plan.change import Change, PlanOptions
from dectl.plan.plan import Plan
from dectl.workspace.follower import Follower
from dectl.workspace.workspace import Workspace

__all__ = [
    "Applied",
    "ApplyOptions",
    "Backend",
    "Change",
    "DectlError",
    "Diagnostic",
    "Follower",
    "Overview",
    "Plan",
    "PlanOptions",
    "Progress",
    "Workspace",
    "apply_plan",
    "check_drift",
    "get_overview",
    "get_status",
    "make_plan",
    "plan_rollback",
    "validate",
]

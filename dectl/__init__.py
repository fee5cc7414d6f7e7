"""A GitOps reconciler for VAST DataEngine.

The names listed here are the whole public Python API. Each is imported on first use, so that a
command pays only for what it runs.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "ApplyOptions": "dectl.apply.options",
    "DectlError": "dectl.model.diagnostics",
    "PlanOptions": "dectl.plan.change",
    "Workspace": "dectl.workspace.workspace",
    "apply_plan": "dectl.commands.reconcile.apply",
    "make_plan": "dectl.commands.reconcile.plan",
    "plan_rollback": "dectl.commands.rollback.rollback",
    "validate": "dectl.commands.review.validate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dectl' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

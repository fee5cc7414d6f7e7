"""One use case a module. Each returns a value and prints nothing."""

from dectl.apply.options import ApplyOptions
from dectl.plan.change import Plan, PlanOptions

__all__ = ["ApplyOptions", "Plan", "PlanOptions"]

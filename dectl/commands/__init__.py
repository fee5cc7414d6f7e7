"""One folder a feature, with its logic, its result and its view. None of them prints."""

from dectl.apply.options import ApplyOptions
from dectl.plan.change import Plan, PlanOptions

__all__ = ["ApplyOptions", "Plan", "PlanOptions"]

"""A plan together with what became of it."""

from dataclasses import dataclass

from dectl.model.diagnostics import Diagnostic
from dectl.model.progress import Outcome, Result
from dectl.plan.change import Plan


@dataclass(frozen=True)
class Applied:
    plan: Plan
    outcomes: tuple[Outcome, ...]
    interrupted: bool = False
    diagnostics: tuple[Diagnostic, ...] = ()

    @property
    def succeeded(self) -> bool:
        return not self.interrupted and all(each.result is Result.DONE for each in self.outcomes)

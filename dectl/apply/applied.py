"""A plan together with what became of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dectl.model.address import Address
from dectl.model.diagnostics import Diagnostic
from dectl.model.progress import Outcome, Result
from dectl.model.telemetry import LogRecord
from dectl.plan.change import Plan


@dataclass(frozen=True)
class Applied:
    plan: Plan
    outcomes: tuple[Outcome, ...]
    interrupted: bool = False
    diagnostics: tuple[Diagnostic, ...] = ()
    error_logs: Mapping[Address, Sequence[LogRecord]] = field(default_factory=dict)

    @property
    def succeeded(self) -> bool:
        return not self.interrupted and all(each.result is Result.DONE for each in self.outcomes)

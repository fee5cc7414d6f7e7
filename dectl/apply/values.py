"""What an apply is given besides its plan, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dectl.model.address import Address
from dectl.model.cluster.telemetry import LogRecord
from dectl.model.command import Command
from dectl.model.diagnostics import Diagnostic
from dectl.model.results import Outcome, Result

if TYPE_CHECKING:
    from dectl.plan.holds import ActiveHold
    from dectl.plan.plan import Plan


@dataclass(frozen=True)
class Running:
    """Pipelines that are in one state, with the same images deployed."""

    state: str
    images: tuple[str, ...]
    pipelines: tuple[Address, ...]


@dataclass(frozen=True)
class Applied:
    plan: "Plan"
    outcomes: tuple[Outcome, ...]
    """One for each change, and then one for each pipeline of an earlier run that was restored."""
    interrupted: bool = False
    diagnostics: tuple[Diagnostic, ...] = ()
    error_logs: Mapping[Address, Sequence[LogRecord]] = field(default_factory=dict)
    running: tuple[Running, ...] = ()
    """What runs after a release to several pipelines has failed, unhealthy pipelines first."""
    holds: tuple["ActiveHold", ...] = ()
    """What is held after this run: by its own failures or rollback, or from earlier runs."""
    has_freed_an_image: bool = False
    next_commands: tuple[Command, ...] = ()
    list_dead_letters: Command | None = None
    """Lists the events that a failed release may have lost."""

    @property
    def succeeded(self) -> bool:
        return not self.interrupted and all(
            outcome.result is Result.DONE for outcome in self.outcomes
        )


@dataclass(frozen=True, kw_only=True)
class ApplyOptions:
    """How an apply runs, as opposed to what it changes."""

    timeout: float = 600
    """Seconds allowed for each rollout."""
    parallelism: int = 10
    rollback_on_failure: bool = False
    lock_timeout: float = 600
    """Seconds to wait for another apply's lease."""

"""Carrying out a redrive's plan under the environment's lease."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from dectl.backend.broker import Broker
from dectl.commands.dead_letters.redrive.events import Event
from dectl.commands.dead_letters.redrive.plan import RedrivePlan
from dectl.commands.dead_letters.redrive.planning import Planner
from dectl.commands.dead_letters.redrive.sending import Sender
from dectl.engine.applying import stale_plan
from dectl.engine.leasing import leased
from dectl.model.diagnostics import DectlError, Diagnostic
from dectl.model.forms.pipeline import place
from dectl.model.results import Progress
from dectl.workspace.workspace import Workspace


@dataclass(frozen=True)
class Redriven:
    plan: RedrivePlan
    sent: int = 0
    unseen: Sequence[Event] = ()
    """Those of the sent events that no trace showed as handled."""
    handled_earlier: int = 0
    marked: int = 0
    """Events. `unsendable` counts the letters that were marked although they cannot be sent."""
    unsendable: int = 0
    errors: Sequence[Diagnostic] = ()
    interrupted: bool = False

    @property
    def handled(self) -> int:
        return self.sent - len(self.unseen)

    @property
    def succeeded(self) -> bool:
        selection = self.plan.selection
        is_done = self.marked == len(selection.events) and not self.unseen
        is_done = is_done and self.unsendable == sum(selection.obstacles.values())
        return is_done and not (self.errors or self.interrupted)


def redrive(
    workspace: Workspace,
    broker: Broker,
    approved: RedrivePlan,
    on_progress: Callable[[Progress], None],
) -> Redriven:
    """Plan again under the lease, and send what still waits of the approved events."""
    where, options, host = place(approved.pipeline.spec), approved.options, workspace.host
    patience = options.lock_timeout
    with leased(workspace, where, patience, on_progress, lambda kept: host.warn([kept])) as lease:
        planner = Planner(workspace, broker, lease.keep_alive if lease else lambda: None)
        plan = planner.plan(approved.address.name, options, approved.selection.ends)
        host.warn(plan.diagnostics)
        if plan.blocks:
            return Redriven(plan)
        if changes := [*plan.changes_since(approved)]:
            raise stale_plan(changes)
        if not plan.has_work:
            return Redriven(plan)

        sender = Sender(plan, planner, broker, host, lease, on_progress)
        try:
            sender.run()
        except KeyboardInterrupt:
            return replace(_counted(plan, sender), interrupted=True)
        except DectlError as failure:
            if not (sender.has_begun or sender.marks.events):
                raise
            return replace(_counted(plan, sender), errors=failure.diagnostics)
        return _counted(plan, sender)


def _counted(plan: RedrivePlan, sender: Sender) -> Redriven:
    return Redriven(
        plan,
        sent=sender.sent,
        unseen=[flight.event for flight in sender.follower.flights],
        handled_earlier=sender.handled_earlier,
        marked=sender.marks.events,
        unsendable=sender.marks.unsendable,
    )

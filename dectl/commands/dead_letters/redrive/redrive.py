"""Carrying out a redrive's plan under the environment's lease."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from dectl.backend.broker import Broker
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
    handled: int = 0
    """Those of the sent events whose traces showed it."""
    handled_earlier: int = 0
    marked: int = 0
    """Events. `unsendable` counts the letters that were marked although they cannot be sent."""
    unsendable: int = 0
    errors: Sequence[Diagnostic] = ()
    interrupted: bool = False

    @property
    def succeeded(self) -> bool:
        selection = self.plan.selection
        is_done = self.marked == len(selection.events) and self.handled == self.sent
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
    with leased(
        workspace, where, options.lock_timeout, on_progress, lambda w: host.warn([w])
    ) as lease:

        def keep_going(step: Progress) -> None:
            if lease:
                lease.keep_alive()
            on_progress(step)

        planner = Planner(workspace, broker, keep_going)
        plan = planner.plan(approved.address.name, options, approved.selection.ends)
        host.warn(plan.diagnostics)
        if plan.blocks or not plan.has_work:
            return Redriven(plan)
        named = {reach.name for reach in approved.reach}
        if added := [reach.name for reach in plan.reach if reach.name not in named]:
            raise stale_plan([f"the events would now reach {name} too" for name in added])

        sender = Sender(plan, planner, broker, host.clock, lease, on_progress)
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
        handled=sender.follower.handled,
        handled_earlier=sender.handled_earlier,
        marked=sender.marks.events,
        unsendable=sender.marks.unsendable,
    )

"""Carrying out a redrive's plan under the environment's lease."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from dectl.backend.broker import Broker
from dectl.commands.dead_letters.redrive.events import FailedEvent
from dectl.commands.dead_letters.redrive.plan import RedrivePlan
from dectl.commands.dead_letters.redrive.planning import RedrivePlanner
from dectl.commands.dead_letters.redrive.sending import Sender
from dectl.engine.applying import stale_plan
from dectl.engine.leasing import leased
from dectl.model.diagnostics import DectlError, Diagnostic
from dectl.model.forms.pipeline import place
from dectl.model.results import Progress
from dectl.workspace.workspace import Workspace


@dataclass(frozen=True)
class RedriveResult:
    plan: RedrivePlan
    sent: int = 0
    unseen: Sequence[FailedEvent] = ()
    """Those of the sent events that no trace showed as handled."""
    handled_earlier: int = 0
    marked: int = 0
    """How many events were marked as dealt with."""
    unsendable: int = 0
    """How many letters were marked although they cannot be sent."""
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
) -> RedriveResult:
    """Plan again under the lease, and send what still waits of the approved events."""
    where, options, host = place(approved.pipeline.spec), approved.options, workspace.host
    timeout = options.lock_timeout
    with leased(workspace, where, timeout, on_progress, lambda kept: host.warn([kept])) as lease:
        planner = RedrivePlanner(workspace, broker, lease.keep_alive if lease else lambda: None)
        plan = planner.plan(approved.address.name, options, approved.selection.ends)
        host.warn(plan.diagnostics)
        if plan.blocks:
            return RedriveResult(plan)
        if changes := [*plan.changes_since(approved)]:
            raise stale_plan(changes)
        if not plan.has_work:
            return RedriveResult(plan)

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


def _counted(plan: RedrivePlan, sender: Sender) -> RedriveResult:
    return RedriveResult(
        plan,
        sent=sender.sent,
        unseen=[sent.event for sent in sender.tracker.unhandled],
        handled_earlier=sender.handled_earlier,
        marked=sender.marks.events,
        unsendable=sender.marks.unsendable,
    )

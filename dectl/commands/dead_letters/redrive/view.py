"""A redrive's plan and its result, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dectl.commands.dead_letters.redrive.plan import RedrivePlan
from dectl.commands.dead_letters.redrive.redrive import RedriveResult
from dectl.report.lines import Line, Style, counted
from dectl.report.plan import block_lines


@dataclass(frozen=True)
class RedrivePlanView:
    plan: RedrivePlan

    def text(self) -> Iterator[Line]:
        plan, selection = self.plan, self.plan.selection
        if not (plan.has_work or selection.obstacles):
            return
        blocks = plan.blocks
        if blocks:
            yield Line(f"! {plan.address}: {self._headline} (blocked)", Style.RED)
        elif plan.options.discard:
            yield Line(f"- {plan.address}: {self._headline}", Style.RED)
        else:
            yield Line(f"> {plan.address}: {self._headline}", Style.GREEN)
        for deployment, events in self._by_deployment.items():
            yield Line(f"    {events} failed in {deployment}.", Style.DIM)
        if plan.handled:
            yield Line(f"    {len(plan.handled)} got through since, and will only be marked.")
        for reach in plan.reach:
            outlook = "it failed on them too"
            if reach.may_have_handled:
                outlook = f"it may have handled {reach.may_have_handled} already"
            yield Line(f"    {reach.events} will also reach {reach.name}: {outlook}.", Style.YELLOW)
        outlook = "will be discarded" if plan.has_work else "will go on waiting"
        for obstacle, letters in selection.obstacles.items():
            what = counted(letters, "letter")
            yield Line(f"    {what} cannot be sent, and {outlook}: {obstacle}.", Style.YELLOW)
        if plan.options.discard and selection.split:
            later = len(selection.split)
            yield Line(f"    {later} failed again later, and will go on waiting for that reason.")
        if selection.events_left:
            yield Line(f"    {selection.events_left} more will go on waiting.", Style.DIM)
        for block in blocks:
            yield from block_lines(block)

    def json(self) -> dict[str, Any]:
        plan = self.plan
        return {
            "pipeline": plan.address.name,
            "action": "discard" if plan.options.discard else "send",
            "events": len(plan.selection.events),
            "events_left": plan.selection.events_left,
            "deployments": self._by_deployment,
            "cannot_be_sent": dict(plan.selection.obstacles),
            "also_reaches": [
                {
                    "pipeline": reach.receiver and reach.receiver.pipeline,
                    "deployment": reach.receiver and reach.receiver.deployment,
                    "events": reach.events,
                    "may_have_handled": reach.may_have_handled,
                }
                for reach in plan.reach
            ],
            "blocks": [
                {"blocked_by": block.guard, "why": block.why, "way_out": block.way_out}
                for block in plan.blocks
            ],
        }

    @property
    def _headline(self) -> str:
        plan = self.plan
        if plan.options.discard:
            return f"discard {counted(len(plan.selection.events), 'event')}, and send nothing"
        if not plan.to_send:
            return "send nothing"
        pace = f", at most {plan.options.rate:g} a second" if plan.to_send > 1 else ""
        return f"send {counted(plan.to_send, 'event')} again{pace}"

    @property
    def _by_deployment(self) -> dict[str, int]:
        names = (name for event in self.plan.selection.events for name in event.failed_at)
        return dict(Counter(names).most_common())


@dataclass(frozen=True)
class RedriveResultView:
    result: RedriveResult

    def text(self) -> Iterator[Line]:
        result, plan = self.result, self.result.plan
        if not plan.has_work:
            yield self._nothing_done
            return
        yield Line(" ".join(self._counts()), Style.GREEN if result.succeeded else Style.RED)
        if result.sent > 1 and result.unseen:
            yield Line("These were sent, and not seen as handled. One that fails will wait again:")
            yield from (Line(f"    {event}") for event in result.unseen)
        if result.unsendable:
            listing = plan.command("dead-letters", plan.address.name, "--all", "--events")
            what = counted(result.unsendable, "letter")
            yield Line(f"Discarded {what} that could not be sent: `{listing}`", Style.YELLOW)
        if result.interrupted:
            rest = plan.remainder(result.marked)
            yield Line(f"Interrupted. To go on, run `{rest}`." if rest else "Interrupted.")
        if result.sent:
            yield from self._advice_for_neighbours()

    def json(self) -> dict[str, Any]:
        result = self.result
        return {
            "plan": RedrivePlanView(result.plan).json(),
            "succeeded": result.succeeded,
            "sent": result.sent,
            "handled": result.handled,
            "not_seen": [
                {"id": event.id, "object": event.object or None} for event in result.unseen
            ],
            "handled_earlier": result.handled_earlier,
            "marked": result.marked,
            "waiting": self._waiting,
        }

    def _counts(self) -> Iterator[str]:
        result = self.result
        if result.plan.options.discard:
            yield f"Discarded {counted(result.marked, 'event')}."
        elif result.sent:
            yield f"Sent {counted(result.sent, 'event')}; {result.handled} handled."
        else:
            yield "Nothing was sent."
        if earlier := result.handled_earlier:
            yield f"Marked {counted(earlier, 'event')} that had been handled already."
        if result.sent and not result.marked:
            yield "Nothing was marked."
        if self._waiting:
            yield f"{self._waiting} still waiting."

    def _advice_for_neighbours(self) -> Iterator[Line]:
        plan = self.result.plan
        failed_too = {
            reach.receiver.pipeline
            for reach in plan.reach
            if reach.receiver and reach.may_have_handled < reach.events
        }
        for name in sorted(failed_too - {plan.address.name}):
            step = f"Run `{plan.command('redrive', name)}`"
            if name not in plan.owned:
                step = "Ask its owner to redrive it"
            yield Line(
                f"pipeline/{name} got these events too, and its letters still wait. "
                f"{step}: what it has handled by then is only marked."
            )

    @property
    def _waiting(self) -> int:
        """Of the events that waited at the start."""
        selection = self.result.plan.selection
        waiting = len(selection.events) + selection.events_left - self.result.marked
        is_discarded = self.result.plan.options.discard and self.result.marked
        return waiting + (len(selection.split) if is_discarded else 0)

    @property
    def _nothing_done(self) -> Line:
        plan = self.result.plan
        if plan.selection.obstacles:
            discard = plan.again(discard=True)
            return Line(f"Nothing can be sent. To discard what waits, run `{discard}`.", Style.RED)
        if self._waiting:
            return Line(f"Another run has dealt with these. {self._waiting} still waiting.")
        return Line(f"No failed event of {plan.address} is waiting.")

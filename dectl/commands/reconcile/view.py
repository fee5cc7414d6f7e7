"""The end of an apply: what was done, and what was not."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from dectl.apply.values import Applied
from dectl.model.address import Address, Kind, listed
from dectl.model.command import ROLL_BACK, Command, in_one_line
from dectl.model.results import Outcome, Result
from dectl.report.lines import Line, Style
from dectl.report.logs import log_lines
from dectl.report.markdown import Page, Section
from dectl.report.plan import PlanView

_MOST_ROWS = 10
_FOLDED = (Result.SKIPPED, Result.ROLLED_BACK, Result.NOT_STARTED)


@dataclass(frozen=True)
class AppliedView:
    applied: Applied
    git_commands: Sequence[Command] = ()
    """After a rollback, the commands that make the branch agree."""

    def text(self) -> Iterator[Line]:
        outcomes = self.applied.outcomes
        if not outcomes:
            return
        yield Line()
        shown = [e for e in outcomes if e.result is not Result.DONE or self.applied.interrupted]
        for addresses, each in _folded(shown):
            style = Style.PLAIN if each.result is Result.DONE else Style.RED
            yield Line(f"{listed(addresses)}: {each.result}: {each.message}", style)
            if logged := list(self._logged(each.address)):
                yield from (Line("  Its last error logs, from any revision:"), *logged)
        if running := self._running():
            yield from map(Line, ("", "What runs where:", *(f"  {row}" for row in running), ""))
        yield Line(self.summary(), Style.GREEN if self.applied.succeeded else Style.RED)
        if self.git_commands:
            yield Line()
            yield Line("What was moved is held until Git agrees. Run this, review it and commit:")
            yield Line(f"  {in_one_line(self.git_commands)}", Style.BOLD)
        elif commands := self.applied.next_commands:
            is_rollback = commands[0].label == ROLL_BACK
            yield Line("To go back, run:" if is_rollback else "Once the cause is mended, run:")
            yield Line(f"  {in_one_line(commands)}", Style.BOLD)
            if is_rollback:
                yield Line("Then mend Git, or the next apply tries this release on the others.")

    def json(self) -> dict[str, Any]:
        results = [
            {
                "address": str(each.address),
                "result": each.result,
                "message": each.message,
                "code": each.code,
                "skipped_for": each.skipped_for and str(each.skipped_for),
                "verified": each.verified,
                "error_logs": [
                    asdict(log) for log in self.applied.error_logs.get(each.address, ())
                ],
            }
            for each in self.applied.outcomes
        ]
        running = [
            {"state": e.state, "images": e.images, "pipelines": list(map(str, e.pipelines))}
            for e in self.applied.running
        ]
        next_step = in_one_line(self.git_commands or self.applied.next_commands) or None
        ending = {
            "results": results,
            "running": running,
            "summary": self.summary(),
            "next_step": next_step,
        }
        return PlanView(self.applied.plan).json() | ending

    def page(self) -> Page:
        planned = PlanView(self.applied.plan).page()
        undone = [each for each in self.applied.outcomes if each.result is not Result.DONE]
        undone.sort(key=lambda each: not each.is_failure)
        names = [f"{each.address}: {each.result}" for each in undone]
        reasons = [f"{each.address}: {each.result}: {each.message}" for each in undone]
        logged = [line.text for each in undone for line in self._logged(each.address)]
        sections = (
            Section(f"Not done ({len(undone)})", reasons, brief=names),
            Section("Last error logs", logged),
            Section("What runs where", self._running()),
            Section("Next", in_one_line(self.applied.next_commands).splitlines()),
            Section(
                "Held until Git agrees: run and commit", in_one_line(self.git_commands).splitlines()
            ),
            *planned.sections,
        )
        return replace(planned, totals=self.summary(), sections=sections)

    def _running(self) -> list[str]:
        shown, rest = self.applied.running[:_MOST_ROWS], self.applied.running[_MOST_ROWS:]
        width = max((len(each.state) for each in shown), default=0)
        rows = [
            f"{each.state:{width}}  {', '.join(each.images) or '-'}  {listed(each.pipelines)}"
            for each in shown
        ]
        more = sum(len(each.pipelines) for each in rest)
        return [*rows, f"and {more} more, which `dectl status` lists"] if more else rows

    def _logged(self, address: Address) -> Iterator[Line]:
        for record in self.applied.error_logs.get(address, ()):
            yield from log_lines(record, indent="    ")

    def summary(self) -> str:
        results = Counter(each.result for each in self.applied.outcomes)
        counts = ", ".join(f"{results[each]} {each}" for each in Result if results[each])
        if self.applied.interrupted:
            return f"Interrupted: {counts}. Run it again to finish."
        plan = self.applied.plan
        job = (
            "Rollback" if plan.options.rollback else "Apply" if plan.desired.objects else "Removal"
        )
        if not self.applied.succeeded:
            return f"{job} incomplete: {counts}."
        return f"{job} complete: {counts or 'nothing to do'}."


def _folded(outcomes: Iterable[Outcome]) -> Iterable[tuple[list[Address], Outcome]]:
    """Pipelines that were stopped or sent back for one reason share a line."""
    rows: dict[object, tuple[list[Address], Outcome]] = {}
    for each in outcomes:
        folds = each.address.kind is Kind.PIPELINE and each.result in _FOLDED
        key = (each.result, each.message) if folds else each.address
        rows.setdefault(key, ([], each))[0].append(each.address)
    return rows.values()

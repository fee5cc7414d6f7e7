"""The end of an apply: what was done, and what was not."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from dectl.apply.applied import Applied
from dectl.model.address import Address
from dectl.model.progress import Result
from dectl.report.lines import Line, Style
from dectl.report.logs import log_lines
from dectl.report.markdown import Page, Section
from dectl.report.plan import PlanView


@dataclass(frozen=True)
class AppliedView:
    applied: Applied
    next_step: str | None = None
    """After a rollback, the Git command that makes the branch agree."""

    def text(self) -> Iterator[Line]:
        outcomes = self.applied.outcomes
        if not outcomes:
            return
        yield Line()
        for each in outcomes:
            if each.result is not Result.DONE or self.applied.interrupted:
                style = Style.PLAIN if each.result is Result.DONE else Style.RED
                yield Line(f"{each.address}: {each.result}: {each.message}", style)
                if logged := list(self._logged(each.address)):
                    yield from (Line("  Its last error logs, from any revision:"), *logged)
        yield Line(self.summary(), Style.GREEN if self.applied.succeeded else Style.RED)
        if self.next_step:
            yield Line()
            yield Line("What was moved is held until Git agrees. Run this, review it and commit:")
            yield Line(f"  {self.next_step}", Style.BOLD)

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
        ending = {"results": results, "summary": self.summary(), "next_step": self.next_step}
        return PlanView(self.applied.plan).json() | ending

    def page(self) -> Page:
        planned = PlanView(self.applied.plan).page()
        undone = [each for each in self.applied.outcomes if each.result is not Result.DONE]
        undone.sort(key=lambda each: each.result not in (Result.FAILED, Result.TIMED_OUT))
        names = [f"{each.address}: {each.result}" for each in undone]
        reasons = [f"{each.address}: {each.result}: {each.message}" for each in undone]
        logged = [line.text for each in undone for line in self._logged(each.address)]
        sections = (
            Section(f"Not done ({len(undone)})", reasons, brief=names),
            Section("Last error logs", logged),
            Section("Held until Git agrees: run and commit", (self.next_step or "").splitlines()),
            *planned.sections,
        )
        return replace(planned, totals=self.summary(), sections=sections)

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

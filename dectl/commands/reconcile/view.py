"""The end of an apply: what was done, and what was not."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from dectl.apply.values import Applied
from dectl.engine.aftermath import RELEASE_THE_REST
from dectl.engine.taking_back import APPLY_GOOD_TAG, Advice, next_step
from dectl.model.address import Address, Kind, listed
from dectl.model.command import APPLY_AGAIN, ROLL_BACK, in_one_line
from dectl.model.results import Outcome, Result
from dectl.report.holds import hold_lines, hold_texts, holds_json
from dectl.report.lines import Line, Style
from dectl.report.logs import log_lines
from dectl.report.markdown import Page, Section
from dectl.report.plan import PlanView

_MOST_ROWS = 10
_FOLDED = (Result.SKIPPED, Result.ROLLED_BACK, Result.NOT_STARTED)
_INTRODUCTIONS = {
    ROLL_BACK: "To go back, run:",
    APPLY_AGAIN: "Once the cause is fixed, run:",
    RELEASE_THE_REST: "The held image has passed. To release it to the others, apply again:",
}


@dataclass(frozen=True)
class AppliedView:
    applied: Applied
    advice: Advice = field(default_factory=Advice)

    def text(self) -> Iterator[Line]:
        outcomes = self.applied.outcomes
        if not outcomes:
            return
        yield Line()
        shown = [
            outcome
            for outcome in outcomes
            if outcome.result is not Result.DONE or self.applied.interrupted
        ]
        for addresses, outcome in _folded(shown):
            style = Style.PLAIN if outcome.result is Result.DONE else Style.RED
            yield Line(f"{listed(addresses)}: {outcome.result}: {outcome.message}", style)
            if logged := list(self._logged(outcome.address)):
                yield from (Line("  Its last error logs, from any revision:"), *logged)
        if running := self._running():
            yield from map(Line, ("", "What runs where:", *(f"  {row}" for row in running), ""))
        yield Line(self.summary(), Style.GREEN if self.applied.succeeded else Style.RED)
        holds, steps = hold_lines(self.applied.holds), list(self._steps())
        if holds or steps:
            yield from (Line(), *holds)
        for sentence, typed in steps:
            yield Line(sentence)
            yield from (Line(f"  {text}", Style.BOLD) for text in typed.splitlines())

    def _steps(self) -> Iterator[tuple[str, str]]:
        """Yield each piece of advice: a sentence, and what to type."""
        commands, edits = self.applied.next_commands, self._advice.edits
        if commands and not (edits and commands[0].label == APPLY_AGAIN):
            yield _INTRODUCTIONS[commands[0].label], in_one_line(commands)
        if edits:
            sentence = "To take the release back for everyone, run this"
            if self.applied.plan.options.rollback:
                sentence = f"What was rolled back is held until Git agrees. {sentence}"
            is_typed = all(edit.label == APPLY_GOOD_TAG for edit in edits)
            yield sentence + (":" if is_typed else ", review it and commit:"), in_one_line(edits)
        for pin in self._advice.pins:
            yield (
                f"Or keep only {pin.address} behind, as others run the newer image well: "
                f"its deployment {pin.deployment} in {pin.file} needs `{pin.line}`. This adds it:",
                str(pin.command),
            )
        for left in self._advice.images_left:
            stays = f"No image changed: {', '.join(left.images)} stays on {listed(left.pipelines)}."
            yield (f"{stays} To leave it, run:", str(left.command)) if left.command else (stays, "")
        if listing := self.applied.list_dead_letters:
            yield "To list the events that failed meanwhile, run:", str(listing)

    @property
    def _advice(self) -> Advice:
        """The advice to show. A rollback's is left out if nothing was rolled back."""
        has_changed = any(outcome.result is Result.DONE for outcome in self.applied.outcomes)
        return self.advice if has_changed or not self.applied.plan.options.rollback else Advice()

    def json(self) -> dict[str, Any]:
        results = [
            {
                "address": str(outcome.address),
                "result": outcome.result,
                "message": outcome.message,
                "code": outcome.code,
                "skipped_for": outcome.skipped_for and str(outcome.skipped_for),
                "verified": outcome.verified,
                "error_logs": [
                    asdict(log) for log in self.applied.error_logs.get(outcome.address, ())
                ],
            }
            for outcome in self.applied.outcomes
        ]
        running = [
            {"state": row.state, "images": row.images, "pipelines": list(map(str, row.pipelines))}
            for row in self.applied.running
        ]
        pins = [
            pin._asdict() | {"address": str(pin.address), "command": str(pin.command)}
            for pin in self._advice.pins
        ]
        images_left = [
            {
                "pipelines": list(map(str, left.pipelines)),
                "images": left.images,
                "command": left.command and str(left.command),
            }
            for left in self._advice.images_left
        ]
        ending = {
            "results": results,
            "running": running,
            "holds": holds_json(self.applied.holds),
            "summary": self.summary(),
            "next_step": in_one_line(next_step(self.applied, self._advice)) or None,
            "take_back": in_one_line(self._advice.edits) or None,
            "list_dead_letters": str(self.applied.list_dead_letters or "") or None,
            "pins": pins,
            "images_left": images_left,
        }
        return PlanView(self.applied.plan).json() | ending

    def page(self) -> Page:
        planned = PlanView(self.applied.plan).page()
        undone = [outcome for outcome in self.applied.outcomes if outcome.result is not Result.DONE]
        undone.sort(key=lambda outcome: not outcome.is_failure)
        names = [f"{outcome.address}: {outcome.result}" for outcome in undone]
        reasons = [f"{outcome.address}: {outcome.result}: {outcome.message}" for outcome in undone]
        logged = [line.text for outcome in undone for line in self._logged(outcome.address)]
        sections = (
            Section(f"Not done ({len(undone)})", reasons, brief=names),
            Section("Last error logs", logged),
            Section("What runs where", self._running()),
            Section("Held", hold_texts(self.applied.holds)),
            Section("Next", [line for step in self._steps() for line in step if line]),
            *planned.sections,
        )
        return replace(planned, totals=self.summary(), sections=sections)

    def _running(self) -> list[str]:
        shown, rest = self.applied.running[:_MOST_ROWS], self.applied.running[_MOST_ROWS:]
        width = max((len(row.state) for row in shown), default=0)
        rows = [
            f"{row.state:{width}}  {', '.join(row.images) or '-'}  {listed(row.pipelines)}"
            for row in shown
        ]
        more = sum(len(row.pipelines) for row in rest)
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
        job = "Apply" if plan.desired.objects else "Removal"
        if plan.options.rollback:
            job = "Rollback"
        if not self.applied.succeeded:
            return f"{job} incomplete: {counts}."
        return f"{job} complete: {counts or 'nothing to do'}."


def _folded(outcomes: Iterable[Outcome]) -> Iterable[tuple[list[Address], Outcome]]:
    """Group outcomes by line. Pipelines stopped or rolled back for one reason share a line."""
    rows: dict[object, tuple[list[Address], Outcome]] = {}
    for outcome in outcomes:
        folds = outcome.address.kind is Kind.PIPELINE and outcome.result in _FOLDED
        key = (outcome.result, outcome.message) if folds else outcome.address
        rows.setdefault(key, ([], outcome))[0].append(outcome.address)
    return rows.values()

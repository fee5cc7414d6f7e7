"""The verdict on each test case, and for one that failed, the path its events took."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dectl.model.cases import Verdict
from dectl.report.lines import Line, Style, counted

_LINES_AT_EACH_END = 60


class VerdictsView(NamedTuple):
    verdicts: Sequence[Verdict]
    verbose: bool = False

    @property
    def failed(self) -> int:
        return sum(bool(verdict.failures) for verdict in self.verdicts)

    def text(self) -> Iterator[Line]:
        for verdict in self.verdicts:
            word, style = ("FAIL", Style.RED) if verdict.failures else ("ok  ", Style.GREEN)
            yield Line(f"{word}  {verdict.case.pipeline}: {verdict.case.name}", style)
            if verdict.failures or self.verbose:
                yield from (Line(f"      {line}") for line in explained(verdict, self.verbose))
                yield Line()
        total = len(self.verdicts)
        summary = f"{counted(total, 'case')}: {total - self.failed} passed, {self.failed} failed."
        yield Line(summary, Style.BOLD)

    def json(self) -> dict[str, Any]:
        return {
            "passed": len(self.verdicts) - self.failed,
            "failed": self.failed,
            "cases": [_case_json(verdict) for verdict in self.verdicts],
        }


def explained(verdict: Verdict, in_full: bool = False) -> list[str]:
    journal = list(verdict.journal) or ["  No trigger of this pipeline saw anything."]
    if not in_full and (left_out := len(journal) - 2 * _LINES_AT_EACH_END) > 1:
        journal[_LINES_AT_EACH_END:-_LINES_AT_EACH_END] = [f"  ... {left_out} lines; -v shows them"]
    return [*map(str, verdict.failures), "What happened:", *journal]


def _case_json(verdict: Verdict) -> dict[str, Any]:
    case = verdict.case
    return {
        "name": case.name,
        "pipeline": case.pipeline,
        "file": case.location.file,
        "line": case.location.line,
        "passed": not verdict.failures,
        "failures": [
            {"message": each.message, "file": each.location.file, "line": each.location.line}
            for each in verdict.failures
        ],
        "journal": verdict.journal,
    }

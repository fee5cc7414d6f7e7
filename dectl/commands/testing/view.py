"""The verdict on each test case, and for one that failed, the path its events took."""

from collections.abc import Sequence
from typing import Any

from dectl.model.cases import Failure, Verdict
from dectl.report.lines import Line, PlainView, Style, View, counted
from dectl.report.tracebacks import folded

_LINES_AT_EACH_END = 60
_LINES_OF_A_CYCLE = 15


def verdicts_view(verdicts: Sequence[Verdict], verbose: bool) -> View:
    lines = []
    for verdict in verdicts:
        word, style = ("FAIL", Style.RED) if verdict.failures else ("ok  ", Style.GREEN)
        lines.append(Line(f"{word}  {verdict.case.pipeline}: {verdict.case.name}", style))
        if verdict.failures or verbose:
            lines += [*(Line(f"      {line}") for line in explained(verdict, verbose)), Line()]
    failed = sum(bool(verdict.failures) for verdict in verdicts)
    passed = len(verdicts) - failed
    summary = f"{counted(len(verdicts), 'case')}: {passed} passed, {failed} failed."
    data = {"passed": passed, "failed": failed, "cases": list(map(_case_json, verdicts))}
    return PlainView([*lines, Line(summary, Style.BOLD)], data)


def explained(verdict: Verdict, in_full: bool = False) -> list[str]:
    journal = list(verdict.journal if in_full else folded(verdict.journal))
    journal = journal or ["  No trigger of this pipeline saw anything."]
    endless = any(failure.endless for failure in verdict.failures)
    head, tail = (_LINES_OF_A_CYCLE, 0) if endless else (_LINES_AT_EACH_END, _LINES_AT_EACH_END)
    if not in_full and (left_out := len(journal) - head - tail) > 1:
        journal[head : head + left_out] = [f"  ... {left_out} lines; -v shows them"]
    unmet = [
        line
        for failure in verdict.failures
        for line in (str(failure), *(f"  {detail}" for detail in failure.details))
    ]
    return [*unmet, "What happened:", *journal]


def _case_json(verdict: Verdict) -> dict[str, Any]:
    case = verdict.case
    return {
        "name": case.name,
        "pipeline": case.pipeline,
        "pipelines": case.pipelines,
        "file": case.location.file,
        "line": case.location.line,
        "passed": not verdict.failures,
        "failures": list(map(_failure_json, verdict.failures)),
        "journal": verdict.journal,
    }


def _failure_json(failure: Failure) -> dict[str, Any]:
    place = {"file": failure.location.file, "line": failure.location.line}
    return {"message": failure.message, **place, "details": failure.details}

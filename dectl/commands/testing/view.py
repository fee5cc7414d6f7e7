"""The result of each test case, as text, JSON or JUnit XML."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any
from xml.etree import ElementTree

from dectl.model.files.cases import CaseResult, Failure
from dectl.report.lines import Line, PlainView, Style, View, counted, printable
from dectl.report.logs import folded

_LINES_AT_EACH_END = 60
_LINES_OF_A_CYCLE = 15
_ERRORS_SHOWN = 3


def case_results_view(results: Sequence[CaseResult], verbose: bool) -> View:
    lines = []
    for result in results:
        word, style = ("FAIL", Style.RED) if result.failures else ("ok  ", Style.GREEN)
        lines.append(Line(f"{word}  {result.case.pipeline}: {result.case.name}", style))
        lines += (Line(f"      {line}", Style.YELLOW) for line in _errors_note(result))
        if result.failures or verbose:
            lines += [*(Line(f"      {line}") for line in _explained(result, verbose)), Line()]
    failed = sum(bool(result.failures) for result in results)
    passed = len(results) - failed
    summary = f"{counted(len(results), 'case')}: {passed} passed, {failed} failed."
    data = {"passed": passed, "failed": failed, "cases": list(map(_case_json, results))}
    return PlainView([*lines, Line(summary, Style.BOLD)], data)


def _errors_note(result: CaseResult) -> list[str]:
    """The errors that a passing case logged. A failing case shows them with its other logs."""
    errors = result.logged_errors
    if result.failures or not errors:
        return []
    distinct = list(dict.fromkeys(errors))
    more = len(distinct) - _ERRORS_SHOWN
    return [
        f"It passed, but logged {counted(len(errors), 'error')}. "
        f"If that is right, add `errors: {len(errors)}` under expect.",
        *(f"  {line}" for line in distinct[:_ERRORS_SHOWN]),
        *([f"  ... and {more} more; -v shows them"] if more > 0 else []),
    ]


def _explained(result: CaseResult, in_full: bool = False) -> list[str]:
    journal = list(result.journal if in_full else folded(result.journal))
    journal = journal or ["  No trigger of this pipeline saw anything."]
    endless = any(failure.endless for failure in result.failures)
    head, tail = (_LINES_OF_A_CYCLE, 0) if endless else (_LINES_AT_EACH_END, _LINES_AT_EACH_END)
    if not in_full and (left_out := len(journal) - head - tail) > 1:
        journal[head : head + left_out] = [f"  ... {left_out} lines; -v shows them"]
    unmet = [
        line
        for failure in result.failures
        for line in (str(failure), *(f"  {detail}" for detail in failure.details))
    ]
    return [*unmet, "What happened:", *journal]


def _case_json(result: CaseResult) -> dict[str, Any]:
    case = result.case
    return {
        "name": case.name,
        "pipeline": case.pipeline,
        "pipelines": case.pipelines,
        "file": case.location.file,
        "line": case.location.line,
        "passed": not result.failures,
        "failures": list(map(_failure_json, result.failures)),
        "logged_errors": result.logged_errors,
        "journal": result.journal,
    }


def _failure_json(failure: Failure) -> dict[str, Any]:
    place = {"file": failure.location.file, "line": failure.location.line}
    return {"message": failure.message, **place, "details": failure.details}


def junit_xml(results: Sequence[CaseResult], began: float = 0) -> bytes:
    """Valid by the schema of Jenkins's xUnit plug-in. `began` is in seconds since the epoch."""
    root = ElementTree.Element("testsuites", _totals(results), name="dectl test")
    by_file = groupby(results, lambda result: _legal(result.case.location.file))
    for number, (file, group) in enumerate(by_file):
        members = list(group)
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            _totals(members),
            id=str(number),
            name=file,
            file=file,
            package=_legal(members[0].case.pipeline),
            skipped="0",
            hostname="localhost",
            timestamp=f"{datetime.fromtimestamp(began, UTC):%Y-%m-%dT%H:%M:%S}",
        )
        suite.extend([_test_case(result) for result in members])
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _totals(results: Sequence[CaseResult]) -> dict[str, str]:
    return {
        "tests": str(len(results)),
        "failures": str(sum(bool(result.failures) for result in results)),
        "errors": "0",
        "time": f"{sum(result.seconds for result in results):.3f}",
    }


def _test_case(result: CaseResult) -> ElementTree.Element:
    case = result.case
    element = ElementTree.Element(
        "testcase",
        name=_legal(case.name),
        classname=_legal(case.pipeline),
        time=f"{result.seconds:.3f}",
    )
    if result.failures:
        message = _legal(result.failures[0].message)
        failure = ElementTree.SubElement(element, "failure", message=message, type="expectation")
        failure.text = "\n".join(map(_legal, _explained(result)))
    elif note := _errors_note(result):
        ElementTree.SubElement(element, "system-err").text = "\n".join(map(_legal, note))
    return element


def _legal(text: str) -> str:
    """Escape the characters that XML cannot hold."""
    return printable(text).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")

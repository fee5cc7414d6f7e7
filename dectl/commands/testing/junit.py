"""Verdicts as JUnit XML: a suite for each case file."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby
from xml.etree import ElementTree

from dectl.commands.testing.view import explained
from dectl.model.cases import Verdict
from dectl.report.lines import printable


def junit_xml(verdicts: Sequence[Verdict], began: float = 0) -> bytes:
    """Valid by the schema of Jenkins's xUnit plug-in. `began` is in seconds since the epoch."""
    root = ElementTree.Element("testsuites", _totals(verdicts), name="dectl test")
    by_file = groupby(verdicts, lambda verdict: _legal(verdict.case.location.file))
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
        suite.extend([_test_case(verdict) for verdict in members])
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _totals(verdicts: Sequence[Verdict]) -> dict[str, str]:
    return {
        "tests": str(len(verdicts)),
        "failures": str(sum(bool(verdict.failures) for verdict in verdicts)),
        "errors": "0",
        "time": f"{sum(verdict.seconds for verdict in verdicts):.3f}",
    }


def _test_case(verdict: Verdict) -> ElementTree.Element:
    case = verdict.case
    element = ElementTree.Element(
        "testcase",
        name=_legal(case.name),
        classname=_legal(case.pipeline),
        time=f"{verdict.seconds:.3f}",
    )
    if verdict.failures:
        message = _legal(verdict.failures[0].message)
        failure = ElementTree.SubElement(element, "failure", message=message, type="expectation")
        failure.text = "\n".join(map(_legal, explained(verdict)))
    return element


def _legal(text: str) -> str:
    """XML has no way to hold control characters, or these two."""
    return printable(text).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")

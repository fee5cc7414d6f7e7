"""Verdicts as JUnit XML: a suite for each case file."""

from collections.abc import Sequence
from itertools import groupby
from xml.etree import ElementTree

from dectl.model.cases import Verdict
from dectl.report.lines import printable
from dectl.report.testing import explained


def junit_xml(verdicts: Sequence[Verdict]) -> bytes:
    root = ElementTree.Element("testsuites", _totals(verdicts), name="dectl test")
    for file, group in groupby(verdicts, lambda verdict: verdict.case.location.file):
        members = list(group)
        suite = ElementTree.SubElement(root, "testsuite", _totals(members), name=_legal(file))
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
        file=_legal(case.location.file),
        line=str(case.location.line),
        time=f"{verdict.seconds:.3f}",
    )
    if verdict.failures:
        message = _legal(verdict.failures[0].message)
        failure = ElementTree.SubElement(element, "failure", message=message)
        failure.text = "\n".join(map(_legal, explained(verdict)))
    return element


def _legal(text: str) -> str:
    """XML has no way to hold control characters, or these two."""
    return printable(text).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")

"""Findings: where, what, and what to do next."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from dectl.model.diagnostics import Diagnostic, Location, Severity
from dectl.report.lines import Line, Style

_STYLES = {Severity.ERROR: Style.RED, Severity.WARNING: Style.YELLOW, Severity.NOTE: Style.DIM}
_LONGEST_QUOTE = 120


def with_other_places(diagnostics: Iterable[Diagnostic]) -> dict[Diagnostic, list[Location]]:
    """Merge findings that differ only in their place, and map each to its other places.

    Errors are not merged, since each needs its own fix.
    """
    firsts: dict[Diagnostic, Diagnostic] = {}
    others: dict[Diagnostic, list[Location]] = {}
    for diagnostic in dict.fromkeys(diagnostics):
        if diagnostic.location and diagnostic.severity is not Severity.ERROR:
            first = firsts.setdefault(replace(diagnostic, location=None), diagnostic)
            if first is not diagnostic:
                others[first].append(diagnostic.location)
                continue
        others[diagnostic] = []
    return others


def diagnostic_lines(diagnostic: Diagnostic, others: Sequence[Location] = ()) -> Iterator[Line]:
    yield Line(
        f"{diagnostic.severity}: {diagnostic.message} [{diagnostic.code}]",
        _STYLES[diagnostic.severity],
    )
    if location := diagnostic.location:
        quote = (location.source or "").strip()
        if len(quote) > _LONGEST_QUOTE:
            quote = quote[:_LONGEST_QUOTE] + "..."
        yield Line(f"  {location}   {quote}".rstrip())
    for file, places in groupby(others, key=lambda place: place.file):
        lines = ", ".join(str(place.line) for place in places if place.line)
        yield Line(f"  also {file}:{lines}" if lines else f"  also {file}")
    for line in (diagnostic.hint or "").splitlines():
        yield Line(f"  {line}")


def diagnostics_json(diagnostics: Iterable[Diagnostic]) -> list[dict[str, Any]]:
    return [
        {
            "severity": diagnostic.severity,
            "code": diagnostic.code,
            "message": diagnostic.message,
            "file": diagnostic.location.file if diagnostic.location else None,
            "line": diagnostic.location.line if diagnostic.location else None,
            "hint": diagnostic.hint,
            "places": [
                {"file": place.file, "line": place.line}
                for place in (diagnostic.location, *others)
                if place
            ],
        }
        for diagnostic, others in with_other_places(diagnostics).items()
    ]

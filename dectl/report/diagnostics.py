"""Findings: where, what, and what to do next."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from dectl.model.diagnostics import Diagnostic, Location, Severity
from dectl.report.lines import Line, Style

_STYLES = {Severity.ERROR: Style.RED, Severity.WARNING: Style.YELLOW, Severity.NOTE: Style.DIM}
_LONGEST_QUOTE = 120


def gathered(diagnostics: Iterable[Diagnostic]) -> dict[Diagnostic, list[Location]]:
    """Each finding with its other places. Errors stay apart, as each needs its own fix."""
    firsts: dict[Diagnostic, Diagnostic] = {}
    others: dict[Diagnostic, list[Location]] = {}
    for found in dict.fromkeys(diagnostics):
        if found.location and found.severity is not Severity.ERROR:
            first = firsts.setdefault(replace(found, location=None), found)
            if first is not found:
                others[first].append(found.location)
                continue
        others[found] = []
    return others


def diagnostic_lines(found: Diagnostic, others: Sequence[Location] = ()) -> Iterator[Line]:
    yield Line(f"{found.severity}: {found.message} [{found.code}]", _STYLES[found.severity])
    if location := found.location:
        quote = (location.source or "").strip()
        if len(quote) > _LONGEST_QUOTE:
            quote = quote[:_LONGEST_QUOTE] + "..."
        yield Line(f"  {location}   {quote}".rstrip())
    for file, places in groupby(others, key=lambda place: place.file):
        lines = ", ".join(str(place.line) for place in places if place.line)
        yield Line(f"  also {file}:{lines}" if lines else f"  also {file}")
    for line in (found.hint or "").splitlines():
        yield Line(f"  {line}")


def diagnostics_json(diagnostics: Iterable[Diagnostic]) -> list[dict[str, Any]]:
    return [
        {
            "severity": found.severity,
            "code": found.code,
            "message": found.message,
            "file": found.location.file if found.location else None,
            "line": found.location.line if found.location else None,
            "hint": found.hint,
            "places": [
                {"file": place.file, "line": place.line}
                for place in (found.location, *others)
                if place
            ],
        }
        for found, others in gathered(diagnostics).items()
    ]

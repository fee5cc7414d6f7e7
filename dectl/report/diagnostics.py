"""Findings: where, what, and what to do next."""

from collections.abc import Iterable, Iterator
from typing import Any

from dectl.model.diagnostics import Diagnostic, Severity
from dectl.report.lines import Line, Style

_STYLES = {Severity.ERROR: Style.RED, Severity.WARNING: Style.YELLOW, Severity.NOTE: Style.DIM}
_LONGEST_QUOTE = 120


def diagnostic_lines(found: Diagnostic) -> Iterator[Line]:
    yield Line(f"{found.severity}: {found.message} [{found.code}]", _STYLES[found.severity])
    if location := found.location:
        quote = (location.source or "").strip()
        if len(quote) > _LONGEST_QUOTE:
            quote = quote[:_LONGEST_QUOTE] + "..."
        yield Line(f"  {location}   {quote}".rstrip())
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
        }
        for found in diagnostics
    ]

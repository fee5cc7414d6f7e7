"""The results of `doctor`, and their view, which never says whose cluster it is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from dectl.model.diagnostics import Diagnostic
from dectl.report.lines import Line, PlainView, Style, View, table


class Grade(StrEnum):
    OK = "ok"
    NOTE = "note"  # not as assumed, but dectl copes
    UNKNOWN = "unknown"
    FAILED = "failed"


Finding = tuple[Grade, str]
"""The outcome of a check, and its detail."""


@dataclass(frozen=True)
class Check:
    """`name` and `detail` are safe to publish; `cause` may name hosts, users and objects."""

    name: str
    outcome: Grade
    detail: str = ""
    cause: tuple[Diagnostic, ...] = ()


_STYLES = {
    Grade.OK: Style.PLAIN,
    Grade.NOTE: Style.CYAN,
    Grade.UNKNOWN: Style.YELLOW,
    Grade.FAILED: Style.RED,
}


def doctor_view(checks: Sequence[Check], version: str) -> View:
    rows = [((check.outcome, check.name, check.detail), _STYLES[check.outcome]) for check in checks]
    outcomes = Counter(check.outcome for check in checks)
    counts = ", ".join(f"{outcomes[grade]} {grade}" for grade in Grade)
    summary = Line(f"dectl {version}: {counts}.", Style.BOLD)
    lines = [*table(("RESULT", "CHECK", "DETAIL"), rows), Line(), summary]
    data = [
        {"name": check.name, "outcome": check.outcome, "detail": check.detail or None}
        for check in checks
    ]
    return PlainView(lines, {"dectl_version": version, "checks": data})

"""What a check of a cluster found, and its view, which does not tell whose cluster it is."""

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
    rows = [((each.outcome, each.name, each.detail), _STYLES[each.outcome]) for each in checks]
    outcomes = Counter(each.outcome for each in checks)
    counts = ", ".join(f"{outcomes[grade]} {grade}" for grade in Grade)
    summary = Line(f"dectl {version}: {counts}.", Style.BOLD)
    lines = [*table(("RESULT", "CHECK", "DETAIL"), rows), Line(), summary]
    data = [{"name": c.name, "outcome": c.outcome, "detail": c.detail or None} for c in checks]
    return PlainView(lines, {"dectl_version": version, "checks": data})

"""A checkup, without anything that tells whose cluster it is."""

from collections import Counter
from collections.abc import Sequence

from dectl.commands.doctor.checkup import Check, Grade
from dectl.report.lines import Line, PlainView, Style, View, table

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

"""A checkup, without anything that tells whose cluster it is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dectl.commands.doctor.checkup import Checkup, Grade
from dectl.report.lines import Line, Style, table

_STYLES = {
    Grade.OK: Style.PLAIN,
    Grade.NOTE: Style.CYAN,
    Grade.UNKNOWN: Style.YELLOW,
    Grade.FAILED: Style.RED,
}


@dataclass(frozen=True)
class DoctorView:
    checkup: Checkup
    version: str

    def text(self) -> Iterator[Line]:
        rows = [
            ((check.outcome, check.name, check.detail), _STYLES[check.outcome])
            for check in self.checkup.checks
        ]
        yield from table(("RESULT", "CHECK", "DETAIL"), rows)
        counts = ", ".join(f"{self.checkup.count(outcome)} {outcome}" for outcome in Grade)
        yield Line()
        yield Line(f"dectl {self.version}: {counts}.", Style.BOLD)

    def json(self) -> dict[str, Any]:
        checks = [
            {"name": check.name, "outcome": check.outcome, "detail": check.detail or None}
            for check in self.checkup.checks
        ]
        return {"dectl_version": self.version, "checks": checks}

"""What a validation found, in one sentence."""

from dataclasses import dataclass
from typing import Any

from dectl.model.diagnostics import Severity, Validation
from dectl.report.diagnostics import with_other_places
from dectl.report.lines import Line, counted


@dataclass(frozen=True)
class ValidationView:
    checked: Validation
    strict: bool

    @property
    def is_valid(self) -> bool:
        return not (self._count(Severity.ERROR) or (self.strict and self._count(Severity.WARNING)))

    @property
    def summary(self) -> str:
        checked = self.checked
        errors, warnings = self._count(Severity.ERROR), self._count(Severity.WARNING)
        counts = [counted(errors, "error") if errors else counted(checked.objects, "object")]
        counts += [counted(warnings, "warning")] if warnings else []
        where = f" in {', '.join(checked.environments)}" if checked.environments else ""
        summary = f"{'Valid' if self.is_valid else 'Invalid'}{where}: {', '.join(counts)}."
        if left_out := ", ".join(checked.left_out):
            summary += f" Not checked: {left_out} (use -e, with any --var it needs)."
        return summary

    def text(self) -> list[Line]:
        return [Line(self.summary)]

    def json(self) -> dict[str, Any]:
        return {
            "valid": self.is_valid,
            "objects": self.checked.objects,
            "environments": self.checked.environments,
            "left_out": self.checked.left_out,
        }

    def _count(self, severity: Severity) -> int:
        return sum(
            diagnostic.severity is severity
            for diagnostic in with_other_places(self.checked.diagnostics)
        )

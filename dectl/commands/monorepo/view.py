"""The results of many projects as one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from dectl.commands.monorepo.members import Member
from dectl.model.diagnostics import Severity, Validation, has_errors
from dectl.plan.plan import Plan
from dectl.project import Environment
from dectl.report.diagnostics import diagnostics_json
from dectl.report.lines import Line, Style, View, counted, table
from dectl.report.markdown import Page, Section, texts
from dectl.report.plan import PlanView, summary
from dectl.report.validation import ValidationView


class ProjectResult(StrEnum):
    """The worst first."""

    FAILED = "failed"
    INVALID = "invalid"
    BLOCKED = "blocked"
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    VALID = "valid"
    SKIPPED = "skipped"


_STYLES = {
    ProjectResult.FAILED: Style.RED,
    ProjectResult.INVALID: Style.RED,
    ProjectResult.BLOCKED: Style.RED,
    ProjectResult.CHANGED: Style.YELLOW,
    ProjectResult.SKIPPED: Style.DIM,
}


@dataclass(frozen=True)
class Row:
    member: Member
    result: ProjectResult
    summary: str
    view: View | None = None
    environment: Environment | None = None

    @property
    def heading(self) -> str:
        where = self.environment and f" ({self.environment.name}: {self.environment.url})"
        return f"# {self.member.folder}{where or ''}"

    def json(self) -> dict[str, Any]:
        workspace, chosen = self.member.workspace, self.environment
        return {
            "directory": self.member.folder,
            "project": workspace and workspace.project.name,
            **({"environment": chosen.name, "url": chosen.url} if chosen else {}),
            "result": self.result,
            "diagnostics": diagnostics_json(
                diagnostic
                for diagnostic in self.member.diagnostics
                if diagnostic.severity is not Severity.NOTE
            ),
            **(self.view.json() if self.view else {}),
            "summary": self.summary,
        }


def validation_row(member: Member, checked: Validation | None, *, strict: bool) -> Row:
    if checked is None:
        return _without_result(member, ProjectResult.INVALID)
    view = ValidationView(checked, strict)
    return Row(
        member, ProjectResult.VALID if view.is_valid else ProjectResult.INVALID, view.summary, view
    )


def plan_row(member: Member, plan: Plan | None, environment: Environment | None) -> Row:
    if plan is None or has_errors(member.diagnostics):
        row = _without_result(member, ProjectResult.FAILED)
        return replace(row, view=PlanView(plan) if plan else None, environment=environment)
    result = ProjectResult.CHANGED if plan.changes else ProjectResult.UNCHANGED
    if any(change.block for change in plan.changes):
        result = ProjectResult.BLOCKED
    return Row(member, result, summary(plan), PlanView(plan), environment)


def _without_result(member: Member, result: ProjectResult) -> Row:
    if member.skipped:
        return Row(member, ProjectResult.SKIPPED, f"Skipped: {member.skipped}.")
    codes = Counter(d.code for d in set(member.diagnostics) if d.severity is Severity.ERROR)
    errors = f"{counted(codes.total(), 'error')} [{', '.join(sorted(codes))}]"
    return Row(member, result, f"{result.capitalize()}: {errors}.")


@dataclass(frozen=True)
class MonorepoView:
    rows: Sequence[Row]

    def text(self) -> Iterator[Line]:
        for row, view in self._plans():
            yield Line(row.heading, Style.BOLD)
            yield from view.text()
            yield Line()
        yield from _table(self.rows)
        yield Line()
        yield Line(self._totals(), Style.BOLD)

    def json(self) -> dict[str, Any]:
        return {"projects": [row.json() for row in self.rows], "summary": self._totals()}

    def page(self) -> Page:
        """Sections of one kind are joined, so that no number of projects outgrows a comment."""
        worst_first = sorted(self.rows, key=lambda row: list(ProjectResult).index(row.result))
        kinds: dict[str, dict[str, Section]] = defaultdict(dict)
        details = []
        for row, view in self._plans():
            page = view.page()
            for section in page.sections:
                kinds[section.title][row.heading] = section
            folder = row.member.folder
            details += [
                replace(detail, subject=f"{folder}: {detail.subject}") for detail in page.details
            ]
        sections = [_joined(title, parts) for title, parts in kinds.items()]
        projects = Section("Projects", texts(_table(worst_first)))
        return Page(self._totals(), [projects, *sections], details)

    def _plans(self) -> Iterator[tuple[Row, PlanView]]:
        for row in self.rows:
            if isinstance(row.view, PlanView) and row.view.plan.changes:
                yield row, row.view

    def _totals(self) -> str:
        results = Counter(row.result for row in self.rows)
        parts = (f"{results[result]} {result}" for result in ProjectResult if results[result])
        return f"{counted(len(self.rows), 'project')}: {', '.join(parts)}."


def _table(rows: Sequence[Row]) -> Iterator[Line]:
    cells = (((r.member.folder, r.summary), _STYLES.get(r.result, Style.PLAIN)) for r in rows)
    return table(("PROJECT", "RESULT"), cells)


def _joined(title: str, by_heading: Mapping[str, Section]) -> Section:
    parts = {heading: part for heading, part in by_heading.items() if part.lines}
    return Section(
        title,
        [line for heading, part in parts.items() for line in (heading, *part.lines)],
        [line for heading, part in parts.items() if part.brief for line in (heading, *part.brief)],
        language=next(iter(by_heading.values())).language,
        folded=any(part.folded for part in parts.values()),
        count=sum(part.count or 0 for part in parts.values()) or None,
    )

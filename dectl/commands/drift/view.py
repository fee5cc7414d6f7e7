"""Drift, with the way to settle each finding."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dectl.commands.drift.findings import Drift, DriftFinding, Problem
from dectl.commands.drift.remedies import Remedies
from dectl.model.address import Address
from dectl.model.stamp import Stamp
from dectl.plan.compare.written import EditedField, Reach
from dectl.report.fields import short_path, shown
from dectl.report.holds import hold_lines, hold_texts, holds_json
from dectl.report.lines import Line, Style, counted
from dectl.report.markdown import Page, Section, texts

_PROBLEMS = {
    Problem.EDITED: "edited on the cluster",
    Problem.DELETED: "deleted on the cluster",
    Problem.UNSTAMPED: "no owner stamp",
    Problem.OTHER_OWNER: "owned by someone else",
    Problem.UNHEALTHY: "unhealthy",
    Problem.TWIN: "runs beside its twin",
    Problem.STUCK: "its rollout is stuck",
    Problem.CANNOT_TELL: "differs from Git; cannot tell which side changed",
}
REACHES = {
    None: "",
    Reach.SAVED: " (saved, not deployed)",
    Reach.DEPLOYED: " (deployed)",
    Reach.BOTH: " (deployed, with a later save over it)",
    Reach.UNKNOWN: " (saved; cannot tell whether an earlier edit is deployed)",
}


@dataclass(frozen=True)
class DriftView:
    drift: Drift
    options: tuple[str, ...]
    """Added to every command shown."""

    def text(self) -> Iterator[Line]:
        for finding in self.drift.findings:
            yield from self._finding_lines(finding)
            yield Line()
        if holds := self.drift.plan.holds:
            yield from (*hold_lines(holds), Line())
        for title, notes in self._not_drift().items():
            yield from _titled_list(f"{title}:", notes)
        yield Line(self._summary(), Style.BOLD)

    def json(self) -> dict[str, Any]:
        return {
            "findings": [self._finding_json(finding) for finding in self.drift.findings],
            "held": _commits_json(self.drift.held),
            "holds": holds_json(self.drift.plan.holds),
            "uncommitted": _commits_json(self.drift.uncommitted),
            "not_applied": [
                {"address": str(address), "reason": why.sentence, "reason_code": why.code}
                for address, why in self.drift.not_applied.items()
            ],
            "summary": self._summary(),
        }

    def page(self) -> Page:
        names, details = [], []
        for finding in sorted(self.drift.findings, key=lambda f: f.problem is not Problem.DELETED):
            name, *lines = texts(self._finding_lines(finding))
            names.append(name)
            lines = [line.removeprefix("    ") for line in lines]
            subject = str(finding.address)
            details.append(Section(_PROBLEMS[finding.problem], lines, subject=subject, folded=True))
        apart = [
            Section(title, [f"{address}: {note}" for address, note in notes.items()], folded=True)
            for title, notes in self._not_drift().items()
        ]
        held = Section("Held", hold_texts(self.drift.plan.holds))
        return Page(self._summary(), [Section("", names, language="diff"), held, *apart], details)

    @cached_property
    def _remedies(self) -> Remedies:
        return Remedies(self.drift, self.options)

    def _not_drift(self) -> dict[str, Mapping[Address, str]]:
        waiting = {address: why.sentence for address, why in self.drift.not_applied.items()}
        return {
            "Held by a rollback (not drift)": _commits(self.drift.held),
            "Applied from uncommitted files or --var (not drift)": _commits(self.drift.uncommitted),
            "Not applied yet (not drift)": waiting,
        }

    def _summary(self) -> str:
        count = len(self.drift.findings)
        return f"Drift: {counted(count, 'finding')}." if count else "No drift."

    def _finding_lines(self, finding: DriftFinding) -> Iterator[Line]:
        headline = _PROBLEMS[finding.problem] + REACHES[finding.reach]
        yield Line(f"! {finding.address}: {headline}", Style.RED)
        yield Line(f"    {finding.detail}", Style.DIM)
        for field in finding.fields:
            yield from _field_lines(field, finding)
        if finding.differences:
            yield Line("    These differ, and either side may have changed:")
        for difference in finding.differences:
            yield Line(f"    ? {short_path(difference.path)}", Style.YELLOW)
            yield from _values({"wanted": difference.after, "live": difference.before})
        remedy = self._remedies.of(finding)
        if remedy.advice:
            yield Line(f"    {remedy.advice}")
        if remedy.also_discards:
            others = ", ".join(map(str, remedy.also_discards))
            yield Line(f"    The apply also discards the edits to {others}.", Style.YELLOW)
        for command in filter(None, (remedy.keep, remedy.discard, remedy.repair)):
            yield Line(f"    {command.label + ':':<8} {command}")

    def _finding_json(self, finding: DriftFinding) -> dict[str, Any]:
        remedy = self._remedies.of(finding)
        return {
            "address": str(finding.address),
            "kind": finding.problem,
            "detail": finding.detail,
            "state": finding.reach,
            "fields": [
                {
                    "path": ".".join(field.path),
                    "old": field.before,
                    "wanted": field.wanted,
                    "live": field.after,
                    "deployed": field.deployed,
                    "state": field.reach,
                }
                for field in finding.fields
            ],
            "differences": [
                {
                    "path": ".".join(difference.path),
                    "wanted": difference.after,
                    "live": difference.before,
                }
                for difference in finding.differences
            ],
            "keep": remedy.keep and str(remedy.keep),
            "discard": remedy.discard and str(remedy.discard),
            "repair": remedy.repair and str(remedy.repair),
            "also_discards": [str(address) for address in remedy.also_discards],
            "advice": remedy.advice,
        }


def _commits(stamps: Mapping[Address, Stamp]) -> dict[Address, str]:
    return {address: f"at {stamp.commit}" for address, stamp in stamps.items()}


def _commits_json(stamps: Mapping[Address, Stamp]) -> list[dict[str, str | None]]:
    return [
        {"address": str(address), "commit": stamp.commit and str(stamp.commit)}
        for address, stamp in stamps.items()
    ]


def _field_lines(field: EditedField, finding: DriftFinding) -> Iterator[Line]:
    reach = REACHES[field.reach] if field.reach is not finding.reach else ""
    yield Line(f"    ~ {short_path(field.path)}{reach}", Style.YELLOW)
    values = {"old": field.before, "wanted": field.wanted}
    if field.reach is Reach.BOTH:
        yield from _values(values | {"deployed": field.deployed, "saved": field.after})
    else:
        yield from _values(values | {"live": field.after})


def _values(values: Mapping[str, Any]) -> Iterator[Line]:
    for label, value in values.items():
        yield Line(f"        {label:<9}{'(absent)' if value is None else shown(value)}")


def _titled_list(title: str, notes: Mapping[Address, str]) -> Iterator[Line]:
    if notes:
        yield Line(title)
        yield from (Line(f"  {address}: {note}") for address, note in notes.items())
        yield Line()

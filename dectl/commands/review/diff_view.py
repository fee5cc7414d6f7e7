"""What a branch changes in the final objects."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dectl.commands.review.diff import Comparison
from dectl.plan.change import Action, Change
from dectl.plan.reasons import Reason
from dectl.report.fields import field_lines
from dectl.report.lines import Line, Style
from dectl.report.markdown import Page, Section, texts
from dectl.report.plan import change_json, change_lines, changes_page, telling_fields

_WORDS = {
    Action.CREATE: "new",
    Action.UPDATE: "changed",
    Action.FORGET: "given up",
    Action.DELETE: "no longer declared",
}
_WORDS_AGAINST = {
    Action.CREATE: "only here",
    Action.UPDATE: "different",
    Action.DELETE: "only there",
}


@dataclass(frozen=True)
class ComparisonView:
    comparison: Comparison

    def text(self) -> Iterator[Line]:
        for change in self.comparison.changes:
            yield from (_difference if self.comparison.against else change_lines)(change)
            yield Line()
        yield Line(self._summary(), Style.BOLD)

    def json(self) -> dict[str, Any]:
        base, against = self.comparison.base, self.comparison.against
        return {
            "base": base and base.sha,
            **({"against": against, "settings": self.comparison.settings} if against else {}),
            "changes": [change_json(change) for change in self.comparison.changes],
            "summary": self._summary(),
        }

    def page(self) -> Page:
        changes = self.comparison.changes
        if not self.comparison.against:
            return changes_page(self._summary(), changes, {})
        lines = [text for change in changes for text in texts(_difference(change))]
        return Page(self._summary(), [Section("Differences", lines, language="diff")], [])

    def _summary(self) -> str:
        actions = Counter(change.action for change in self.comparison.changes)
        base, against = self.comparison.base, self.comparison.against
        if against:  # a field that cannot be changed in place is a difference like any other
            actions[Action.UPDATE] = (
                actions.total() - actions[Action.CREATE] - actions[Action.DELETE]
            )
        words = _WORDS_AGAINST if against else _WORDS
        parts = ", ".join(f"{actions[each]} {words[each]}" for each in words if actions[each])
        if not against:
            return f"Since {base}: {parts or 'no changes'}. The cluster was not read."
        sentences = [
            f"Against {against}{f' at {base}' if base else ''}: {parts or 'same objects'}."
        ]
        if settings := self.comparison.settings:
            sentences.append(f"Settings that differ: {', '.join(settings)}.")
        return " ".join((*sentences, "No cluster was read."))


def _difference(change: Change) -> Iterator[Line]:
    """Between environments nothing is applied, so a plan's verbs would mislead."""
    if change.action is Action.CREATE:
        yield Line(f"+ {change.address}: {change.reason}", Style.GREEN)
    elif change.action is Action.DELETE:
        yield Line(f"- {change.address}: {change.reason}", Style.RED)
    else:
        how = "differs as it" if change.reason_code is Reason.FOLLOWS else "differs,"
        yield Line(f"~ {change.address}: {how} {change.reason}", Style.YELLOW)
        for field in telling_fields(change):
            yield from field_lines(field)

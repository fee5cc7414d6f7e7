"""What a branch changes in the final objects."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dectl.commands.review.diff import Comparison
from dectl.plan.change import Action
from dectl.report.lines import Line, Style
from dectl.report.markdown import Page
from dectl.report.plan import change_json, change_lines, changes_page

_WORDS = {
    Action.CREATE: "new",
    Action.UPDATE: "changed",
    Action.FORGET: "given up",
    Action.DELETE: "no longer declared",
}


@dataclass(frozen=True)
class ComparisonView:
    comparison: Comparison

    def text(self) -> Iterator[Line]:
        for change in self.comparison.changes:
            yield from change_lines(change)
            yield Line()
        yield Line(self._summary(), Style.BOLD)

    def json(self) -> dict[str, Any]:
        return {
            "base": self.comparison.base.sha,
            "changes": [change_json(change) for change in self.comparison.changes],
            "summary": self._summary(),
        }

    def page(self) -> Page:
        return changes_page(self._summary(), self.comparison.changes, {})

    def _summary(self) -> str:
        actions = Counter(change.action for change in self.comparison.changes)
        parts = ", ".join(f"{actions[each]} {_WORDS[each]}" for each in _WORDS if actions[each])
        return f"Since {self.comparison.base}: {parts or 'no changes'}. The cluster was not read."

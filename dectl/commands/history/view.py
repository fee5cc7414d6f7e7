"""Commits, newest first, each with what it changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dectl.commands.history.releases import History
from dectl.plan.change import Action
from dectl.report.fields import field_lines
from dectl.report.lines import Line, Style
from dectl.report.plan import change_json


@dataclass(frozen=True)
class HistoryView:
    history: History

    def text(self) -> Iterator[Line]:
        if not self.history.releases:
            yield Line("No commit changed it.")
        for release in self.history.releases:
            about = f"{release.date:%Y-%m-%d %H:%M} UTC  {release.author}  {release.subject}"
            yield Line(f"{release.sha[:12]}  {about}", Style.BOLD)
            if release.changes is None:
                yield Line("  its files have errors, so it cannot be applied", Style.RED)
            for change in release.changes or ():
                yield Line(f"  {change.address}: {change.reason}")
                for field in change.fields if change.action is Action.UPDATE else ():
                    yield from field_lines(field)

    def json(self) -> dict[str, Any]:
        commits = [
            {
                "commit": release.sha,
                "date": release.date.isoformat(),
                "author": release.author,
                "subject": release.subject,
                "changes": release.changes and [change_json(each) for each in release.changes],
            }
            for release in self.history.releases
        ]
        return {"commits": commits}

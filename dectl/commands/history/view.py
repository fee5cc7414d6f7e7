"""Commits, newest first, each with what it changed."""

from collections.abc import Iterator, Sequence

from dectl.commands.history.history import Release
from dectl.plan.change import Action
from dectl.report.fields import field_lines
from dectl.report.lines import Line, PlainView, Style, View
from dectl.report.plan import change_json


def history_view(releases: Sequence[Release]) -> View:
    lines = [line for release in releases for line in _lines(release)]
    commits = [
        {
            "commit": each.commit.sha,
            "date": each.commit.date.isoformat(),
            "author": each.commit.author,
            "subject": each.commit.subject,
            "changes": each.changes and [change_json(change) for change in each.changes],
        }
        for each in releases
    ]
    return PlainView(lines or [Line("No commit changed it.")], {"commits": commits})


def _lines(release: Release) -> Iterator[Line]:
    commit = release.commit
    about = f"{commit.date:%Y-%m-%d %H:%M} UTC  {commit.author}  {commit.subject}"
    yield Line(f"{commit.sha[:12]}  {about}", Style.BOLD)
    if release.changes is None:
        yield Line("  its files have errors, so it cannot be applied", Style.RED)
    for change in release.changes or ():
        yield Line(f"  {change.address}: {change.reason}")
        for field in change.fields if change.action is Action.UPDATE else ():
            yield from field_lines(field)

"""What `dectl set` changed."""

from collections.abc import Sequence

from dectl.project.editing.assigning import Assignment
from dectl.report.fields import shown
from dectl.report.lines import Line, PlainView, View


def assignments_view(assignments: Sequence[Assignment]) -> View:
    lines, variables = [], []
    for each in assignments:
        key, before, after = ".".join(each.path), shown(each.before), shown(each.after)
        changed = f"{each.file}: {key}: {before} -> {after}"
        lines.append(Line(changed if each.file else f"{key} is {after} already."))
        variables.append(
            {"key": key, "before": each.before, "after": each.after, "file": each.file}
        )
    return PlainView(lines, {"variables": variables})

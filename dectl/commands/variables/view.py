"""What `dectl set` changed."""

from collections.abc import Mapping, Sequence

from dectl.model.address import Address, listed
from dectl.project.editing.assigning import Assignment
from dectl.report.fields import shown
from dectl.report.lines import Line, PlainView, View


def assignments_view(
    assignments: Sequence[Assignment], ready: Mapping[str, Sequence[Address]] | None = None
) -> View:
    """`ready` has the pipelines that were found to run each key's value."""
    lines, variables = [], []
    for assignment in assignments:
        key, before, after = (
            ".".join(assignment.path),
            shown(assignment.before),
            shown(assignment.after),
        )
        changed = f"{assignment.file}: {key}: {before} -> {after}"
        lines.append(Line(changed if assignment.file else f"{key} is {after} already."))
        entry = {
            "key": key,
            "before": assignment.before,
            "after": assignment.after,
            "file": assignment.file,
        }
        if ready:
            lines.append(Line(f"    Ready in {listed(ready[key])}."))
            entry["ready"] = list(map(str, ready[key]))
        variables.append(entry)
    if not assignments:
        lines.append(Line("Nothing to set: no variable that feeds an image tag differs."))
    return PlainView(lines, {"variables": variables})

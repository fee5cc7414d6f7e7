"""What `dectl set` changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dectl.project.editing.assigning import Assignment
from dectl.report.fields import shown
from dectl.report.lines import Line


@dataclass(frozen=True)
class AssignmentsView:
    assignments: Sequence[Assignment]

    def text(self) -> Iterator[Line]:
        for each in self.json()["variables"]:
            key, before, after = each["key"], shown(each["before"]), shown(each["after"])
            if each["file"]:
                yield Line(f"{each['file']}: {key}: {before} -> {after}")
            else:
                yield Line(f"{key} is {after} already.")

    def json(self) -> dict[str, Any]:
        variables = [
            {
                "key": ".".join(each.path),
                "before": each.before,
                "after": each.after,
                "file": each.file,
            }
            for each in self.assignments
        ]
        return {"variables": variables}

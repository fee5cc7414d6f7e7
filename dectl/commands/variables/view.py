"""What `dectl set` changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dectl.model.masking import MASK, looks_like_credential, map_leaves
from dectl.project.editing.assignment import Assignment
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
                "key": each.key,
                "before": map_leaves(each.before, _masked, (each.key,)),
                "after": map_leaves(each.after, _masked, (each.key,)),
                "file": each.file,
            }
            for each in self.assignments
        ]
        return {"variables": variables}


def _masked(path: tuple[str, ...], value: Any) -> Any:
    return MASK if value is not None and looks_like_credential(".".join(path), value) else value

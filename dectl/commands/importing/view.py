"""What an import wrote, kept and skipped."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dectl.commands.importing.imported import Effect, Imported
from dectl.report.fields import short_path
from dectl.report.lines import Line, Style

_MARKS = {
    Effect.CREATED: ("+", Style.GREEN),
    Effect.UPDATED: ("~", Style.YELLOW),
    Effect.UNCHANGED: ("=", Style.DIM),
    Effect.SKIPPED: ("!", Style.YELLOW),
}


@dataclass(frozen=True)
class ImportView:
    imported: Imported

    def text(self) -> Iterator[Line]:
        objects = self.imported.objects
        for each in objects:
            mark, style = _MARKS[each.outcome]
            what = " ".join(filter(None, (each.outcome, each.file)))
            why = f" ({each.reason})" if each.reason else ""
            yield Line(f"{mark} {each.address}: {what}{why}", style)
            for field in each.fields:
                now = (
                    "removed"
                    if field.after is None
                    else json.dumps(field.after, ensure_ascii=False)
                )
                yield Line(f"    {short_path(field.path)}: {now}")
        counts = Counter(each.outcome for each in objects)
        summary = ", ".join(f"{counts[outcome]} {outcome}" for outcome in Effect if counts[outcome])
        yield Line(f"Import: {summary or 'the cluster holds nothing'}.", Style.BOLD)
        if self.imported.adopt_entry:
            yield Line(f"To adopt without a flag, as in CI, put {self.imported.adopt_entry}.")
        apply = "dectl apply --adopt" if self.imported.needs_adopting else "dectl apply"
        if counts[Effect.CREATED]:
            yield Line(f"Review and commit the files, then run `{apply}`.")
        elif counts[Effect.UPDATED]:
            yield Line(f"Review the change with `git diff`, commit it, then run `{apply}`.")

    def json(self) -> dict[str, Any]:
        objects = [
            {
                "address": str(each.address),
                "outcome": each.outcome,
                "file": each.file,
                "reason": each.reason,
                "fields": [{"path": ".".join(f.path), "after": f.after} for f in each.fields],
            }
            for each in self.imported.objects
        ]
        return {"complete": self.imported.complete, "objects": objects}

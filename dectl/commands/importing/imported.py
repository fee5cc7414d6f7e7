"""What an import wrote, kept and skipped, and the view of that."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from dectl.model.address import Address
from dectl.model.command import dectl
from dectl.model.diagnostics import Diagnostic, warning
from dectl.model.files.desired import Declared
from dectl.model.masking import MASK
from dectl.model.results import FieldChange
from dectl.project.editing.draft import FieldUpdate
from dectl.report.fields import short_path
from dectl.report.lines import Line, Style


class Effect(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class ImportedObject:
    address: Address
    outcome: Effect
    file: str | None = None
    reason: str | None = None
    fields: tuple[FieldChange, ...] = ()
    complete: bool = True
    """False if something that was asked for did not reach the file."""

    @property
    def is_written(self) -> bool:
        return self.outcome in (Effect.CREATED, Effect.UPDATED)


@dataclass(frozen=True)
class Imported:
    objects: tuple[ImportedObject, ...]
    diagnostics: tuple[Diagnostic, ...]
    needs_adopting: bool = False
    """An imported object has a file, but this environment does not own it yet."""
    adopt_entry: str = ""
    """What dectl.yaml can say of those objects, in place of the flag."""
    new_variables: tuple[str, ...] = ()
    """The variables that now stand for credentials, and that the next command must be given."""

    @property
    def complete(self) -> bool:
        return all(imported.complete for imported in self.objects)


def folded_object(declared: Declared, folded: Sequence[FieldUpdate]) -> ImportedObject:
    fields = tuple(update for update in folded if not update.obstacle)
    complete = len(fields) == len(folded)
    outcome = Effect.UPDATED if fields else Effect.UNCHANGED
    reason = None if complete else "some values must be changed by hand"
    return ImportedObject(
        declared.address, outcome, declared.location.file, reason, fields, complete
    )


def left_alone(
    address: Address, folded: Sequence[FieldUpdate], source: str
) -> Iterator[Diagnostic]:
    """Warn of each field that could not be edited, with the value that its `source` has."""
    for update in folded:
        if not update.obstacle:
            continue
        message = f"{address}: {'.'.join(update.path)} was left alone, because {update.obstacle}"
        value = json.dumps(update.after, ensure_ascii=False)
        message += f"; {source} " + ("does not have it" if update.after is None else f"has {value}")
        yield warning("not-folded", message, update.location, "Make this change by hand.")


_MARKS = {
    Effect.CREATED: ("+", Style.GREEN),
    Effect.UPDATED: ("~", Style.YELLOW),
    Effect.UNCHANGED: ("=", Style.DIM),
    Effect.SKIPPED: ("!", Style.YELLOW),
}


@dataclass(frozen=True)
class ImportView:
    imported: Imported
    options: Sequence[str]
    """What a suggested command needs to reach the same project and environment."""

    def text(self) -> Iterator[Line]:
        objects = self.imported.objects
        for imported in objects:
            mark, style = _MARKS[imported.outcome]
            what = " ".join(filter(None, (imported.outcome, imported.file)))
            why = f" ({imported.reason})" if imported.reason else ""
            yield Line(f"{mark} {imported.address}: {what}{why}", style)
            for field in imported.fields:
                now = (
                    "removed"
                    if field.after is None
                    else json.dumps(field.after, ensure_ascii=False)
                )
                yield Line(f"    {short_path(field.path)}: {now}")
        counts = Counter(imported.outcome for imported in objects)
        summary = ", ".join(f"{counts[outcome]} {outcome}" for outcome in Effect if counts[outcome])
        yield Line(f"Import: {summary or 'the cluster holds nothing'}.", Style.BOLD)
        if self.imported.adopt_entry:
            yield Line(f"To adopt without a flag, as in CI, put {self.imported.adopt_entry}.")
        adopt = ["--adopt"] if self.imported.needs_adopting else []
        values = (f"--var={name}={MASK}" for name in self.imported.new_variables)
        apply = dectl("", "apply", *adopt, *self.options, *values)
        if counts[Effect.CREATED]:
            yield Line(f"Review and commit the files, then run `{apply}`.")
        elif counts[Effect.UPDATED]:
            yield Line(f"Review the change with `git diff`, commit it, then run `{apply}`.")
        elif adopt:
            yield Line(f"To adopt the objects, run `{apply}`.")

    def json(self) -> dict[str, Any]:
        objects = [
            {
                "address": str(imported.address),
                "outcome": imported.outcome,
                "file": imported.file,
                "reason": imported.reason,
                "fields": [{"path": ".".join(f.path), "after": f.after} for f in imported.fields],
            }
            for imported in self.imported.objects
        ]
        return {"complete": self.imported.complete, "objects": objects}

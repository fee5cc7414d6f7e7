"""What an import did."""

from dataclasses import dataclass
from enum import StrEnum

from dectl.model.address import Address
from dectl.model.diagnostics import Diagnostic
from dectl.model.field_change import FieldChange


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
    """A file was written for an object that this environment does not own yet."""
    adopt_entry: str = ""
    """What dectl.yaml can say of those objects, in place of the flag."""

    @property
    def complete(self) -> bool:
        return all(each.complete for each in self.objects)

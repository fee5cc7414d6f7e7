"""What differs between two versions of a project. No cluster is involved."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dectl.model.address import Address, Kind
from dectl.model.canonical import Spec, canonical
from dectl.model.desired import Desired
from dectl.model.diagnostics import Diagnostic
from dectl.model.fields import REVISION_FIELDS
from dectl.model.pipeline import deployments, function_of, references
from dectl.model.stamp import Commit
from dectl.plan.change import Action, Change
from dectl.plan.diff import count_unchanged, field_changes


@dataclass(frozen=True)
class Comparison:
    """What a branch changes, since the commit `base` at which it began."""

    base: Commit
    changes: tuple[Change, ...]
    diagnostics: tuple[Diagnostic, ...]
    before: Mapping[Address, Spec] = field(repr=False)
    after: Mapping[Address, Spec] = field(repr=False)


def changes_between(old: Desired, new: Desired) -> tuple[Change, ...]:
    """List changed objects, and the pipelines that will roll because of them."""
    before, after = specs(old), specs(new)
    changes = []
    moved: set[Address] = set()
    for address in sorted(after, key=lambda each: (each.kind is Kind.PIPELINE, each)):
        was, spec = before.get(address), after[address]
        follows = sorted(moved & _followed(spec)) if address.kind is Kind.PIPELINE else []
        fields = field_changes(address.kind, was, spec)
        if was is None:
            changes.append(Change(address, Action.CREATE, "newly declared", fields))
        elif fields or follows:
            reason = "changed in Git" if fields else f"follows {', '.join(map(str, follows))}"
            same = count_unchanged(was, spec)
            changes.append(
                Change(address, Action.UPDATE, reason, fields, same, needs=frozenset(follows))
            )
        if address.kind is not Kind.PIPELINE and _moves_users(address.kind, was or {}, spec):
            moved.add(address)
    gone = sorted(before.keys() - after.keys())
    return (*changes, *(Change(address, Action.DELETE, "no longer declared") for address in gone))


def specs(desired: Desired) -> dict[Address, Spec]:
    return {a: canonical(a.kind, declared.document) for a, declared in desired.objects.items()}


def _followed(pipeline: Spec) -> set[Address]:
    unpinned = (each for each in deployments(pipeline).values() if "revision" not in each)
    triggers = (address for address in references(pipeline) if address.kind is Kind.TRIGGER)
    return {*map(function_of, unpinned), *triggers}


def _moves_users(kind: Kind, before: Spec, after: Spec) -> bool:
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    if kind is Kind.FUNCTION:
        pins = () if "default_revision_number" in after else REVISION_FIELDS
        return not changed.isdisjoint({"default_revision_number", *pins})
    return bool(changed - {"description", "tags"})

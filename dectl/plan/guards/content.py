"""Guards against a write that would lose something, or that the cluster cannot make."""

from dectl.model.address import Address, Kind
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.pipeline import Place, place, references
from dectl.plan.change import Action, Block, Change
from dectl.plan.compare.edits import (
    SOURCE_TYPES_HINT,
    SOURCE_TYPES_UNKNOWN,
    known_spec,
    spec_to_forget,
)
from dectl.plan.guards.context import Context
from dectl.plan.guards.ownership import check_the_new_file

_MOVE_IT = "give it a new name, and list both names under `moved` in dectl.yaml"


def immutable(change: Change, context: Context) -> Block | None:
    if not (change.action is Action.UPDATE and change.live and change.write):
        return None
    before, after = change.live.spec, change.write.spec
    fixed = KINDS[change.address.kind].immutable
    if not (changed := [name for name in fixed if before.get(name) != after.get(name)]):
        return None
    why, desired = f"its {' and '.join(changed)} cannot change in place", context.facts.desired
    if context.facts.options.rollback and desired.commit:
        edit = context.facts.command("import", "--ref", desired.commit.sha[:12], change.address)
        apply = context.facts.command("apply", "--replace", change.address)
        return Block(why, f"A rollback never deletes. Run {edit}, commit, and run {apply}.")
    return Block(
        why, f"Delete and create it with --replace {change.address}. To avoid the gap, {_MOVE_IT}."
    )


def unproven_secret(change: Change, context: Context) -> Block | None:
    """Block the replacing of a pipeline unless each of its secrets is sent or known to exist.

    Secrets cannot be read, and a missing one would fail only the deploy, after the delete.
    """
    if not (change.action is Action.REPLACE and change.rolls and change.write):
        return None
    where, deployed = place(change.write.spec), context.once(_deployed_references)
    sent = change.needs if context.facts.options.sends_secrets else frozenset()
    secrets = (a for a in references(change.write.spec) - sent if a.kind is Kind.SECRET)
    if not (unknown := sorted(str(a) for a in secrets if (a, where) not in deployed)):
        return None
    return Block(
        f"nothing shows that namespace {where.namespace} has {', '.join(unknown)}, "
        "and without it nothing would run",
        f"Let dectl send it, from `secrets` in dectl.yaml. Or keep the old pipeline "
        f"until the new one is Ready: {_MOVE_IT}.",
    )


def _deployed_references(context: Context) -> set[tuple[Address, Place]]:
    return {
        (used, place(live.spec))
        for live in context.facts.observed.objects.values()
        if live.address.kind is Kind.PIPELINE and live.deployed
        for used in references(live.deployed)
    }


def edited(change: Change, context: Context) -> Block | None:
    if not change.edited:
        return None
    if change.moved_to:
        return Block(change.edited.value, check_the_new_file(change))
    return Block(
        change.edited.value,
        f"Keep the edit with {context.facts.command('import', change.address)}, "
        "or discard it with --overwrite-drift.",
    )


def resets_source_types(change: Change, context: Context) -> Block | None:
    """Block an update that would send the default, S3, in place of unknown `source_types`."""
    live, write = change.existing, change.write
    if not (live and write) or known_spec(live, write.ignored):
        return None
    document = context.facts.desired.objects[change.address].document
    if "source_types" in write.spec and document.get("source_types"):
        return None
    return Block(
        f"{SOURCE_TYPES_UNKNOWN}, and this would reset them to S3",
        f"{SOURCE_TYPES_HINT} and not in `ignore`, or accept S3 with --overwrite-drift.",
    )


def cannot_be_saved_unchanged(change: Change, context: Context) -> Block | None:
    """Block the forgetting of an object if the save that removes its stamps could alter it."""
    if change.action is not Action.FORGET or not change.live:
        return None
    if spec_to_forget(change.live, context.facts.desired):
        return None
    return Block(
        f"it cannot be saved unchanged: {SOURCE_TYPES_UNKNOWN}",
        "Declare it again with its `source_types`, and apply that first.",
    )

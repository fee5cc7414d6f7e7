"""Guards against a write that would lose something, or that the cluster cannot make."""

from dectl.model.forms.kinds import KINDS
from dectl.plan.change import Action, Block, Change
from dectl.plan.compare.edits import STATE_THEM, UNKNOWN, known_spec, spec_to_forget
from dectl.plan.guards.context import Context
from dectl.plan.guards.ownership import check_the_new_file


def immutable(change: Change, context: Context) -> Block | None:
    if not (change.action is Action.UPDATE and change.live and change.write):
        return None
    before, after = change.live.spec, change.write.spec
    fixed = KINDS[change.address.kind].immutable
    if not (changed := [name for name in fixed if before.get(name) != after.get(name)]):
        return None
    return Block(
        f"its {' and '.join(changed)} cannot change in place",
        f"Delete and create it with --replace {change.address}. To avoid the gap, "
        "give it a new name, and list both names under `moved` in dectl.yaml.",
    )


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
        f"{UNKNOWN}, and this would reset them to S3",
        f"{STATE_THEM} and not in `ignore`, or accept S3 with --overwrite-drift.",
    )


def cannot_be_saved_unchanged(change: Change, context: Context) -> Block | None:
    """Block the forgetting of an object if the save that removes its stamps could alter it."""
    if change.action is not Action.FORGET or not change.live:
        return None
    if spec_to_forget(change.live, context.facts.desired):
        return None
    return Block(
        f"it cannot be saved unchanged: {UNKNOWN}",
        "Declare it again with its `source_types`, and apply that first.",
    )

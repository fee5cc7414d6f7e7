"""Guards against changing or deleting an object that is not ours to touch."""

from difflib import get_close_matches
from fnmatch import fnmatchcase

from dectl.model.stamp import NEWER_DECTL
from dectl.plan.change import Action, Block, Change
from dectl.plan.facts import Facts
from dectl.plan.guards.context import Context
from dectl.plan.lifecycle.entries import adopt_entry, how_to_keep, may_own

_DIFFERS = "it has no owner stamp, and differs from Git"


def unstamped(change: Change, context: Context) -> Block | None:
    if not change.existing or change.existing.stamp:
        return None
    entry = adopt_entry(change.address, context.facts.desired.owner)
    if not change.overwrites:
        return Block("it has no owner stamp", f"Adopt it with --adopt, or with {entry}.")
    return Block(
        _DIFFERS,
        f"Keep the cluster's version with {context.facts.command('import', change.address)} "
        "and --adopt, "
        f"or replace it with --overwrite-drift and --adopt. For --adopt, you can put {entry}.",
    )


def unstamped_and_different(change: Change, context: Context) -> Block | None:
    if not (change.existing and change.overwrites) or change.existing.stamp:
        return None
    if new := change.moved_to:
        return Block(f"it has no owner stamp, and differs from {new}", check_the_new_file(change))
    return Block(
        _DIFFERS,
        f"Keep the cluster's version with {context.facts.command('import', change.address)}, "
        "or replace it with --overwrite-drift.",
    )


def other_owner(change: Change, context: Context) -> Block | None:
    live, desired = change.existing, context.facts.desired
    if not (live and live.stamp) or may_own(live, desired, context.facts.options):
        return None
    other = live.stamp.owner
    if other == NEWER_DECTL:
        return Block("a newer dectl stamped it", "Upgrade dectl.")
    return Block(
        f"it is owned by {other}",
        f"Give yours another name, or adopt it with --adopt-from {other}, "
        f"or with {adopt_entry(live.address, desired.owner, other)}.",
    )


def protected(change: Change, context: Context) -> Block | None:
    """Block the delete of what `protect` lists now, or listed when it was last applied."""
    if not (change.deletes and change.existing):
        return None
    stamp, facts = change.existing.stamp, context.facts
    is_stamped, is_listed = bool(stamp and stamp.protected), facts.desired.protects(change.address)
    if not (is_listed or is_stamped):
        return None
    steps = [_how_to_unlist(facts)] if is_listed else []
    if is_stamped:
        steps.append(_how_to_unstamp(change, facts))
    return Block("it is protected", " ".join(steps))


def _how_to_unlist(facts: Facts) -> str:
    if not facts.desired.owner.prefix:
        return "Take it out of `protect` in dectl.yaml."
    return (
        "Take it out of this environment's `protect` in dectl.yaml. If others need it, keep the "
        "list under them and not at the top, and put `protect: null` under "
        f"{facts.desired.owner.environment}."
    )


def _how_to_unstamp(change: Change, facts: Facts) -> str:
    why = "Its stamp protects it until it is applied without `protect`"
    if change.action is Action.REPLACE:
        return f"{why}: apply once without --replace, and then replace it."
    if change.moved_to:
        return f"{why}, and a rename deletes it: undo the rename, apply, and then rename it."
    if facts.desired.lifecycle.destroys_all:
        # The checkout may lack the preview's commit, as when its pull request was not merged.
        allow = ("--allow", "older-commit") if facts.relatives.is_preview else ()
        apply = facts.command("apply", "--target", change.address, *allow)
        how = f"run {apply} while a file declares it, and then destroy again"
    elif change.address in facts.desired.lifecycle.keeps:
        how = "put its file back and take it out of `removed`, apply, and then remove it again"
    else:
        how = "put its file back, apply, and then delete the file again"
    return f"{why}: {how}. To leave it on the cluster, use {how_to_keep(change.address, facts)}."


def named_in_skipped_file(change: Change, context: Context) -> Block | None:
    if not (change.existing and (file := context.facts.skipped_files.get(change.address))):
        return None
    return Block(
        f"its name appears in {file}, which was skipped",
        f"If that file is meant to declare it, fix it: {context.facts.command('validate', '-v')} "
        "says why it was skipped. If not, list the file under `exclude` in dectl.yaml.",
    )


def check_the_new_file(move: Change) -> str:
    """Return the hint for a rename whose old object holds something that the new one lacks."""
    return (
        f"Make sure that the file of {move.moved_to} has all you need, and use --overwrite-drift."
    )


def nearly_protected(change: Change, context: Context) -> Block | None:
    """Block a delete that an entry of `protect` misses only by a typo.

    A preview may lack what an inherited entry names, so its `destroy` goes ahead.
    """
    facts, desired = context.facts, context.facts.desired
    if not change.deletes or (desired.lifecycle.destroys_all and desired.owner.prefix):
        return None
    for pattern in get_close_matches(str(change.address), desired.protect, cutoff=0.9):
        known = (*desired.addresses, *facts.observed.objects)
        if not any(fnmatchcase(str(address), pattern) for address in known):
            return Block(
                f"{pattern} in `protect` matches nothing, and may be meant for it",
                "Correct that entry in dectl.yaml, or remove it.",
            )
    return None

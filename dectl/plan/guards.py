"""The checks that stop a write to one object, each with its way out."""

from dectl.model.canonical import Spec
from dectl.model.kinds import KINDS
from dectl.model.observed import Live
from dectl.model.server_chosen import as_asked
from dectl.model.stamp import NEWER_DECTL, Owner
from dectl.plan.change import Block, Guard, PlanOptions
from dectl.plan.edits import Edited
from dectl.plan.entries import adopt_entry, how_to_keep
from dectl.plan.holds import touches_undone


def guard_write(
    live: Live,
    wanted: Spec,
    owner: Owner,
    options: PlanOptions,
    *,
    differs: bool,
    edited: Edited | None,
) -> Block | None:
    """`differs`: the write changes the object's content. `edited`: it would discard an edit."""
    return (
        guard_ownership(live, owner, options, differs=differs)
        or _immutable(live, wanted)
        or _hold(live, options, differs=differs and _redoes(live, wanted))
        or _drift(live, options, edited=edited)
    )


def guard_delete(
    live: Live, options: PlanOptions, *, listed: bool, edited: Edited | None
) -> Block | None:
    """`listed`: `protect` names it now, whether or not an apply has stamped that."""
    if live.stamp and live.stamp.protected:
        return Block(
            Guard.PROTECTED,
            "it is protected",
            "Declare it again and apply once without it in `protect`, "
            f"or keep it with {how_to_keep(live.address, live.stamp.owner)}.",
        )
    if listed:
        return Block(Guard.PROTECTED, "it is protected", "Take it out of `protect` in dectl.yaml.")
    return _hold(live, options, differs=True) or _drift(live, options, edited=edited)


def guard_replace(
    live: Live,
    owner: Owner,
    options: PlanOptions,
    *,
    listed: bool,
    differs: bool,
    edited: Edited | None,
) -> Block | None:
    """The guards of a delete, on an object that need not be ours."""
    if block := guard_ownership(live, owner, options, differs=differs):
        return block
    if listed or (live.stamp and live.stamp.protected):
        way_out = "Apply once without it in `protect`, then replace it."
        return Block(Guard.PROTECTED, "it is protected", way_out)
    return guard_delete(live, options, listed=False, edited=edited)


def guard_ownership(
    live: Live, owner: Owner, options: PlanOptions, *, differs: bool
) -> Block | None:
    if live.stamp is None:
        if options.adopt and (options.overwrite_drift or not differs):
            return None
        entry = adopt_entry(live.address, owner)
        if not differs:
            way_out = f"Adopt it with --adopt, or with {entry}."
            return Block(Guard.UNOWNED, "it has no owner stamp", way_out)
        both = "" if options.adopt else " and --adopt"
        return Block(
            Guard.DRIFT if options.adopt else Guard.UNOWNED,
            "it has no owner stamp, and differs from Git",
            f"Keep the cluster's version with `dectl import {live.address}`{both}, "
            f"or replace it with --overwrite-drift{both}."
            + ("" if options.adopt else f" For --adopt, you can put {entry}."),
        )
    other = live.stamp.owner
    if other == NEWER_DECTL:
        return Block(Guard.OTHER_OWNER, "a newer dectl stamped it", "Upgrade dectl.")
    if any(map(live.stamp.is_of, (owner, *map(Owner.parse, options.adopt_from)))):
        return None
    return Block(
        Guard.OTHER_OWNER,
        f"it is owned by {other}",
        f"Give yours another name, or adopt it with --adopt-from {other}, "
        f"or with {adopt_entry(live.address, owner, other)}.",
    )


def _immutable(live: Live, wanted: Spec) -> Block | None:
    fixed = KINDS[live.address.kind].immutable
    moved = [name for name in fixed if live.spec.get(name) != wanted.get(name)]
    if not moved:
        return None
    return Block(
        Guard.IMMUTABLE,
        f"its {' and '.join(moved)} cannot change in place",
        f"Delete and create it with --replace {live.address}. To avoid the gap, "
        "give it a new name, and list both names under `moved` in dectl.yaml.",
    )


def _redoes(live: Live, wanted: Spec) -> bool:
    if not (live.stamp and live.stamp.held):
        return False
    return touches_undone(live.stamp, as_asked(live.address.kind, live.spec, wanted), wanted)


def _hold(live: Live, options: PlanOptions, *, differs: bool) -> Block | None:
    lifted = options.release_hold or options.rollback or not differs
    if lifted or not (live.stamp and live.stamp.held):
        return None
    return Block(
        Guard.HOLD,
        f"it is held by a rollback to {live.stamp.commit}",
        "Revert the bad change in Git. If the differences above are wanted, use --release-hold.",
    )


def _drift(live: Live, options: PlanOptions, *, edited: Edited | None) -> Block | None:
    if options.overwrite_drift or not edited:
        return None
    return Block(
        Guard.DRIFT,
        edited.value,
        f"Keep the edit with `dectl import {live.address}`, or discard it with --overwrite-drift.",
    )

"""Objects that are owned but no longer declared."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from dectl.model.address import Address, Kind
from dectl.model.desired import Desired
from dectl.model.diagnostics import Diagnostic, error, warning
from dectl.model.kinds import KINDS
from dectl.model.observed import Live, Observed, State
from dectl.plan.change import Action, Block, Change, Guard, PlanOptions
from dectl.plan.edits import likely_request, live_form
from dectl.plan.entries import how_to_keep, removed_entry
from dectl.plan.guards import guard_delete
from dectl.plan.moves import Moves
from dectl.plan.reasons import Reason, Why
from dectl.plan.source_types import UNKNOWN, known_spec

MASS_DELETE_COUNT = 3
MASS_DELETE_SHARE = 0.3

_REMOVED = Why(Reason.REMOVED, "listed under `removed`")
_KEPT = Why(Reason.REMOVED, "listed under `removed` with `keep`: it loses its stamps, and stays")


def plan_deletes(
    undeclared: Sequence[Live],
    owned: int,
    left_out: Sequence[Change],
    moves: Moves,
    desired: Desired,
    options: PlanOptions,
    absorbed: Collection[Address],
) -> tuple[list[Change], list[Diagnostic]]:
    """`left_out` holds the changes that --target or --exclude keeps out of the plan."""
    unnamed = [live for live in undeclared if live.address not in moves.pending]
    deletes, diagnostics = _retire(unnamed, owned, left_out, desired, options, absorbed)
    due = moves.due(left_out)
    for live in undeclared:
        if new := due.get(live.address):
            delete = _delete(live, desired, options, absorbed)
            deletes.append(replace(delete, why=_why_moved(new), moved_to=new))
        elif new := moves.pending.get(live.address):
            diagnostics.append(_kept(live, f"It is moved to {new}: apply that too."))
    return sorted(deletes, key=_users_first), diagnostics


def unowned_removals(desired: Desired, observed: Observed) -> Iterator[Diagnostic]:
    """A name that another owner has taken since is no concern of the entry."""
    for removal in desired.lifecycle.removed:
        live = observed.objects.get(removal.address)
        if live and not (removal.keep or live.stamp or live.is_deleting):
            yield warning(
                "removal-not-owned",
                f"{removal.address} is removed, but stays: it has no owner stamp",
                removal.location,
                "If it is yours, declare and adopt it before you remove it.",
            )


def _why_moved(new: Address) -> Why:
    state = "Ready" if new.kind is Kind.PIPELINE else "used in its place"
    return Why(Reason.MOVED, f"goes once {new} is {state}")


def _users_first(change: Change) -> tuple[int, Address]:
    return [None, *reversed(Kind)].index(KINDS[change.address.kind].used_by), change.address


def _retire(
    undeclared: Sequence[Live],
    owned: int,
    left_out: Iterable[Change],
    desired: Desired,
    options: PlanOptions,
    absorbed: Collection[Address],
) -> tuple[list[Change], list[Diagnostic]]:
    """Prune, and carry out `removed`. What that names is meant, so it is no mass delete."""
    if options.rollback:
        return [], [_kept(live, "A rollback never deletes.") for live in undeclared]
    keeps, successors = desired.lifecycle.keeps, desired.lifecycle.successors
    changes: list[Change] = []
    going, diagnostics = [], []
    for live in undeclared:
        if keeps.get(live.address):
            changes += [] if live.is_deleting else [_forget(live, desired)]
        elif (new := successors.get(live.address)) and keeps.get(new):
            # Not forgotten either: whoever takes the new name would run its twin, unwarned.
            hint = (
                f"It missed its move to {new}, which is listed with `keep`, so it is not deleted.\n"
                f"Stop owning it with {how_to_keep(live.address, desired.owner)}.\n"
                "To delete it, take its entry out of `moved`, and list it under `removed`."
            )
            diagnostics += [] if live.is_deleting else [_kept(live, hint)]
        elif options.prune or live.address in keeps:
            going.append(live)
        elif not live.is_deleting:
            diagnostics.append(_kept(live, _ways_to_retire(live.address, desired)))
    if not options.targets and (successor := next(filter(_not_running, left_out), None)):
        # Half a rename must not remove the pipeline that still works.
        hint = f"Apply {successor.address} first, or name what to delete with --target."
        return changes, diagnostics + [_kept(live, hint) for live in going]
    deletes = sorted(
        (_delete(live, desired, options, absorbed) for live in going), key=_users_first
    )
    pruned = [delete for delete in deletes if delete.address not in keeps]
    changes += [replace(delete, why=_REMOVED) for delete in deletes if delete.address in keeps]
    return changes + pruned, diagnostics + _mass_delete(pruned, owned, desired, options)


def _ways_to_retire(address: Address, desired: Desired) -> str:
    return (
        f"Delete it with --prune or {removed_entry(address, desired.owner)}.\n"
        f"Or stop owning it, with {how_to_keep(address, desired.owner)}."
    )


def _forget(live: Live, desired: Desired) -> Change:
    """Nothing is lost, so only a save that could alter the object is blocked."""
    block = None
    if not known_spec(live, desired.ignored_fields(live.address)):
        way_out = "Declare it again with its `source_types`, and apply that first."
        block = Block(Guard.DRIFT, f"it cannot be saved unchanged: {UNKNOWN}", way_out)
    return Change(live.address, Action.FORGET, _KEPT, block=block, live=live)


def _not_running(change: Change) -> bool:
    is_ready = change.live is not None and change.live.status.state == State.READY
    return change.address.kind is Kind.PIPELINE and not is_ready


def _delete(
    live: Live, desired: Desired, options: PlanOptions, absorbed: Collection[Address]
) -> Change:
    block = edited = None
    if not live.is_deleting:
        form = live_form(live, likely_request(live), desired.ignored_fields(live.address))
        edited = None if live.address in absorbed else form.edited
        block = guard_delete(live, options, listed=desired.protects(live.address), edited=edited)
        block = _in_skipped_file(live, desired) or block
    why = Why(Reason.UNDECLARED, "owned by this environment and no longer declared")
    return Change(live.address, Action.DELETE, why, block=block, edited=bool(edited), live=live)


def _in_skipped_file(live: Live, desired: Desired) -> Block | None:
    if not (file := desired.skipped_file_with(live.address.name)):
        return None
    return Block(
        Guard.SKIPPED_FILE,
        f"its name stands in {file}, which was skipped",
        "If that file is meant to declare it, mend it: `dectl validate -v` says why it was "
        "skipped. If not, list the file under `exclude` in dectl.yaml.",
    )


def _kept(live: Live, hint: str) -> Diagnostic:
    lasts = "still runs" if live.address.kind is Kind.PIPELINE else "is still on the cluster"
    return warning("undeclared", f"{live.address} is no longer declared, but {lasts}", hint=hint)


def _mass_delete(
    deletes: Sequence[Change], owned: int, desired: Desired, options: PlanOptions
) -> list[Diagnostic]:
    count = len(deletes)
    if options.allow_mass_delete or not count:
        return []
    if not desired.objects:
        why = f"no objects are declared, so pruning would delete {count} of the {owned} owned"
    elif count > MASS_DELETE_COUNT and count > MASS_DELETE_SHARE * owned:
        why = (
            f"pruning would delete {count} of {owned} owned objects, "
            f"more than {MASS_DELETE_COUNT} and more than {MASS_DELETE_SHARE:.0%}"
        )
    elif count == owned and not _is_rename(deletes, desired):
        why = "pruning would delete everything that this environment owns"
    else:
        return []
    going = ", ".join(str(change.address) for change in deletes)
    hint = "If files are missing, restore them. If this is meant, pass --allow-mass-delete."
    return [error("mass-delete", f"{why}: {going}", hint=hint)]


def _is_rename(deletes: Sequence[Change], desired: Desired) -> bool:
    """Whether each object that goes has a successor of its kind."""
    going = Counter(change.address.kind for change in deletes)
    return going <= Counter(address.kind for address in desired.objects)

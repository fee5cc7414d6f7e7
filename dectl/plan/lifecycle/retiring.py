"""The deletes and forgets of a plan: what is owned, but no longer declared."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live, State
from dectl.model.diagnostics import Diagnostic, error, warning
from dectl.model.files.desired import Desired
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.shapes import Spec
from dectl.plan.change import Action, Change, Reason
from dectl.plan.compare.edits import likely_request, live_form, loses_content
from dectl.plan.compare.written import is_edit_in_git
from dectl.plan.facts import Facts
from dectl.plan.lifecycle.entries import as_handed_over
from dectl.plan.lifecycle.fates import Fates, Goes, Stays

MASS_DELETE_COUNT = 3
MASS_DELETE_SHARE = 0.3


def plan_retirements(
    facts: Facts,
    fates: Fates,
    selected: Collection[Address],
    left_out: Sequence[Change],
    wanted: Mapping[Address, Spec],
) -> tuple[list[Change], list[Diagnostic]]:
    """Return the deletes and forgets, and a warning for each undeclared object that stays.

    `left_out` holds the changes that --target or --exclude keeps out of the plan.
    """
    changes, diagnostics = [], []
    withheld = {change.address for change in left_out}
    unfinished = None if facts.options.targets else next(filter(_is_not_running, left_out), None)
    for address, live in facts.observed.objects.items():
        is_ours = address in facts.owned or address in fates.moves
        if not is_ours or address in wanted or address not in selected:
            continue
        match fates.of(live):
            case Stays() | Goes(Action.FORGET) if live.is_deleting:
                pass
            case Stays(hint):
                diagnostics.append(_kept(live, hint))
            case Goes(Action.FORGET, why):
                changes.append(Change(address, Action.FORGET, why, live=live))
            case Goes(successor=new) if new in withheld:
                diagnostics.append(_kept(live, f"It is moved to {new}: apply that too."))
            case Goes(successor=None) if unfinished:
                # This could be the old half of a rename whose new half is left out.
                hint = f"Apply {unfinished.address} first, or name what to delete with --target."
                diagnostics.append(_kept(live, hint))
            case Goes() as fate:
                changes.append(_delete(live, fate, facts, wanted))
    changes.sort(key=_users_first)
    pruned = [change for change in changes if change.reason_code is Reason.UNDECLARED]
    if not facts.options.allow_mass_delete:
        diagnostics += _mass_delete(pruned, len(facts.owned), facts.desired)
    return changes, diagnostics


def unowned_entries(
    facts: Facts, fates: Fates, selected: Collection[Address]
) -> Iterator[Diagnostic]:
    """Warn of each entry of `moved` or `removed` that does nothing, as its object has no stamp.

    An object with another owner's stamp only shares the name, so it gets no warning.
    """

    def is_unstamped(address: Address) -> bool:
        live = facts.observed.existing(address)
        return live is not None and live.stamp is None

    for move in facts.desired.lifecycle.moved:
        is_selected = fates.unfinished_moves.get(move.old) in selected
        if is_selected and move.old not in fates.moves and is_unstamped(move.old):
            yield warning(
                "move-not-owned",
                f"{move.old} is moved to {move.new}, but stays: it has no owner stamp",
                move.location,
                "If it is yours, list it under `adopt` too: otherwise both will handle events."
                if move.old.kind is Kind.PIPELINE
                else "If it is yours, adopt it under its old name before you move it.",
            )
    for removal in facts.desired.lifecycle.removed:
        if not removal.keep and is_unstamped(removal.address):
            yield warning(
                "removal-not-owned",
                f"{removal.address} is removed, but stays: it has no owner stamp",
                removal.location,
                "To leave it, take this entry out. To delete it, first declare and adopt it.",
            )


def _delete(live: Live, fate: Goes, facts: Facts, wanted: Mapping[Address, Spec]) -> Change:
    edited, overwrites, new = None, False, fate.successor
    if not live.is_deleting:
        form = live_form(live, likely_request(live), facts.desired.ignored_fields(live.address))
        edited = form.edited if form.edited and not is_edit_in_git(live, {}, facts) else None
    if new and not live.stamp:
        # Without a stamp, only the new file tells whether the old object holds work of its own.
        same = wanted[new] | {"name": live.address.name}
        before = as_handed_over(live, same, facts.desired)
        overwrites = loses_content(before, same, facts.declarations.specs[new])
    return Change(
        live.address,
        Action.DELETE,
        fate.why,
        overwrites=overwrites,
        edited=edited,
        moved_to=new,
        live=live,
    )


def _users_first(change: Change) -> tuple[int, Address]:
    """A sort key that deletes pipelines first, then what they use, and registries last."""
    return [None, *reversed(Kind)].index(KINDS[change.address.kind].used_by), change.address


def _is_not_running(change: Change) -> bool:
    is_ready = change.live is not None and change.live.status.state == State.READY
    return change.address.kind is Kind.PIPELINE and not is_ready


def _kept(live: Live, hint: str) -> Diagnostic:
    lasts = "still runs" if live.address.kind is Kind.PIPELINE else "is still on the cluster"
    return warning("undeclared", f"{live.address} is no longer declared, but {lasts}", hint=hint)


def _mass_delete(deletes: Sequence[Change], owned: int, desired: Desired) -> list[Diagnostic]:
    count = len(deletes)
    if not count:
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

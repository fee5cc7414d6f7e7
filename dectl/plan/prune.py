"""Objects that are owned but no longer declared."""

from collections.abc import Sequence

from dectl.model.address import Kind
from dectl.model.desired import Desired
from dectl.model.diagnostics import Diagnostic, error, warning
from dectl.model.observed import Live
from dectl.plan.change import Action, Change, PlanOptions
from dectl.plan.edits import compare
from dectl.plan.guards import guard_delete

MASS_DELETE_COUNT = 3
MASS_DELETE_SHARE = 0.3


def plan_prune(
    orphans: Sequence[Live], owned: int, desired: Desired, options: PlanOptions
) -> tuple[list[Change], list[Diagnostic]]:
    if options.rollback:
        return [], [_kept(live, "A rollback never deletes.") for live in orphans]
    if not options.prune:
        hint = "Delete it with --prune, or stop owning it with `dectl forget {}`."
        return [], [
            _kept(live, hint.format(live.address)) for live in orphans if not live.is_deleting
        ]
    pipelines_first = sorted(
        orphans, key=lambda live: (live.address.kind != Kind.PIPELINE, live.address)
    )
    deletes = [_delete(live, desired, options) for live in pipelines_first]
    return deletes, _mass_delete(len(deletes), owned, desired, options)


def _delete(live: Live, desired: Desired, options: PlanOptions) -> Change:
    block = None
    if not live.is_deleting:
        untouched = compare(live, {}, desired.ignored_fields(live.address)).untouched
        block = guard_delete(live, options, edited=untouched is False)
    reason = "owned by this environment and no longer declared"
    return Change(live.address, Action.DELETE, reason, block=block, live=live)


def _kept(live: Live, hint: str) -> Diagnostic:
    lasts = "still runs" if live.address.kind is Kind.PIPELINE else "is still on the cluster"
    return warning("undeclared", f"{live.address} is no longer declared, but {lasts}", hint=hint)


def _mass_delete(
    count: int, owned: int, desired: Desired, options: PlanOptions
) -> list[Diagnostic]:
    if options.allow_mass_delete or not count:
        return []
    if not desired.objects:
        why = f"no objects are declared, so pruning would delete {count} of the {owned} owned"
    elif count > MASS_DELETE_COUNT and count > MASS_DELETE_SHARE * owned:
        why = (
            f"pruning would delete {count} of {owned} owned objects, "
            f"more than {MASS_DELETE_COUNT} and more than {MASS_DELETE_SHARE:.0%}"
        )
    else:
        return []
    hint = "If that is meant, pass --allow-mass-delete, or run `dectl destroy`."
    return [error("mass-delete", why, hint=hint)]

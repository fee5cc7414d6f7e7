"""Describing what an apply did and what failed."""

from collections.abc import Mapping, Sequence

from dectl.api import Applied, Overview
from dectl.commands.drift.findings import Problem
from dectl.model.address import Address
from dectl.model.cluster.health import Condition
from dectl.model.results import Outcome, Result
from dectl.plan.change import Action
from dectl.watch.events import EventType
from dectl.watch.reading import CommitInfo
from dectl.watch.rounds import first_few
from dectl.watch.state import Detail, Failure, Stage

Drift = Mapping[Address, Problem]
"""The drift that each object had before an apply."""

_REPAIRS = {
    Problem.DELETED: "it had been deleted on the cluster",
    Problem.EDITED: "it had been edited on the cluster",
}


def repair_note(drift: Drift, address: Address) -> str:
    """A suffix that says which change on the cluster the apply undid, if it undid one."""
    return f" ({_REPAIRS[drift[address]]})" if drift.get(address) in _REPAIRS else ""


def describe_done(applied: Applied, drift: Drift) -> dict[Address, str]:
    """Describe what the apply did to each object."""
    done = {outcome.address for outcome in applied.outcomes if outcome.result is Result.DONE}
    return {
        change.address: f"{change.action} {change.address}{repair_note(drift, change.address)}"
        for change in applied.plan.changes
        if change.address in done
    }


def failed_apply(details: Sequence[Detail], commit: CommitInfo | None) -> Failure:
    """Sum up the objects that failed. `commit` is the one that caused the failure."""
    message = first_few((f"{detail.address}: {detail.message}" for detail in details), "; ")
    return Failure(Stage.APPLY, EventType.FAILED, message, details=tuple(details), commit=commit)


def still_failing(overview: Overview) -> list[Detail]:
    """Describe the held pipelines that still fail. Empty if the plan has any other work."""
    if (plan := overview.plan) is None or plan.half_restored:
        return []
    health, stopped = (
        {status.address: status.health for status in overview.objects},
        plan.stopped_by(),
    )
    failing = []
    for change in (c for c in plan.changes if not c.block and c.address not in stopped):
        seen = health.get(change.address)
        is_held = (
            change.action is Action.VERIFY and change.live and plan.facts.failure_of(change.live)
        )
        if not (is_held and seen and seen.condition is Condition.FAILING):
            return []
        failing.append(Detail(seen.detail, address=change.address))
    return failing


def describe_failure(outcome: Outcome) -> str:
    """The outcome's message, after its result unless that is simply `failed`."""
    result = "" if outcome.result is Result.FAILED else f"{outcome.result}: "
    return result + outcome.message


def planned_again(after: Overview | None, done: list[Address]) -> list[Address]:
    """Return what was written but is planned again, because the cluster did not keep it."""
    changes = after.plan.changes if after and after.plan and after.plan.has_work else ()
    return sorted(
        {change.address for change in changes if not change.block}.intersection(done), key=str
    )

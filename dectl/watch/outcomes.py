"""Describing what an apply did, what failed, and which commit brought that."""

from collections.abc import Mapping, Sequence

from dectl.api import Applied, Overview
from dectl.commands.drift.findings import Problem
from dectl.model.address import Address
from dectl.model.cluster.health import Condition
from dectl.model.results import Outcome, Result
from dectl.plan.change import Action
from dectl.watch.events import EventType
from dectl.watch.reading import CommitInfo
from dectl.watch.rounds import abridged
from dectl.watch.state import Detail, Failure, Stage

Drift = Mapping[Address, Problem]
"""What was found on each object before an apply."""

REPAIRS = {
    Problem.DELETED: "it had been deleted on the cluster",
    Problem.EDITED: "it had been edited on the cluster",
}


def deeds(applied: Applied, drift: Drift) -> dict[Address, str]:
    """Say what was done to each object, and which change on the cluster that undid."""
    done = {each.address for each in applied.outcomes if each.result is Result.DONE}
    texts = {}
    for change in applied.plan.changes:
        if (address := change.address) in done:
            repair = f" ({REPAIRS[drift[address]]})" if drift.get(address) in REPAIRS else ""
            texts[address] = f"{change.action} {address}{repair}"
    return texts


def failed_apply(details: Sequence[Detail], commit: CommitInfo | None) -> Failure:
    """Sum up the objects that failed. `commit` is the one that brought the failure."""
    message = abridged((f"{each.address}: {each.message}" for each in details), "; ")
    return Failure(Stage.APPLY, EventType.FAILED, message, details=tuple(details), commit=commit)


def still_failing(overview: Overview) -> list[Detail]:
    """Describe the held pipelines that still fail, if judging them again is all there is to do."""
    if (plan := overview.plan) is None or plan.half_restored:
        return []
    health, stopped = {each.address: each.health for each in overview.objects}, plan.stopped_by()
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


def described(outcome: Outcome) -> str:
    """Name the result too, unless it is a plain failure."""
    result = "" if outcome.result is Result.FAILED else f"{outcome.result}: "
    return result + outcome.message


def planned_again(after: Overview | None, done: list[Address]) -> list[Address]:
    """Return what was written but is planned again, because the cluster did not keep it."""
    changes = after.plan.changes if after and after.plan and after.plan.has_work else ()
    return sorted({each.address for each in changes if not each.block}.intersection(done), key=str)

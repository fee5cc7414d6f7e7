"""The guard against a commit that lacks what was applied before it, as in a stale clone."""

from collections.abc import Mapping
from dataclasses import replace

from dectl.model.address import Address, Kind
from dectl.model.diagnostics import Diagnostic, Severity
from dectl.model.requirements import WhyMissing
from dectl.plan.change import Action, Block, Change, Guard, Plan
from dectl.plan.reasons import Reason
from dectl.plan.waves import with_waves

_KEEP_CONTENT = (Action.DEPLOY, Action.VERIFY)
_WHY = {
    WhyMissing.NEWER: "which is newer than {}",
    WhyMissing.DIVERGED: "which is not in the history of {}",
    WhyMissing.NOT_IN_CLONE: "which this clone lacks",
    WhyMissing.SHALLOW: "and this shallow clone cannot tell whether {} is older",
}


def stamped_commits(plan: Plan) -> dict[Address, str]:
    """The other commits whose work the plan could undo, by the object that each one wrote."""
    commit, owner = plan.desired.commit, plan.desired.owner
    if commit is None or plan.options.rollback or not plan.changes:
        return {}
    written = {c.address for c in plan.changes if c.action not in _KEEP_CONTENT}
    creates = any(change.action is Action.CREATE for change in plan.changes)
    return {
        address: live.stamp.commit.sha
        for address, live in sorted(plan.observed.objects.items())
        if live.stamp and live.stamp.commit and live.is_owned_by(owner) and not live.is_deleting
        if (creates or address in written) and not commit.sha.startswith(live.stamp.commit.sha)
    }


def check_older(plan: Plan, lacked: Mapping[str, WhyMissing]) -> Plan:
    """Warn of each change that may undo one of the `lacked` commits; under `require`, block it."""
    stamped = {a: sha for a, sha in stamped_commits(plan).items() if sha in lacked}
    causes = {
        change.address: change.address
        for change in plan.changes
        if change.address in stamped and _undoes(change, lacked[stamped[change.address]], plan)
    }
    # What a later commit removed has no stamp, so a create is judged by its neighbours. One that
    # matches the files proves little: a squashed branch leaves a lost commit on it for good.
    witnesses = (
        address
        for address, sha in stamped.items()
        if address in causes
        or address not in plan.desired.objects
        or lacked[sha] is WhyMissing.NEWER
    )
    if witness := next(witnesses, None):
        causes = {c.address: witness for c in plan.changes if c.action is Action.CREATE} | causes
    blocks = {
        change.address: _block(plan, change, cause, stamped[cause], lacked[stamped[cause]])
        for change in plan.changes
        if (cause := causes.get(change.address))
    }
    if not blocks:
        return plan
    if plan.desired.require:
        return _blocked(plan, blocks)
    # Many CI jobs are shallow, and would be warned at every release.
    sure = [a for a, cause in causes.items() if lacked[stamped[cause]] is not WhyMissing.SHALLOW]
    first, *others = sure or causes
    more = f" and {len(others)} more" if others else ""
    message = f"this plan may undo later work on {first}{more}: {blocks[first].why}"
    severity = Severity.WARNING if sure else Severity.NOTE
    found = Diagnostic(severity, Guard.OLDER_COMMIT.value, message, hint=blocks[first].way_out)
    return replace(plan, diagnostics=(*plan.diagnostics, found))


def _undoes(change: Change, lacked: WhyMissing, plan: Plan) -> bool:
    """A rollback may go to any commit, so its hold still ends in the usual ways."""
    is_held = change.live and change.live.is_held
    ends_hold = is_held and (plan.options.release_hold or change.reason_code is Reason.STAMP)
    return change.action not in _KEEP_CONTENT and (lacked is WhyMissing.NEWER or not ends_hold)


def _block(plan: Plan, change: Change, cause: Address, sha: str, lacked: WhyMissing) -> Block:
    assert plan.desired.commit
    ours, environment = plan.desired.commit.sha[:12], plan.desired.owner.environment
    subject = "it" if cause == change.address else cause
    why = f"{subject} was applied from {sha}, {_WHY[lacked].format(ours)}"
    if lacked is WhyMissing.SHALLOW:
        way_out = "Fetch the whole history: `git fetch --unshallow`, or `fetch-depth: 0` in CI."
    elif change.action is Action.FORGET:
        way_out = (
            "Pull or merge that commit. "
            f"To stop owning it anyway, use `dectl forget -e {environment} {cause}`."
        )
    elif change.moved_to:  # destroying it now could leave neither object running
        way_out = f"Pull or merge that commit. It must stay until {change.moved_to} is Ready."
    elif change.disowns:
        way_out = (
            "Pull or merge that commit. "
            f"If it is meant to go, use `dectl destroy -e {environment} --target {cause}`."
        )
    else:
        way_out = (
            "Pull or merge that commit. To go back on purpose, or after a force push, "
            f"use `dectl rollback -e {environment} --to {ours}`."
        )
    return Block(Guard.OLDER_COMMIT, why, way_out)


def _blocked(plan: Plan, blocks: Mapping[Address, Block]) -> Plan:
    changes = [replace(c, block=c.block or blocks.get(c.address)) for c in plan.changes]
    needed = {need for change in changes if not change.block for need in change.needs}
    kept = (c for c in changes if c.address.kind is not Kind.SECRET or c.address in needed)
    return with_waves(replace(plan, changes=tuple(kept)))

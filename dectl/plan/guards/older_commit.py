"""The guard against a commit that lacks what was applied before it, as in a stale clone."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from dectl.model.address import Address
from dectl.model.diagnostics import Diagnostic, Severity
from dectl.model.files.settings import WhyMissing
from dectl.plan.change import Action, Block, Change, Reason
from dectl.plan.facts import Facts
from dectl.plan.guards.context import Context

_KEEP_CONTENT = (Action.DEPLOY, Action.VERIFY)
_WHY = {
    WhyMissing.NEWER: "which is newer than {}",
    WhyMissing.DIVERGED: "which is not in the history of {}",
    WhyMissing.NOT_IN_CLONE: "which this clone lacks",
    WhyMissing.SHALLOW: "and this shallow clone cannot tell whether {} is older",
}


def stamped_commits(facts: Facts, changes: Collection[Change]) -> dict[Address, str]:
    """Map each object whose last write these changes could undo to the commit in its stamp."""
    commit = facts.desired.commit
    if commit is None or facts.options.rollback or not changes:
        return {}
    written = {change.address for change in changes if change.action not in _KEEP_CONTENT}
    creates = any(change.action is Action.CREATE for change in changes)
    return {
        address: live.stamp.commit.sha
        for address, live in sorted(facts.owned.items())
        if live.stamp and live.stamp.commit and not live.is_deleting
        if (creates or address in written) and not commit.sha.startswith(live.stamp.commit.sha)
    }


def undoes_later_work(change: Change, context: Context) -> Block | None:
    """Block a change that may undo a commit which is not in the history of the planned one."""
    evidence = context.once(_evidence).get(change.address)
    return _block(context.facts, change, evidence) if evidence else None


def older_commit_warning(facts: Facts, changes: Collection[Change]) -> Iterator[Diagnostic]:
    """Warn once of what this guard would block. It only blocks when `require` is set."""
    context = Context(facts, {change.address: change for change in changes})
    if facts.desired.require or not (suspects := _evidence(context)):
        return
    # Many CI jobs are shallow, and would be warned at every release.
    sure = [a for a, evidence in suspects.items() if evidence.why is not WhyMissing.SHALLOW]
    first, *others = sure or suspects
    block = _block(facts, context.changes[first], suspects[first])
    more = f" and {len(others)} more" if others else ""
    message = f"this plan may undo later work on {first}{more}: {block.why}"
    severity = Severity.WARNING if sure else Severity.NOTE
    yield Diagnostic(severity, "older-commit", message, hint=block.way_out)


class _Evidence(NamedTuple):
    """A live object that was stamped by a missing commit."""

    address: Address
    sha: str
    why: WhyMissing


def _evidence(context: Context) -> dict[Address, _Evidence]:
    """For each change that may undo a missing commit, the stamp that shows it."""
    facts, changes = context.facts, context.changes.values()
    if not facts.missing_commits:
        return {}
    stamped = {
        address: _Evidence(address, sha, facts.missing_commits[sha])
        for address, sha in stamped_commits(facts, changes).items()
        if sha in facts.missing_commits
    }
    undoing = {
        change.address: evidence
        for change in changes
        if (evidence := stamped.get(change.address)) and _undoes(change, evidence.why, facts)
    }
    # An object that a later commit removed has no stamp, so a create is judged by other objects.
    # Objects that match the files are weak evidence: a squash merge also loses their commit.
    for address, evidence in stamped.items():
        is_undeclared = address not in facts.desired.objects
        if address in undoing or is_undeclared or evidence.why is WhyMissing.NEWER:
            return {c.address: evidence for c in changes if c.action is Action.CREATE} | undoing
    return undoing


def _undoes(change: Change, why: WhyMissing, facts: Facts) -> bool:
    """Whether a change may undo the missing commit.

    Ending a hold counts only if that commit is newer, since a rollback may go to any commit.
    """
    is_held = change.live and change.live.is_held
    ends_hold = is_held and (facts.options.release_hold or change.reason_code is Reason.STAMP)
    return change.action not in _KEEP_CONTENT and (why is WhyMissing.NEWER or not ends_hold)


def _block(facts: Facts, change: Change, evidence: _Evidence) -> Block:
    assert facts.desired.commit
    ours, environment = facts.desired.commit.sha[:12], facts.desired.owner.environment
    cause = evidence.address
    subject = "it" if cause == change.address else cause
    why = f"{subject} was applied from {evidence.sha}, {_WHY[evidence.why].format(ours)}"
    if evidence.why is WhyMissing.SHALLOW:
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
    return Block(why, way_out)

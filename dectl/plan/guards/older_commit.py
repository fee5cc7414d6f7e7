"""The guard against a commit that lacks what was applied before it, as in a stale clone."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from dectl.model.address import Address, Kind
from dectl.model.diagnostics import Diagnostic, Severity
from dectl.model.files.settings import WhyMissing
from dectl.plan.change import Action, Block, Change, Reason
from dectl.plan.facts import Facts
from dectl.plan.guards.context import Context

_WHY = {
    WhyMissing.NEWER: "which is newer than {}",
    WhyMissing.DIVERGED: "which is not in the history of {}",
    WhyMissing.NOT_IN_CLONE: "which this clone lacks",
    WhyMissing.SHALLOW: "and this shallow clone cannot tell whether {} is older",
    WhyMissing.NO_GIT: "and these files are not in Git, so they may be older",
}


def stamped_commits(facts: Facts, changes: Collection[Change]) -> dict[Address, str]:
    """Map each object whose last write these changes could undo to the commit in its stamp."""
    commit = facts.desired.commit
    if commit is None or facts.options.rollback or not changes:
        return {}
    written = {change.address for change in changes if not change.keeps_content}
    creates = any(change.action is Action.CREATE for change in changes)
    return {
        address: live.stamp.commit.sha
        for address, live in sorted(facts.owned.items())
        if live.stamp and live.stamp.commit and not live.is_deleting
        if (creates or address in written) and not commit.sha.startswith(live.stamp.commit.sha)
    }


def undoes_later_work(change: Change, context: Context) -> Block | None:
    """Block every change of a commit that lacks the one that was applied last.

    Stamps from 0.2 have no commit time, so the last commit is unknown. Then a change is blocked
    only under `require`, and only if a stamp shows that it may undo a missing commit.
    """
    facts = context.facts
    if last := facts.last_applied:
        why = facts.missing_commits.get(last.sha)
        if why is None or change.address.kind is Kind.SECRET or not _undoes(change, why, facts):
            return None
        return _block(facts, change, _Evidence(None, last.sha, why))
    evidence = context.once(_evidence).get(change.address) if facts.desired.require else None
    return _block(facts, change, evidence) if evidence else None


def older_commit_warning(facts: Facts, changes: Collection[Change]) -> Iterator[Diagnostic]:
    """Warn once of what `undoes_later_work` would block if `require` were set."""
    context = Context(facts, {change.address: change for change in changes})
    if facts.desired.require or facts.last_applied or not (suspects := _evidence(context)):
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
    """A missing commit, and the live object that it stamped if that is what shows it."""

    address: Address | None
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
    return not change.keeps_content and (why is WhyMissing.NEWER or not ends_hold)


def _block(facts: Facts, change: Change, evidence: _Evidence) -> Block:
    ours = facts.desired.commit.sha[:12] if facts.desired.commit else ""
    subject = "it" if evidence.address == change.address else evidence.address or "this environment"
    why = f"{subject} was applied from {evidence.sha}, {_WHY[evidence.why].format(ours)}"
    if evidence.why is WhyMissing.NO_GIT:
        return Block(why, "Apply from a clone of the repository.")
    if evidence.why is WhyMissing.SHALLOW:
        return Block(
            why, "Apply the branch's tip, or fetch the whole history with `git fetch --unshallow`."
        )
    if change.action is Action.FORGET:
        instead = f"To stop owning it anyway, use {facts.command('forget', change.address)}."
    elif change.moved_to:  # destroying it now could leave neither object running
        instead = f"It must stay until {change.moved_to} is Ready."
    elif change.disowns:
        instead = (
            f"If it is meant to go, use {facts.command('destroy', '--target', change.address)}."
        )
    else:
        instead = f"To go back on purpose, use {facts.command('rollback', '--to', ours)}."
    return Block(why, f"Pull or merge that commit. {instead}")

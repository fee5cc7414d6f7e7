"""The commands that settle a drift finding, as arguments to `dectl`."""

import glob
from collections.abc import Iterator
from dataclasses import dataclass

from dectl.model.address import Address, Kind
from dectl.model.stamp import NEWER_DECTL
from dectl.plan.drift import Drift, DriftFinding, Problem
from dectl.plan.written import Reach

Command = tuple[str, ...]


@dataclass(frozen=True)
class Remedy:
    keep: Command = ()
    discard: Command = ()
    repair: Command = ()
    """For a finding with no edit to choose about."""
    also_discards: tuple[Address, ...] = ()
    advice: str | None = None


def remedy(finding: DriftFinding, drift: Drift) -> Remedy:
    address, problem = finding.address, finding.problem
    declared = drift.plan.desired.objects.get(address)
    live = drift.plan.observed.objects.get(address)
    is_only_saved = finding.reach is Reach.SAVED and live is not None and live.deployed is not None
    keep = ("import", str(address), *(["--saved"] if is_only_saved else []))
    if live and live.stamp and live.stamp.owner == NEWER_DECTL:
        return Remedy(advice="Upgrade dectl.")
    if declared is None:
        if problem is Problem.EDITED:
            delete = ("apply", "--prune", "--overwrite-drift", *_target(address))
            return Remedy(keep, delete, advice="No file declares it, so discarding deletes it.")
        return Remedy(advice="No file declares it. Declare it and apply, or stop using it.")
    if hold := drift.held.get(address):
        if problem is not Problem.EDITED or hold.commit is None:
            return Remedy(advice="It is held by a rollback: roll it back further, or fix Git.")
        back = ("rollback", str(address), "--to", hold.commit.sha, "--overwrite-drift")
        return Remedy(keep, back)
    apply, others = _apply(address, drift)
    if problem is Problem.DELETED:
        removal = f"To keep it deleted, remove it from {declared.location.file}."
        return Remedy(discard=apply, also_discards=others, advice=removal)
    if problem is Problem.UNHEALTHY:
        if address.kind is not Kind.PIPELINE or any(map(_has_edit, _about(address, drift))):
            return Remedy(advice="Fix the cause that the cluster reports.")
        return Remedy(repair=apply, also_discards=others)
    if not _has_edit(finding):
        return Remedy(repair=apply, also_discards=others)
    advice = None if problem is not Problem.UNSTAMPED else "After an import, apply with --adopt."
    return Remedy(keep, apply, also_discards=others, advice=advice)


def _apply(address: Address, drift: Drift) -> tuple[Command, tuple[Address, ...]]:
    """Return the apply that restores an object, and the other edits that it cannot spare.

    Pipelines follow what they use, and a targeted pipeline brings along all that it uses.
    """
    uses = drift.declared_uses
    to_decide = (found for found in drift.findings if found.problem is not Problem.UNHEALTHY)
    spared = {found.address for found in to_decide} | drift.held.keys()
    targets = [address, *sorted(u for u in uses if address in uses[u] and u not in spared)]
    reached = set(targets).union(*(uses.get(target, ()) for target in targets))
    settled = [found for found in drift.findings if found.address in reached]
    flags = dict.fromkeys(flag for found in settled for flag in _flags(found, drift))
    words = (word for option in (*flags, *map(_target, targets)) for word in option)
    others = (found.address for found in settled if found.address != address and _has_edit(found))
    return ("apply", *words), tuple(others)


def _flags(finding: DriftFinding, drift: Drift) -> Iterator[Command]:
    live = drift.plan.observed.objects.get(finding.address)
    if finding.problem is Problem.UNSTAMPED:
        yield ("--adopt",)
    if finding.problem is Problem.OTHER_OWNER and live and live.stamp:
        yield ("--adopt-from", str(live.stamp.owner))
    if _has_edit(finding):
        yield ("--overwrite-drift",)


def _has_edit(finding: DriftFinding) -> bool:
    return finding.problem is Problem.EDITED or bool(finding.differences)


def _about(address: Address, drift: Drift) -> list[DriftFinding]:
    return [found for found in drift.findings if found.address == address]


def _target(address: Address) -> Command:
    return "--target", glob.escape(str(address))

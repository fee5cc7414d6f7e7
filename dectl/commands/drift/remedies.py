"""The commands that settle a drift finding."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dectl.commands.drift.findings import Drift, DriftFinding, Problem
from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.command import RECREATE, Command, dectl
from dectl.model.stamp import NEWER_DECTL
from dectl.plan.compare.written import Reach

_Arguments = tuple[str | Address, ...]

_IF_STUCK = "An image may be missing, or never become ready. Fix that, or roll the pipeline back."
_IF_RELEASE_FAILED = (
    "Its release is held. Fix or revert that in Git; if the cause lay elsewhere, apply again."
)


@dataclass(frozen=True)
class Remedy:
    keep: Command | None = None
    discard: Command | None = None
    repair: Command | None = None
    """For a finding that is no edit, so that there is nothing to keep or discard."""
    also_discards: tuple[Address, ...] = ()
    advice: str | None = None


class Remedies:
    """Finds each finding's remedy. It builds an index, as every object may have a finding."""

    def __init__(self, drift: Drift, options: Sequence[str]) -> None:
        """Every command ends in `options`."""
        self._held, self._plan, self._options = drift.held, drift.plan, options
        self._findings: dict[Address, list[DriftFinding]] = defaultdict(list)
        for finding in drift.findings:
            self._findings[finding.address].append(finding)
        self._uses = drift.plan.facts.declarations.uses
        self._blocked = {
            change.address: change.block
            for change in drift.plan.changes
            if change.block and change.block.guard == "hold"
        }
        undecided = {
            finding.address for finding in drift.findings if not finding.problem.is_of_health
        }
        self._free_users: dict[Address, list[Address]] = defaultdict(list)
        for user in sorted(
            self._uses.keys() - undecided - drift.held.keys() - self._blocked.keys()
        ):
            for used in self._uses[user]:
                self._free_users[used].append(user)

    def of(self, finding: DriftFinding) -> Remedy:
        if finding.advice:
            return Remedy(advice=finding.advice)
        address, problem = finding.address, finding.problem
        declared = self._plan.desired.objects.get(address)
        live = self._plan.observed.objects.get(address)
        is_only_saved = (
            finding.reach is Reach.SAVED and live is not None and live.deployed is not None
        )
        keep = self._command("Keep", "import", address, *(["--saved"] if is_only_saved else []))
        if live and live.stamp and live.stamp.owner == NEWER_DECTL:
            return Remedy(advice="Upgrade dectl.")
        if declared is None:
            new = self._plan.desired.lifecycle.successors.get(address)
            if problem is Problem.EDITED and new:
                move = self._command("Discard", "apply", "--overwrite-drift", *_target(address))
                by_hand = f"It is moved to {new}. To keep the edit, first make it in that file."
                return Remedy(discard=move, advice=by_hand)
            if problem is Problem.EDITED:
                prune = ("apply", "--prune", "--overwrite-drift", *_target(address))
                delete = self._command("Discard", *prune)
                return Remedy(keep, delete, advice="No file declares it, so discarding deletes it.")
            return Remedy(advice="No file declares it. Declare it and apply, or stop using it.")
        if hold := self._held.get(address):
            if problem is not Problem.EDITED or hold.commit is None:
                return Remedy(advice="It is held by a rollback: roll it back further, or fix Git.")
            back = ("rollback", address, "--to", hold.commit.sha, "--overwrite-drift")
            return Remedy(keep, self._command("Discard", *back))
        if block := self._blocked.get(address):
            why = f"No apply restores it, as {block.why}. {block.way_out}"
            return Remedy(keep if _has_edit(finding) else None, advice=why)
        if problem is Problem.UNHEALTHY and live and self._has_failed_its_release(live):
            can_go_back = live.stamp and live.stamp.previous
            rollback = self._command("Repair", "rollback", address) if can_go_back else None
            return Remedy(repair=rollback, advice=_IF_RELEASE_FAILED)
        apply, others = self._apply(address)
        if problem is Problem.DELETED:
            removal = f"To keep it deleted, remove it from {declared.location.file}."
            recreate = self._command(RECREATE, *apply)
            return Remedy(discard=recreate, also_discards=others, advice=removal)
        if problem.is_of_health and (
            address.kind is not Kind.PIPELINE or any(map(_has_edit, self._findings[address]))
        ):
            return Remedy(advice="Fix the cause that the cluster reports.")
        if not _has_edit(finding):
            advice = _IF_STUCK if problem is Problem.STUCK else None
            return Remedy(
                repair=self._command("Repair", *apply), also_discards=others, advice=advice
            )
        advice = "After an import, apply with --adopt." if problem is Problem.UNSTAMPED else None
        return Remedy(keep, self._command("Discard", *apply), also_discards=others, advice=advice)

    def _has_failed_its_release(self, live: Live) -> bool:
        return live.address.kind is Kind.PIPELINE and bool(self._plan.facts.failure_of(live))

    def _command(self, label: str, *arguments: str | Address) -> Command:
        return dectl(label, *arguments, *self._options)

    def _apply(self, address: Address) -> tuple[_Arguments, tuple[Address, ...]]:
        """Return the apply that restores an object, and the other edits that it discards too.

        Pipelines follow what they use, and a targeted pipeline brings along all that it uses.
        """
        targets = [address, *self._free_users[address]]
        reached = set(targets).union(*(self._uses.get(target, ()) for target in targets))
        settled = [finding for other in sorted(reached) for finding in self._findings[other]]
        flags = dict.fromkeys(flag for finding in settled for flag in self._flags(finding))
        words = (word for option in (*flags, *map(_target, targets)) for word in option)
        others = (
            finding.address
            for finding in settled
            if finding.address != address and _has_edit(finding)
        )
        return ("apply", *words), tuple(others)

    def _flags(self, finding: DriftFinding) -> Iterator[_Arguments]:
        live = self._plan.observed.objects.get(finding.address)
        if finding.problem is Problem.UNSTAMPED:
            yield ("--adopt",)
        if finding.problem is Problem.OTHER_OWNER and live and live.stamp:
            yield ("--adopt-from", str(live.stamp.owner))
        if _has_edit(finding):
            yield ("--overwrite-drift",)


def _has_edit(finding: DriftFinding) -> bool:
    return finding.problem is Problem.EDITED or bool(finding.differences)


def _target(address: Address) -> _Arguments:
    return "--target", address

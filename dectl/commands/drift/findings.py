"""What happened on the cluster that Git did not ask for, as a view of a plan."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from dectl.model.address import Address, Kind
from dectl.model.canonical import canonical
from dectl.model.cluster.observed import Live, State
from dectl.model.forms.shapes import Spec, value_at
from dectl.model.record import Cause
from dectl.model.results import FieldChange
from dectl.model.stamp import Stamp
from dectl.plan.change import Action, Change, Reason, Why
from dectl.plan.compare.edits import live_form, loses_content
from dectl.plan.compare.written import CommitReader, EditedField, Edits, Reach
from dectl.plan.deletions import Deletions
from dectl.plan.holds import with_names
from dectl.plan.lifecycle.entries import removed_entry
from dectl.plan.plan import Plan


class Problem(StrEnum):
    EDITED = "edited"
    DELETED = "deleted"
    UNSTAMPED = "unstamped"
    OTHER_OWNER = "other-owner"
    UNHEALTHY = "unhealthy"
    STUCK = "stuck"
    TWIN = "twin"
    CANNOT_TELL = "cannot-tell"

    @property
    def is_of_health(self) -> bool:
        return self in (Problem.UNHEALTHY, Problem.STUCK)


@dataclass(frozen=True)
class DriftFinding:
    address: Address
    problem: Problem
    detail: str
    reach: Reach | None = None
    fields: tuple[EditedField, ...] = ()
    """What is known to have been edited on the cluster."""
    differences: tuple[FieldChange, ...] = ()
    """From the cluster to Git, where it is not known which of them changed."""
    advice: str | None = None
    """For a twin, how to retire it."""


@dataclass(frozen=True)
class Drift:
    findings: tuple[DriftFinding, ...]
    held: Mapping[Address, Stamp]
    not_applied: Mapping[Address, Why]
    """Why each of these waits for an apply."""
    plan: Plan = field(repr=False)
    uncommitted: Mapping[Address, Stamp] = field(default_factory=dict)
    """Last applied from uncommitted files or with --var, and not known to be in Git since."""


def used_by_owned(plan: Plan) -> set[Address]:
    """Return the functions and triggers that this environment's live pipelines name."""
    pipelines = plan.observed.pipelines_of(plan.desired.owner).values()
    return {used for live in pipelines for used in live.uses if used.kind is not Kind.SECRET}


class DriftSurvey:
    def __init__(
        self,
        plan: Plan,
        live: Mapping[Address, Live],
        past: CommitReader,
        stuck: Mapping[Address, str],
    ) -> None:
        self.plan, self.past, self.stuck = plan, past, stuck
        self.declared, self.live = plan.desired.objects, live
        self.changes = {change.address: change for change in plan.changes}
        self.deletions = Deletions(plan, live, past)
        self.owned = {
            address: live.stamp
            for address, live in sorted(self.live.items())
            if live.stamp and live.is_owned_by(plan.desired.owner) and not live.is_deleting
        }

    def drift(self) -> Drift:
        addresses = sorted({*self.declared, *self.owned, *used_by_owned(self.plan)})
        findings = tuple(finding for address in addresses for finding in self._findings(address))
        held = {address: stamp for address, stamp in self.owned.items() if stamp.held}
        drifted = {finding.address for finding in findings}
        waiting = {
            address: self._why_waiting(change)
            for address, change in self.changes.items()
            if address not in drifted and address not in held and not _only_follows(change, drifted)
        } | {
            address: self._why_undeclared(address)
            for address in self.owned
            if address not in self.declared and address not in self.changes
        }
        return Drift(findings, held, waiting, self.plan, self._uncommitted())

    def _uncommitted(self) -> dict[Address, Stamp]:
        """Objects last applied from uncommitted files, unless those have been committed since."""
        commit = self.plan.desired.commit
        in_git = self.declared.keys() - self.changes.keys() if commit and not commit.dirty else ()
        return {
            address: stamp
            for address, stamp in self.owned.items()
            if stamp.commit and stamp.commit.dirty and address not in in_git
        }

    def _findings(self, address: Address) -> Iterator[DriftFinding]:
        live = self.live.get(address)
        if live is None or live.is_deleting:
            if evidence := self.deletions.evidence(address):
                yield DriftFinding(address, Problem.DELETED, evidence)
            return
        if _changes_hands(self.changes.get(address)):
            return
        if address in self.owned:
            if edit := self._edit(live, self.owned[address]):
                yield edit
        elif address in self.declared:
            yield self._not_ours(live)
        else:
            return
        if live.status.state == State.ERROR:
            yield DriftFinding(address, Problem.UNHEALTHY, str(live.status))
        elif detail := self._failed_release(live):
            yield DriftFinding(address, Problem.UNHEALTHY, detail)
        if address in self.stuck:
            yield DriftFinding(address, Problem.STUCK, self.stuck[address])

    def _failed_release(self, live: Live) -> str | None:
        """Say why the release that a pipeline still runs failed. Its status reports a crash."""
        failure = self.plan.facts.failure_of(live) if live.address.kind is Kind.PIPELINE else None
        if failure is None or failure.cause is Cause.CRASH:
            return None
        return f"{with_names(failure, self.plan.facts).why}, and it still runs that release"

    def _edit(self, live: Live, stamp: Stamp) -> DriftFinding | None:
        address, change = live.address, self.changes.get(live.address)
        if change is None and address in self.declared:
            return None
        wanted = change.write.spec if change and change.write else {}
        untouched = live_form(live, wanted, self.plan.desired.ignored_fields(address)).untouched
        if untouched:
            return None
        differences = self._differences(live)
        edits = Edits(live, stamp, wanted, self.plan.desired, self.plan.observed, self.past)
        if untouched is None:
            why = "its stamp was made with other `ignore` rules, or by another dectl"
            finding = DriftFinding(address, Problem.CANNOT_TELL, why, differences=differences)
            return finding if differences and not stamp.held and edits.fields() != () else None
        saved_differs = not wanted or self._loses_content(live, wanted)
        if not saved_differs and live.deployed in (None, live.spec):
            return None
        since = (
            f"since dectl wrote commit {stamp.commit}" if stamp.commit else "since dectl wrote it"
        )
        fields = edits.fields()
        if fields:
            return DriftFinding(address, Problem.EDITED, since, _reach_of(fields), fields)
        if fields is None and (differences or not wanted):
            why = f"{since}; the old values cannot be recovered from this clone"
            return DriftFinding(
                address, Problem.EDITED, why, _reach_without_fields(live), (), differences
            )
        return None

    def _not_ours(self, live: Live) -> DriftFinding:
        differences = self._differences(live)
        if live.stamp:
            why = f"it is stamped by {live.stamp.owner}"
            return DriftFinding(live.address, Problem.OTHER_OWNER, why, differences=differences)
        why = "its stamps were erased, as by a vastde update without tags, or it was never adopted"
        return DriftFinding(live.address, Problem.UNSTAMPED, why, differences=differences)

    def _differences(self, live: Live) -> tuple[FieldChange, ...]:
        """The fields that the plan would change, except dectl's stamps, fingerprints and pins."""
        change = self.changes.get(live.address)
        if not (change and change.write and self._loses_content(live, change.write.spec)):
            return ()
        return tuple(
            difference
            for difference in change.fields
            if difference.path[0] not in ("stamp", "inputs")
            and not self._follows_git(difference, change)
        )

    def _follows_git(self, difference: FieldChange, change: Change) -> bool:
        """Whether a difference is only a pin that dectl adds, or moves with its function."""
        match difference.path:
            case ("manifest", "function_deployments", _, "revision"):
                explicit = value_at(self._file_form(change.address), difference.path)
                is_pending = not isinstance(difference.after, int)
                return explicit is None and (difference.before is None or is_pending)
        return False

    def _why_undeclared(self, address: Address) -> Why:
        entry = removed_entry(address, self.plan.desired.owner)
        return Why(Reason.UNDECLARED, f"no longer declared; --prune deletes it, as does {entry}")

    def _why_waiting(self, change: Change) -> Why:
        if change.disowns:
            return change.why
        if change.block and change.block.guard == "hold":
            return Why(change.reason_code, f"{change.reason}; blocked by a hold")
        live = change.live
        if live is None:
            return Why(Reason.NEW, "not on the cluster")
        if change.edited:
            both = "changed in Git, which also holds the cluster's edit: use --overwrite-drift"
            return Why(Reason.EDITED, both)
        if live.status.state == State.IN_PROGRESS and not change.fields:
            return Why(Reason.NOT_READY, "its rollout is in progress")
        return change.why

    def _loses_content(self, live: Live, wanted: Spec) -> bool:
        return loses_content(live, wanted, self._file_form(live.address))

    def _file_form(self, address: Address) -> Spec:
        return canonical(address.kind, self.declared[address].document)


def _changes_hands(change: Change | None) -> bool:
    """Whether dectl.yaml adopts or forgets the object. That is a pending change, not drift."""
    if change is None or change.block:
        return False
    return change.action is Action.FORGET or change.reason_code is Reason.NOT_OWNED


def _only_follows(change: Change, drifted: set[Address]) -> bool:
    """Whether a pipeline is planned for no other reason than the drift of what it uses."""
    is_running = change.live is not None and change.live.runs_latest
    follows = all(
        difference.path[0] == "inputs" or difference.after_note for difference in change.fields
    )
    inputs = {difference.path[1] for difference in change.fields if difference.path[0] == "inputs"}
    causes = {str(address) for address in drifted & change.needs}
    return is_running and follows and bool(causes) and inputs <= causes


def _reach_of(fields: tuple[EditedField, ...]) -> Reach | None:
    reaches = {edit.reach for edit in fields}
    return reaches.pop() if len(reaches) == 1 else Reach.BOTH


def _reach_without_fields(live: Live) -> Reach | None:
    if live.address.kind is not Kind.PIPELINE:
        return None
    if live.deployed is None:
        return Reach.SAVED
    return Reach.DEPLOYED if live.deployed == live.spec else Reach.UNKNOWN

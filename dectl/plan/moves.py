"""Renames. The cluster has none, so a move is a create, and a delete that waits for it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain

from dectl.model.address import Address, Kind
from dectl.model.canonical import Spec
from dectl.model.desired import Desired
from dectl.model.diagnostics import Diagnostic, warning
from dectl.model.kinds.trigger import FILTERS
from dectl.model.naming import in_files
from dectl.model.observed import Live, Observed
from dectl.model.pipeline import references
from dectl.plan.change import Action, Block, Change, Guard, Plan, PlanOptions
from dectl.plan.edits import loses_content
from dectl.plan.entries import as_handed_over, handover, with_adoptions
from dectl.plan.guards import guard_ownership
from dectl.plan.reasons import Reason, Why

Needs = Mapping[Address, frozenset[Address]]

_IDENTIFYING = ("artifact_source", "cron_schedule", "source_bucket", "events", *FILTERS)


class Moves:
    """The entries of `moved` that still have work to do. A rollback, never deleting, has none."""

    def __init__(self, desired: Desired, observed: Observed, options: PlanOptions) -> None:
        self._desired, self._live, self._options = desired, observed.objects, options
        entries = {} if options.rollback else desired.lifecycle.successors
        self._lingering = {
            old: new
            for old, new in entries.items()
            if old in self._live and new in desired.objects and not desired.lifecycle.keeps.get(old)
        }
        # An environment may meet an adoption and the rename that followed it in one apply.
        self.pending = {
            old: new
            for old, new in self._lingering.items()
            if self._live[old].is_owned_by(desired.owner)
            or (old.kind is Kind.PIPELINE and self._is_claimed(old, new))
        }
        moving = (self._live[old] for old in self.pending)
        self.adopted = [live for live in moving if not live.is_owned_by(desired.owner)]

    def _is_claimed(self, old: Address, new: Address) -> bool:
        """A wrong `from` must block the move, not leave the old pipeline beside the new one."""
        if new not in self._live and handover(self._desired, old):
            return True
        granted = with_adoptions(PlanOptions(), self._desired, old)
        return not guard_ownership(self._live[old], self._desired.owner, granted, differs=False)

    def tied(self, needs: Needs) -> Needs:
        """For --target and --exclude: half of a pipeline's move would leave two of it, or none."""
        tied = dict(needs)
        for old, new in self.pending.items():
            tied[old] = needs[new] | {new}
            if new.kind is Kind.PIPELINE:
                tied[new] |= {old}
        return tied

    def due(self, left_out: Iterable[Change]) -> dict[Address, Address]:
        """The new object is Ready already unless it has a change, which the plan must then hold."""
        withheld = {change.address for change in left_out}
        return {old: new for old, new in self.pending.items() if new not in withheld}

    def explained(self, changes: Iterable[Change]) -> Iterator[Change]:
        former = {new: old for old, new in self.pending.items()}
        for change in changes:
            if change.action is Action.CREATE and (old := former.get(change.address)):
                yield replace(change, why=Why(Reason.NEW, f"moved from {old}"))
            else:
                yield change

    def guarded(
        self, delete: Change, wanted: Mapping[Address, Spec], declared: Mapping[Address, Spec]
    ) -> Change:
        """Without a stamp, only the new file tells whether the old object holds work of its own."""
        live, new, block = delete.live, delete.moved_to, delete.block
        if not (live and new) or live.is_deleting:
            return delete
        options = with_adoptions(self._options, self._desired, live.address)
        if refusal := guard_ownership(live, self._desired.owner, options, differs=False):
            return replace(delete, block=refusal)
        if options.overwrite_drift:
            return delete
        way_out = f"Make sure that the file of {new} has all you need, and use --overwrite-drift."
        if block and block.guard is Guard.DRIFT:
            return replace(delete, block=replace(block, way_out=way_out))
        if block or live.stamp:
            return delete
        same = wanted[new] | {"name": live.address.name}
        if loses_content(as_handed_over(live, same, self._desired), same, declared[new]):
            block = Block(Guard.DRIFT, f"it has no owner stamp, and differs from {new}", way_out)
        return replace(delete, block=block)

    def not_ours(self, selected: Collection[Address]) -> Iterator[Diagnostic]:
        """A name that another owner has taken since is no concern of the entry."""
        for move in self._desired.lifecycle.moved:
            live = self._live.get(move.old)
            is_selected = self._lingering.get(move.old) in selected and move.old not in self.pending
            if live and is_selected and not (live.stamp or live.is_deleting):
                yield warning(
                    "move-not-owned",
                    f"{move.old} is moved to {move.new}, but stays: it has no owner stamp",
                    move.location,
                    "If it is yours, list it under `adopt` too: otherwise both will handle events."
                    if move.old.kind is Kind.PIPELINE
                    else "If it is yours, adopt it under its old name before you move it.",
                )


def twins(plan: Plan) -> Iterator[Diagnostic]:
    """Pipelines that the plan leaves running under two names."""
    settled = {*plan.desired.objects, *(change.address for change in plan.changes)}
    kept = [
        live
        for address, live in plan.observed.pipelines_of(plan.desired.owner).items()
        if address not in settled and not live.is_deleting
    ]
    if plan.options.rollback:
        return _undone_moves(plan, kept)
    return chain(_bare_renames(plan, kept), _missed_handovers(plan))


def renamed_since(plan: Plan) -> dict[Address, Address]:
    """Map each object that a rollback's commit knows by an earlier name to that name."""
    last_of, declared = plan.desired.lifecycle.successors, plan.desired.objects
    earlier = {new: old for old, new in last_of.items() if old in declared and old in plan.selected}
    return {
        address: old
        for address in sorted({*last_of, *earlier})
        if address not in declared and (old := earlier.get(last_of.get(address, address)))
    }


def _undone_moves(plan: Plan, kept: Iterable[Live]) -> Iterator[Diagnostic]:
    earlier = renamed_since(plan)
    for new in (live.address for live in kept if live.address in earlier):
        yield warning(
            "move-undone",
            f"{earlier[new]} has since been moved to {new}, so both will handle every event",
            hint=f"A rollback never deletes. Stop the newer with `dectl destroy --target {new}`.\n"
            "When you revert the rename in Git, swap `from` and `to` in its `moved` entries.",
        )


def _missed_handovers(plan: Plan) -> Iterator[Diagnostic]:
    moved_to = {change.moved_to for change in plan.changes}
    for change in plan.changes:
        is_new = change.rolls and change.live is None and change.address not in moved_to
        if is_new and (entry := handover(plan.desired, change.address)):
            yield warning(
                "nothing-to-adopt",
                f"{change.address} is adopted from {entry.former_owner}, "
                "but is not on the cluster, so it is created",
                entry.location,
                "If it runs under an earlier name or another prefix, both will handle every event.",
            )


def _bare_renames(plan: Plan, kept: Iterable[Live]) -> Iterator[Diagnostic]:
    desired, successors = plan.desired, plan.desired.lifecycle.successors
    written = {change.address: change.write.spec for change in plan.changes if change.write}

    def identity(address: Address) -> object:
        """By what it does, since it may be renamed along with the pipeline."""
        address = successors.get(address, address)
        live = plan.observed.objects.get(address)
        spec = written.get(address) or (live.spec if live else {})
        return tuple(map(spec.get, _IDENTIFYING)) if spec else address

    def work(pipeline: Spec) -> frozenset[object]:
        return frozenset(identity(a) for a in references(pipeline) if a.kind is not Kind.SECRET)

    doing: dict[frozenset[object], list[str]] = defaultdict(list)
    for live in kept:
        if successors.get(live.address) not in desired.objects:
            doing[work(live.deployed or live.spec)].append(live.address.name)
    for change in plan.changes if doing else ():
        is_new = change.rolls and change.action is Action.CREATE
        if is_new and change.write and (names := doing[work(change.write.spec)]):
            [name] = get_close_matches(change.address.name, names, n=1, cutoff=0)
            names.remove(name)
            yield _bare_rename(Address(Kind.PIPELINE, name), change.address, desired)


def _bare_rename(old: Address, new: Address, desired: Desired) -> Diagnostic:
    source, target = (in_files(each, desired.owner.prefix) for each in (old, new))
    place = "`moved` in dectl.yaml:" if desired.lifecycle.moved else "dectl.yaml:\nmoved:"
    return warning(
        "bare-rename",
        f"{new} and undeclared {old} have the same triggers and functions, "
        "so both will handle every event",
        desired.objects[new].location,
        f"If this is a rename, add to {place}\n  - {{from: {source}, to: {target}}}",
    )

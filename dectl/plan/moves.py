"""Renames. The cluster has none, so a move is a create, and a delete that waits for it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches

from dectl.model.address import Address, Kind
from dectl.model.desired import Desired
from dectl.model.diagnostics import Diagnostic, warning
from dectl.model.naming import in_files
from dectl.model.observed import Live, Observed
from dectl.model.pipeline import references
from dectl.plan.change import Action, Change, Plan, PlanOptions
from dectl.plan.reasons import Reason, Why

Needs = Mapping[Address, frozenset[Address]]


class Moves:
    """The entries of `moved` that still have work to do. A rollback, never deleting, has none."""

    def __init__(self, desired: Desired, observed: Observed, options: PlanOptions) -> None:
        self._desired, self._live = desired, observed.objects
        entries = {} if options.rollback else desired.lifecycle.successors
        self._lingering = {
            old: new for old, new in entries.items() if old in self._live and new in desired.objects
        }
        self.pending = {
            old: new
            for old, new in self._lingering.items()
            if self._live[old].is_owned_by(desired.owner)
        }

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

    def not_ours(self, selected: Collection[Address]) -> Iterator[Diagnostic]:
        """A name that another owner has taken since is no concern of the entry."""
        for move in self._desired.lifecycle.moved:
            live = self._live.get(move.old)
            is_selected = self._lingering.get(move.old) in selected
            if live and is_selected and not (live.stamp or live.is_deleting):
                yield warning(
                    "move-not-owned",
                    f"{move.old} is moved to {move.new}, but stays: it has no owner stamp",
                    move.location,
                    "If it is yours, adopt it under its old name before you move it.",
                )


def bare_renames(plan: Plan) -> Iterator[Diagnostic]:
    """New pipelines that repeat an undeclared one which the plan keeps."""
    desired, successors = plan.desired, plan.desired.lifecycle.successors
    settled = {*desired.objects, *(change.address for change in plan.changes)}
    settled.update(() if plan.options.rollback else successors)

    def work(uses: Iterable[Address]) -> frozenset[Address]:
        return frozenset(successors.get(a, a) for a in uses if a.kind is not Kind.SECRET)

    def is_kept(live: Live) -> bool:
        is_ours = live.address.kind is Kind.PIPELINE and live.is_owned_by(desired.owner)
        return is_ours and live.address not in settled and not live.is_deleting

    kept: dict[frozenset[Address], list[str]] = defaultdict(list)
    for live in filter(is_kept, plan.observed.objects.values()):
        kept[work(references(live.deployed or live.spec))].append(live.address.name)
    for change in plan.changes if kept else ():
        if not (change.rolls and change.action is Action.CREATE and change.write):
            continue
        if twins := kept[work(references(change.write.spec))]:
            [name] = get_close_matches(change.address.name, twins, n=1, cutoff=0)
            twins.remove(name)
            yield _bare_rename(Address(Kind.PIPELINE, name), change.address, plan)


def _bare_rename(old: Address, new: Address, plan: Plan) -> Diagnostic:
    source, target = (in_files(each, plan.desired.owner.prefix) for each in (old, new))
    advice = "If this is a rename, add to dectl.yaml:"
    if plan.options.rollback:
        advice = "To end that, revert the rename in Git, with this entry in place of its own:"
    return warning(
        "bare-rename",
        f"{new} and undeclared {old} have the same triggers and functions, "
        "so both will handle every event",
        plan.desired.objects[new].location,
        f"{advice}\nmoved:\n  - {{from: {source}, to: {target}}}",
    )

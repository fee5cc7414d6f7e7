"""Pipelines that a plan leaves running under two names, so that each event is handled twice."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import chain

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.diagnostics import Diagnostic, warning
from dectl.model.files.desired import Desired
from dectl.model.forms.kinds.trigger import FILTERS
from dectl.model.forms.pipeline import references
from dectl.model.forms.shapes import Spec
from dectl.model.naming import in_files
from dectl.plan.change import Action, Change
from dectl.plan.facts import Facts
from dectl.plan.lifecycle.entries import handover

_IDENTIFYING = ("artifact_source", "cron_schedule", "source_bucket", "events", *FILTERS)


def twin_warnings(
    facts: Facts, changes: Sequence[Change], selected: Collection[Address]
) -> Iterator[Diagnostic]:
    settled = {*facts.desired.objects, *(change.address for change in changes)}
    kept = [
        live
        for address, live in facts.observed.pipelines_of(facts.desired.owner).items()
        if address not in settled and not live.is_deleting
    ]
    if facts.options.rollback:
        return _undone_moves(renamed_since(facts.desired, selected), kept)
    return chain(_bare_renames(facts, changes, kept), _missed_handovers(facts, changes))


def renamed_since(desired: Desired, selected: Collection[Address]) -> dict[Address, Address]:
    """Map each object that a rollback's commit knows by an earlier name to that name."""
    last_of, declared = desired.lifecycle.successors, desired.objects
    earlier = {new: old for old, new in last_of.items() if old in declared and old in selected}
    return {
        address: old
        for address in sorted({*last_of, *earlier})
        if address not in declared and (old := earlier.get(last_of.get(address, address)))
    }


def _undone_moves(earlier: Mapping[Address, Address], kept: Iterable[Live]) -> Iterator[Diagnostic]:
    for new in (live.address for live in kept if live.address in earlier):
        yield warning(
            "move-undone",
            f"{earlier[new]} has since been moved to {new}, so both will handle every event",
            hint=f"A rollback never deletes. Stop the newer with `dectl destroy --target {new}`.\n"
            "When you revert the rename in Git, swap `from` and `to` in its `moved` entries.",
        )


def _missed_handovers(facts: Facts, changes: Sequence[Change]) -> Iterator[Diagnostic]:
    moved_to = {change.moved_to for change in changes}
    for change in changes:
        is_new = change.rolls and change.live is None and change.address not in moved_to
        if is_new and (entry := handover(facts.desired, change.address)):
            yield warning(
                "nothing-to-adopt",
                f"{change.address} is adopted from {entry.former_owner}, "
                "but is not on the cluster, so it is created",
                entry.location,
                "If it runs under an earlier name or another prefix, both will handle every event.",
            )


def _bare_renames(
    facts: Facts, changes: Sequence[Change], kept: Iterable[Live]
) -> Iterator[Diagnostic]:
    """Warn of each new pipeline that looks like a rename with no entry under `moved`."""
    desired, successors = facts.desired, facts.desired.lifecycle.successors
    written = {change.address: change.write.spec for change in changes if change.write}

    def identity(address: Address) -> object:
        """Identify a function or trigger by what it does, as it may have been renamed too."""
        address = successors.get(address, address)
        live = facts.observed.objects.get(address)
        spec = written.get(address) or (live.spec if live else {})
        return tuple(map(spec.get, _IDENTIFYING)) if spec else address

    def work(pipeline: Spec) -> frozenset[object]:
        return frozenset(identity(a) for a in references(pipeline) if a.kind is not Kind.SECRET)

    doing: dict[frozenset[object], list[str]] = defaultdict(list)
    for live in kept:
        if successors.get(live.address) not in desired.objects:
            doing[work(live.deployed or live.spec)].append(live.address.name)
    for change in changes:
        is_new = change.rolls and change.action is Action.CREATE
        if is_new and change.write and (names := doing[work(change.write.spec)]):
            [name] = get_close_matches(change.address.name, names, n=1, cutoff=0)
            names.remove(name)
            yield _bare_rename(Address(Kind.PIPELINE, name), change.address, desired)


def _bare_rename(old: Address, new: Address, desired: Desired) -> Diagnostic:
    source, target = (in_files(address, desired.owner.prefix) for address in (old, new))
    place = "`moved` in dectl.yaml:" if desired.lifecycle.moved else "dectl.yaml:\nmoved:"
    return warning(
        "bare-rename",
        f"{new} and undeclared {old} have the same triggers and functions, "
        "so both will handle every event",
        desired.objects[new].location,
        f"If this is a rename, add to {place}\n  - {{from: {source}, to: {target}}}",
    )

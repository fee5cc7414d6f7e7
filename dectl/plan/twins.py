"""Finding a pipeline that runs under two names, so that each of its events is handled twice."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.forms.overlap import fire_together
from dectl.model.forms.pipeline import references
from dectl.model.forms.shapes import Spec
from dectl.model.stamp import Owner
from dectl.plan.facts import Facts
from dectl.plan.lifecycle.entries import adoptions_of


class Twins:
    """The running pipelines that are not declared, by the functions that they run."""

    def __init__(self, facts: Facts, going: Collection[Address] = ()) -> None:
        """Those that are `going`, as the plan deletes them, are nobody's twins."""
        self._facts = facts
        self._live: Mapping[Address, Live] = {
            **(facts.neighbours.objects if facts.neighbours else {}),
            **facts.observed.objects,
        }
        self._by_function: dict[object, list[Live]] = defaultdict(list)
        for address, live in self._live.items():
            is_left = address not in facts.desired.objects and address not in going
            if is_left and live.deployed and not live.is_deleting:
                for function in self._functions(live.deployed, declared=False):
                    self._by_function[function].append(live)

    def of(self, address: Address) -> Live | None:
        """Return the pipeline, if any, that does a declared one's work under another name."""
        if not self._by_function:
            return None
        spec = self._facts.declarations.specs[address]
        functions = self._functions(spec, declared=True)
        others = {o.address: o for f in functions for o in self._by_function.get(f, ())}
        twins = [
            other
            for other in others.values()
            if self._may_be_former_self(address, other) and self._share_events(spec, other)
        ]
        return max(twins, key=lambda twin: _likeness(address, twin.address), default=None)

    def _may_be_former_self(self, address: Address, other: Live) -> bool:
        """Whether `other` was ours, or the files say that this pipeline has come from elsewhere.

        Other teams' pipelines are no twins, even if they do the same with the same events.
        """
        desired = self._facts.desired
        adoptions = adoptions_of(desired, address)
        if other.stamp is None:
            names = (other.address.name, desired.owner.prefix + other.address.name)
            moves = desired.lifecycle.successors.items()
            return bool(adoptions) or any(
                new == address and old.name in names for old, new in moves
            )
        formers = [Owner.parse(entry.former_owner) for entry in adoptions if entry.former_owner]
        if not self._facts.has_many_prefixes:
            formers.append(desired.owner)
        return other.is_owned_by(desired.owner) or any(map(other.stamp.is_of_environment, formers))

    def _share_events(self, pipeline: Spec, other: Live) -> bool:
        assert other.deployed
        return any(
            ours == theirs or fire_together(our_spec, their_spec)
            for ours, our_spec in self._used(pipeline, Kind.TRIGGER, declared=True)
            for theirs, their_spec in self._used(other.deployed, Kind.TRIGGER, declared=False)
        )

    def _functions(self, pipeline: Spec, *, declared: bool) -> set[object]:
        """Identify functions by their names and by their images, as they may be renamed too."""
        used = list(self._used(pipeline, Kind.FUNCTION, declared=declared))
        sources = (spec.get("artifact_source") for _, spec in used)
        return {*(address for address, _ in used), *filter(None, sources)}

    def _used(
        self, pipeline: Spec, kind: Kind, *, declared: bool
    ) -> Iterator[tuple[Address, Spec]]:
        """Yield what a pipeline uses of one kind: as Git has it if `declared`, else as it is."""
        specs = self._facts.declarations.specs
        for address in references(pipeline):
            if address.kind is kind:
                live = self._live.get(address)
                is_written = address in specs and (declared or live is None)
                yield address, specs[address] if is_written else live.spec if live else {}


def may_have_twins_elsewhere(facts: Facts, pipelines: Collection[Address]) -> bool:
    """Whether a twin of one of these could be among the objects that were not read."""
    desired, unread = facts.desired, facts.observed.other_owners
    has_history = any(adoptions_of(desired, address) for address in pipelines) or (
        not set(desired.lifecycle.successors.values()).isdisjoint(pipelines)
    )
    had_other_prefix = not facts.has_many_prefixes and any(
        owner and owner[:2] == desired.owner[:2] for owner in unread
    )
    return bool(pipelines and unread) and (has_history or had_other_prefix)


def _likeness(one: Address, other: Address) -> tuple[float, Address]:
    return SequenceMatcher(None, one.name, other.name).ratio(), other

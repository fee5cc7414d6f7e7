"""Finding a pipeline that runs under two names, so that each of its events is handled twice."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.forms.overlap import fire_together
from dectl.model.forms.pipeline import deployments, function_of, references
from dectl.model.forms.shapes import Spec
from dectl.model.stamp import Owner
from dectl.plan.change import Change
from dectl.plan.facts import Facts
from dectl.plan.lifecycle.entries import adoptions_of


class Twins:
    """The running pipelines that are not declared, by the functions that they run."""

    def __init__(self, facts: Facts, going: Collection[Address] = ()) -> None:
        """`going` holds the pipelines that the plan deletes. They do not count as twins."""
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

    def of(self, address: Address, before: Spec | None = None) -> Live | None:
        """Return the pipeline, if any, that does a declared one's work under another name.

        `before` is what the declared pipeline runs now. A pipeline that is its twin already is left
        out.
        """
        if not self._by_function:
            return None
        others = self._doing_the_same(self._facts.declarations.specs[address], declared=True)
        old = self._doing_the_same(before, declared=False) if before and others else {}
        twins = [
            other
            for other in others.values()
            if other.address not in old and self._may_be_former_self(address, other)
        ]
        return max(twins, key=lambda twin: _likeness(address, twin.address), default=None)

    def _doing_the_same(self, pipeline: Spec, *, declared: bool) -> dict[Address, Live]:
        return {
            other.address: other
            for function in self._functions(pipeline, declared=declared)
            for other in self._by_function.get(function, ())
            if self._share_events(pipeline, other, declared=declared)
        }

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
        return (
            other.is_owned_by(desired.owner)
            or self._facts.relatives.is_former_self(other.stamp)
            or any(map(other.stamp.is_of_environment, formers))
        )

    def _share_events(self, pipeline: Spec, other: Live, *, declared: bool) -> bool:
        assert other.deployed
        return any(
            ours == theirs or fire_together(our_spec, their_spec)
            for ours, our_spec in self._used(pipeline, Kind.TRIGGER, declared=declared)
            for theirs, their_spec in self._used(other.deployed, Kind.TRIGGER, declared=False)
        )

    def _functions(self, pipeline: Spec, *, declared: bool) -> set[object]:
        """Return the addresses and image repositories of a pipeline's functions.

        The repository identifies a function that has been renamed too.
        """
        used = dict(self._used(pipeline, Kind.FUNCTION, declared=declared))
        sources = []
        for deployment in deployments(pipeline).values():
            function, pin = function_of(deployment), deployment.get("revision")
            pinned = self._facts.image(function, pin) if pin and not declared else None
            sources.append((pinned or used[function]).get("artifact_source"))
        return {*used, *filter(None, sources)}

    def _used(
        self, pipeline: Spec, kind: Kind, *, declared: bool
    ) -> Iterator[tuple[Address, Spec]]:
        """Yield what a pipeline uses of one kind: as Git has it if `declared`, else as it is."""
        specs = self._facts.declarations.specs
        for address in references(pipeline):
            if address.kind is kind:
                live = self._live.get(address)
                if address in specs and (declared or live is None):
                    yield address, specs[address]
                else:
                    yield address, live.spec if live else {}


def may_have_twins_elsewhere(facts: Facts, pipelines: Collection[Address]) -> bool:
    """Whether a twin of one of these could be among the objects that were not read."""
    desired, unread = facts.desired, facts.observed.other_owners
    has_history = any(adoptions_of(desired, address) for address in pipelines) or (
        not set(desired.lifecycle.successors.values()).isdisjoint(pipelines)
    )
    had_other_name = any(owner and facts.relatives.may_be_former_self(owner) for owner in unread)
    return bool(pipelines and unread) and (has_history or had_other_name)


def rewired_pipelines(changes: Collection[Change], facts: Facts) -> set[Address]:
    """Return the declared pipelines that may get other events or functions than they have."""
    altered = {
        change.address
        for change in changes
        if change.write and change.existing
        if change.address.kind is Kind.TRIGGER
        or change.write.spec.get("artifact_source") != change.existing.spec.get("artifact_source")
    }
    uses = facts.declarations.uses
    rewired = {address for address, used in uses.items() if used & altered}
    for change in changes:
        running = change.existing.deployed if change.existing else None
        if change.rolls and not (running and uses[change.address] <= references(running)):
            rewired.add(change.address)
    return rewired


def _likeness(one: Address, other: Address) -> tuple[float, Address]:
    return SequenceMatcher(None, one.name, other.name).ratio(), other

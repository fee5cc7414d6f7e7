"""A finished plan, and what each of its changes has to wait for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cache, cached_property

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live, Observed, State
from dectl.model.diagnostics import Diagnostic
from dectl.model.files.desired import Desired
from dectl.model.files.rollout import OnFailure, Verify
from dectl.model.forms.pipeline import Place, place
from dectl.model.record import image_key
from dectl.plan.change import Action, Change, PlanOptions
from dectl.plan.facts import Facts
from dectl.plan.holds import ActiveHold

Group = frozenset[Address]
"""Changes that are awaited together. Those that wait share one set, which keeps large plans small.
"""
Waits = Mapping[Address, tuple[Group, ...]]


@dataclass(frozen=True)
class Waves:
    number: Mapping[Address, int] = field(default_factory=dict)
    """From 1, for each pipeline that is in a wave."""
    after: Waits = field(default_factory=dict)
    """For each pipeline, the groups of earlier pipelines that have to pass before it starts."""
    witnessed_images: Mapping[Address, Set[str]] = field(default_factory=dict)
    """For each witness (see `order/leaders.py`), the images that others get only if it passes."""
    reached: Group = frozenset()
    """The pipelines that have one of the new images already."""

    @cached_property
    def members(self) -> Sequence[Sequence[Address]]:
        waves: dict[int, list[Address]] = defaultdict(list)
        for address, number in sorted(self.number.items()):
            waves[number].append(address)
        return [waves[number] for number in sorted(waves)]


@dataclass(frozen=True)
class Plan:
    """The changes that make a cluster match Git, in the order they are applied."""

    changes: tuple[Change, ...]
    diagnostics: tuple[Diagnostic, ...]
    facts: Facts = field(repr=False)
    selected: frozenset[Address] = field(repr=False)
    """What the plan covers, whether it changes or not."""
    waves: Waves = field(repr=False)
    left_out: tuple[Change, ...] = field(repr=False)
    """The changes that --target or --exclude keeps out of it."""
    holds: tuple[ActiveHold, ...] = field(repr=False)

    @property
    def desired(self) -> Desired:
        return self.facts.desired

    @property
    def observed(self) -> Observed:
        return self.facts.observed

    @property
    def options(self) -> PlanOptions:
        return self.facts.options

    @cached_property
    def waits_for(self) -> Waits:
        """For each change, the groups that must succeed first: its needs, then earlier waves."""
        needed = prerequisites(self.changes, self.facts)
        return {a: (*groups, *self.waves.after.get(a, ())) for a, groups in needed.items()}

    @property
    def verify(self) -> Verify | None:
        """The `rollout.verify` setting, or None if it is not set or the plan rolls no pipeline."""
        return self.desired.rollout.verify if any(c.rolls for c in self.changes) else None

    @property
    def to_be_built(self) -> list[str]:
        """The images that the plan needs, and that `dectl build` has yet to make."""
        return sorted({name for c in self.changes if not c.block for name in c.to_be_built})

    def stopped_by(self) -> dict[Address, Address]:
        """Map each change that will be skipped to the blocked change that it waits for."""
        return stopped_by_blocks(self.changes, self.waits_for, self.waves.number)

    @property
    def has_work(self) -> bool:
        stopped = self.stopped_by()
        is_record_left = self.destroys_everything and not (
            self.changes or self.facts.record.is_empty
        )
        can_go = (not change.block and change.address not in stopped for change in self.changes)
        return any(can_go) or is_record_left or bool(self.half_restored)

    @cached_property
    def lease_place(self) -> Place | None:
        """Where to keep the lease and the record.

        The namespace of one of our pipelines is preferred, since we are surely allowed to use it.
        """
        pipelines = (c.write or c.live for c in self.changes if c.address.kind is Kind.PIPELINE)
        ours = [place(pipeline.spec) for pipeline in pipelines if pipeline]
        namespaces = self.observed.platform.namespaces
        every = [Place(name, space) for name in namespaces for space in sorted(namespaces[name])]
        return next((where for where in (*ours, *every) if where in every), None)

    @property
    def restores_all_on_failure(self) -> bool:
        """Whether a failure restores every pipeline that the release has reached."""
        return self.desired.rollout.on_failure is OnFailure.ROLLBACK

    @property
    def destroys_everything(self) -> bool:
        """Whether this is a `destroy` with no --target, which removes the owner's holds too."""
        return self.desired.lifecycle.destroys_all and not self.options.targets

    @property
    def half_restored(self) -> list[Live]:
        """The held pipelines whose last good manifest a killed run saved, but did not deploy."""
        stopped = self.stopped_by()
        return [
            live
            for change in self.changes
            if change.address in stopped or (change.block and change.block.guard == "hold")
            if (live := change.existing) and live.stamp and live.stamp.attempt and not change.edited
            if live.deployed_revision != live.revision and live.status.state != State.IN_PROGRESS
        ]


def keeps_last_good_image(change: Change, facts: Facts) -> bool:
    """Whether a function stays as it is because its file's image is held.

    Other blocked inputs make their pipelines wait. This one does not, because the hold guard checks
    each pipeline separately.
    """
    is_update = change.address.kind is Kind.FUNCTION and change.action is Action.UPDATE
    if not (is_update and change.write and change.block and change.block.guard == "hold"):
        return False
    return bool(facts.record.holds_of_image(image_key(change.write.spec)))


def prerequisites(changes: Sequence[Change], facts: Facts) -> Waits:
    """Return, for each change, the changes that must succeed before it, apart from waves.

    - A write waits for what it uses. A pipeline sends its secrets itself, so it waits for a secret
      only if that is blocked.
    - A delete waits for every write, so that a failed rename leaves the old pipeline.
    - The old pipeline of a move waits for the new one alone, because both handle every event
      meanwhile. With `on_failure: rollback` it waits for every write, as it may be needed again.
    - The new pipeline of a move is not created if the delete of the old one is blocked.
    """
    writes = frozenset(
        change.address
        for change in changes
        if change.action is not Action.DELETE
        and (change.block or change.address.kind is not Kind.SECRET)
    )
    blocked_moves: dict[Address, set[Address]] = defaultdict(set)
    for change in changes:
        if change.moved_to and change.block and change.address.kind is Kind.PIPELINE:
            blocked_moves[change.moved_to].add(change.address)
    may_undo = facts.desired.rollout.on_failure is OnFailure.ROLLBACK
    usable = {change.address for change in changes if keeps_last_good_image(change, facts)}

    def needed(change: Change) -> Group:
        if change.action is Action.CREATE:
            return ((change.needs & writes) - usable) | blocked_moves[change.address]
        if change.action is not Action.DELETE:
            return (_needs(change, changes) & writes) - usable
        if change.moved_to and change.address.kind is Kind.PIPELINE and not may_undo:
            return writes & {change.moved_to}
        return writes

    return {change.address: (needed(change),) for change in changes}


def stopped_by_blocks(
    changes: Sequence[Change], waits_for: Waits, wave_of: Mapping[Address, int]
) -> dict[Address, Address]:
    """Map each change that waits for a blocked one, directly or not, to that blocked one."""
    if not (causes := {change.address: change.address for change in changes if change.block}):
        return {}

    @cache
    def cause_in(group: Group) -> Address | None:
        return min((causes[address] for address in group if address in causes), default=None)

    in_turn = sorted(changes, key=lambda c: (c.action is Action.DELETE, wave_of.get(c.address, 0)))
    for change in in_turn:
        if blocked := list(filter(None, map(cause_in, waits_for[change.address]))):
            causes.setdefault(change.address, min(blocked))
    return {address: cause for address, cause in causes.items() if cause != address}


def taken_down_for(change: Change, changes: Iterable[Change]) -> list[Change]:
    """Return the pipelines that are deleted before the object that a change replaces."""
    if change.action is not Action.REPLACE or change.rolls:
        return []
    return [
        user
        for user in changes
        if user.rolls and change.address in user.needs
        if user.live and (user.deletes or user.live.is_deleting)
    ]


def _needs(change: Change, changes: Sequence[Change]) -> Group:
    """Return what a write needs.

    A replacement deletes its pipelines, so it also needs all that they need to be created again.
    Replacements run in the order of writing, so none waits for a later one.
    """
    if not (users := taken_down_for(change, changes)):
        return change.needs
    blocked = {user.address for user in users if user.block}
    later = {
        other.address
        for other in changes[changes.index(change) :]
        if other.action is Action.REPLACE and not other.block
    }
    return change.needs.union(blocked, *(user.needs for user in users)) - later

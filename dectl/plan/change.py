"""The values that a plan is made of."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, cached_property
from typing import Any

from dectl.model.address import Address, Kind
from dectl.model.canonical import Spec
from dectl.model.desired import Desired
from dectl.model.diagnostics import Diagnostic
from dectl.model.field_change import FieldChange
from dectl.model.kinds.function import Image
from dectl.model.observed import Live, Observed
from dectl.model.pipeline import deployments
from dectl.model.rollout import OnFailure, Verify
from dectl.model.stamp import Stamp
from dectl.plan.reasons import Reason, Why

Group = frozenset[Address]
"""Changes that are awaited together. All who wait share the one set, which keeps a plan linear."""


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    DEPLOY = "deploy"
    VERIFY = "verify"
    REPLACE = "replace"
    FORGET = "forget"
    DELETE = "delete"


class Guard(StrEnum):
    UNOWNED = "unowned"
    OTHER_OWNER = "other-owner"
    DRIFT = "drift"
    SHARED_SECRET = "shared-secret"
    IMMUTABLE = "immutable"
    PROTECTED = "protected"
    IN_USE = "in-use"
    HOLD = "hold"
    SKIPPED_FILE = "skipped-file"
    OLDER_COMMIT = "older-commit"


@dataclass(frozen=True)
class Block:
    guard: Guard
    why: str
    way_out: str


@dataclass(frozen=True)
class PendingPin:
    """The revision that a function will have once this plan has written it."""

    function: Address


@dataclass(frozen=True)
class PendingImage(PendingPin):
    """A revision with another image than the function's, made by the first pipeline to need it."""

    image: Image


@dataclass(frozen=True)
class Write:
    """An object as it will be sent. The stamp gets its digest once every pin is known."""

    spec: Spec
    stamp: Stamp
    ignored: tuple[str, ...] = ()
    write_only: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Change:
    address: Address
    action: Action
    why: Why
    fields: tuple[FieldChange, ...] = ()
    unchanged: int = 0
    block: Block | None = None
    edited: bool = False
    """The live object is neither what dectl wrote nor what Git says."""
    needs: frozenset[Address] = frozenset()
    """The declared objects that it uses, directly or not."""
    shared_with: tuple[str, ...] = ()
    """Other owners' pipelines that use this object."""
    adds_revision: bool = False
    moved_to: Address | None = None
    """For a delete, the object that takes this one's place."""
    live: Live | None = field(default=None, repr=False)
    write: Write | None = field(default=None, repr=False)

    @property
    def reason(self) -> str:
        return self.why.sentence

    @property
    def reason_code(self) -> Reason:
        return self.why.code

    @property
    def rolls(self) -> bool:
        """Whether it takes a pipeline through a rollout, or through the end of one: verifying."""
        return self.address.kind is Kind.PIPELINE and not self.disowns

    @property
    def disowns(self) -> bool:
        return self.action in (Action.DELETE, Action.FORGET)

    @property
    def deletes(self) -> bool:
        """Whether the live object goes, for good or to be created again."""
        return self.action in (Action.DELETE, Action.REPLACE)

    @property
    def new_images(self) -> tuple[PendingImage, ...]:
        """The revisions that this pipeline adds to its functions before it is saved."""
        deployed = deployments(self.write.spec).values() if self.write and self.rolls else ()
        pins = (each.get("revision") for each in deployed)
        return tuple(dict.fromkeys(pin for pin in pins if isinstance(pin, PendingImage)))


@dataclass(frozen=True, kw_only=True)
class PlanOptions:
    """Which objects a plan covers, and which guards it lifts. Addresses may be patterns."""

    targets: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    adopt: bool = False
    adopt_from: tuple[str, ...] = ()
    overwrite_drift: bool = False
    prune: bool = False
    allow_mass_delete: bool = False
    release_hold: bool = False
    redeploy: tuple[str, ...] = ()
    replace: tuple[str, ...] = ()
    skip_secrets: bool = False
    rollback: bool = False
    """Hold what is moved; delete nothing and leave secrets alone."""

    @property
    def sends_secrets(self) -> bool:
        return not (self.skip_secrets or self.rollback)


@dataclass(frozen=True)
class Waves:
    number: Mapping[Address, int] = field(default_factory=dict)
    """From 1, for each pipeline that is in a wave."""
    after: Mapping[Address, tuple[Group, ...]] = field(default_factory=dict)
    reached: Group = frozenset()
    """The pipelines that run this release already, and are healthy."""
    rolled: Group = frozenset()
    """Those of them that an earlier run of it moved, unlike a canary that is being promoted."""
    passed_over: Group = frozenset()
    """Those that hold it and are not healthy, but that the plan leaves out."""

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
    options: PlanOptions
    desired: Desired = field(repr=False)
    observed: Observed = field(repr=False)
    selected: frozenset[Address] = field(repr=False)
    """What the plan covers, whether it changes or not."""
    made_for: str = ""
    """The identity of the workspace that made it, and that alone may apply it."""
    waves: Waves = field(default_factory=Waves, repr=False)

    @cached_property
    def waits_for(self) -> Mapping[Address, tuple[Group, ...]]:
        """For each change, what it needs and then earlier waves. If one fails, it is skipped.

        A pipeline sends its secrets itself, so only a blocked one holds it up. A delete waits for
        every write: a failed rename must not remove the pipeline that still works. A pipeline and
        the one it moves to both handle each event, so the old one waits for the new one alone,
        unless the release may yet be undone; and the new one is not made if the old one cannot go.
        """
        writes = frozenset(
            change.address
            for change in self.changes
            if change.action is not Action.DELETE
            and (change.block or change.address.kind is not Kind.SECRET)
        )
        stuck: dict[Address, set[Address]] = defaultdict(set)
        for change in self.changes:
            if change.moved_to and change.block and change.address.kind is Kind.PIPELINE:
                stuck[change.moved_to].add(change.address)
        may_undo = self.desired.rollout.on_failure is OnFailure.ROLLBACK

        def needed(change: Change) -> Group:
            if change.action is Action.CREATE:
                return change.needs & writes | stuck[change.address]
            if change.action is not Action.DELETE:
                return self._needs(change) & writes
            if change.moved_to and change.address.kind is Kind.PIPELINE and not may_undo:
                return writes & {change.moved_to}
            return writes

        return {c.address: (needed(c), *self.waves.after.get(c.address, ())) for c in self.changes}

    def _needs(self, change: Change) -> Group:
        """Pipelines are taken down only once all else that they need to come back is there.

        The replacements among that take turns, in the order of writing. A blocked user stays up.
        """
        if not (users := self.taken_down_for(change)):
            return change.needs
        blocked = {user.address for user in users if user.block}
        later = {
            other.address
            for other in self.changes[self.changes.index(change) :]
            if other.action is Action.REPLACE and not other.block
        }
        return change.needs.union(blocked, *(user.needs for user in users)) - later

    def taken_down_for(self, change: Change) -> list[Change]:
        """The pipelines that are deleted before the object that a change replaces."""
        if change.action is not Action.REPLACE or change.rolls:
            return []
        return [
            user
            for user in self.changes
            if user.rolls and change.address in user.needs
            if user.live and (user.deletes or user.live.is_deleting)
        ]

    @property
    def verify(self) -> Verify | None:
        """How its pipelines are verified, if there are any and they are."""
        is_due = not self.options.rollback and any(change.rolls for change in self.changes)
        return self.desired.rollout.verify if is_due else None

    def stopped_by(self) -> dict[Address, Address]:
        """Map each change that a blocked one will hold up to that blocked one."""
        number = self.waves.number
        in_turn = sorted(
            self.changes, key=lambda c: (c.action is Action.DELETE, number.get(c.address, 0))
        )
        causes = _causes(in_turn, self.waits_for)
        return {address: cause for address, cause in causes.items() if cause != address}

    def has_stamped(self, live: Live) -> bool:
        """Whether the object was last written from the commit that this plan applies."""
        return live.stamp is not None and str(live.stamp.commit) == str(self.desired.commit)

    @property
    def has_work(self) -> bool:
        stopped = self.stopped_by()
        return any(not c.block and c.address not in stopped for c in self.changes)


def _causes(
    changes: Sequence[Change], waits_for: Mapping[Address, tuple[Group, ...]]
) -> dict[Address, Address]:
    """The block behind each change that cannot go, given each after those that it waits for."""
    causes = {change.address: change.address for change in changes if change.block}

    @cache
    def cause_in(group: Group) -> Address | None:
        return min((causes[each] for each in group if each in causes), default=None)

    for change in changes if causes else ():
        if found := list(filter(None, map(cause_in, waits_for[change.address]))):
            causes.setdefault(change.address, min(found))
    return causes

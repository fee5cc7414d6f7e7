"""What a cluster holds."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from dectl.model.address import Address, Kind
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.pipeline import Place
from dectl.model.forms.shapes import Spec
from dectl.model.record import Record, record_name
from dectl.model.stamp import Commit, Owner, Past, Stamp

_DAY = 86_400


class State(StrEnum):
    """The statuses that dectl knows; a cluster may report others."""

    DRAFT = "Draft"
    IN_PROGRESS = "InProgress"
    READY = "Ready"
    ERROR = "Error"
    DELETING = "Deleting"


class Status(NamedTuple):
    state: str = ""
    reason: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, self))


class Pin(NamedTuple):
    function: Address
    revision: int


@dataclass(frozen=True)
class Live:
    """An object on the cluster. `spec` and `revision` are the latest saved, running or not."""

    address: Address
    guid: str
    spec: Spec = field(repr=False)
    stamp: Stamp | None = None
    revision: int = 0
    status: Status = field(default_factory=Status)
    deployed: Spec | None = field(default=None, repr=False)
    deployed_revision: int | None = None
    unverified_since: float | None = field(default=None, repr=False)
    """When a pipeline's release began, if it has not passed verification. In cluster time."""
    saved_at: float | None = field(default=None, repr=False, compare=False)
    """When a pipeline was last saved, by the same clock."""
    created_at: float | None = field(default=None, repr=False, compare=False)
    """When a pipeline was created, by the same clock."""
    earlier: tuple[Spec, ...] = field(default=(), repr=False)
    """Revisions that may still serve a pipeline that is not Ready; read only before a delete."""

    def is_owned_by(self, owner: Owner) -> bool:
        return self.stamp is not None and self.stamp.is_of(owner)

    def is_from(self, commit: Commit | None) -> bool:
        """Whether dectl last wrote it from that commit."""
        return self.stamp is not None and str(self.stamp.commit) == str(commit)

    @property
    def content_since(self) -> float:
        """When a pipeline got its present content, by the cluster's clock; 0 if not known."""
        return (self.stamp.since if self.stamp else None) or self.saved_at or 0

    @property
    def past(self) -> Past:
        """When a pipeline ran well with other images than it has now."""
        past = self.stamp.past if self.stamp else Past()
        return past._replace(until=past.until or self.content_since)

    def past_for_next_release(self, now: float = 0) -> Past:
        """Return `past` as the next release will have it, if what the pipeline runs now is good."""
        if not (self.stamp and self.stamp.past.until):
            return self.past._replace(until=now)
        # The time between the last good period and the present content becomes the gap. A stamp
        # has room for one gap, so an earlier one that ended within a day of it is joined to it.
        past = self.stamp.past
        is_close = past.gap_until and past.until - past.gap_until < _DAY
        return Past(now, past.gap_from if is_close else past.until, self.content_since)

    @property
    def is_held(self) -> bool:
        return self.stamp is not None and self.stamp.held

    @property
    def is_deleting(self) -> bool:
        return self.status.state == State.DELETING

    @property
    def is_new(self) -> bool:
        """Whether a pipeline was saved once, and never deployed."""
        return self.status.state == State.DRAFT and self.revision == 1

    @property
    def runs_latest(self) -> bool:
        return self.status.state == State.READY and self.deployed_revision == self.revision

    @property
    def versions(self) -> tuple[Spec, ...]:
        """A pipeline's saved and deployed forms: either may be what runs next."""
        return (self.spec, self.deployed, *self.earlier) if self.deployed else (self.spec,)

    @property
    def uses(self) -> frozenset[Address]:
        return frozenset().union(*map(KINDS[self.address.kind].references, self.versions))


@dataclass(frozen=True)
class Platform:
    """What administrators set up and dectl only reads."""

    namespaces: Mapping[str, frozenset[str]]
    """By Kubernetes cluster."""
    registries: Mapping[str, frozenset[Place]]
    dead_letter_topic: str | None
    """As `broker/topic`."""


@dataclass(frozen=True)
class Observed:
    platform: Platform
    objects: Mapping[Address, Live]
    images: Mapping[Pin, Spec] = field(default_factory=dict)
    """Older function revisions, as far as they were asked for."""
    has_every_pipeline: bool = False
    other_owners: frozenset[Owner | None] = frozenset()
    """Those whose objects were listed, but not read. None stands for objects with no owner."""
    records: Mapping[str, Record] = field(default_factory=dict)
    """Every owner's record, by its name."""

    def record_of(self, owner: Owner) -> Record:
        return replace(self.records.get(record_name(owner), Record(owner)), owner=owner)

    def pipelines_of(self, owner: Owner) -> dict[Address, Live]:
        return {
            address: live
            for address, live in self.objects.items()
            if address.kind is Kind.PIPELINE and live.is_owned_by(owner)
        }

    def existing(self, address: Address) -> Live | None:
        """Return an object, unless it is absent or the cluster is deleting it."""
        live = self.objects.get(address)
        return None if live is None or live.is_deleting else live

    def without(self, functions: Collection[Address]) -> "Observed":
        """Return the cluster as it is once these functions and their revisions are deleted."""
        if not functions:
            return self
        objects = {a: live for a, live in self.objects.items() if a not in functions}
        images = {pin: image for pin, image in self.images.items() if pin.function not in functions}
        return replace(self, objects=objects, images=images)

    def image(self, pin: Pin) -> Spec | None:
        function = self.objects.get(pin.function)
        if function and function.revision == pin.revision:
            return function.spec
        return self.images.get(pin)


@dataclass(frozen=True)
class Revision:
    """One of the versions of an object that a cluster keeps."""

    number: int | None
    """None for a kind that has no revisions: this is then the object itself."""
    spec: Spec = field(repr=False)
    """The object of today, with this revision's manifest or image."""
    created: datetime | None
    updated: datetime | None
    owner: str | None
    """The API names an owner, and not who made a later change."""

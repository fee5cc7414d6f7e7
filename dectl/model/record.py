"""The record: what an owner's releases have left held, or not yet verified.

It is kept in the tags of a Draft pipeline. Tags are short, so it has hashes in place of names. A
hold matters only while Git asks for the held thing, and then Git supplies the name.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

from dectl.model.address import Address
from dectl.model.forms.kinds.function import IMAGE_FIELDS
from dectl.model.forms.pipeline import Place
from dectl.model.forms.shapes import Spec
from dectl.model.stamp import LEASE_PREFIX, Commit, DatedCommit, Owner, short_hash

IMAGES_REMEMBERED = 10
"""How many held images are kept for each function."""
_PIPELINES_FOR_AN_IMAGE = 3
_CONTENTS_REMEMBERED = 20
_NONE = "-"


class Cause(StrEnum):
    CRASH = "crash"
    INIT = "init"
    EVENTS = "events"
    ROLLBACK = "rollback"
    """Someone rolled it back by hand, and dectl had seen no failure."""


@dataclass(frozen=True)
class Hold:
    """Forbids repeating an attempt (`plan/attempts.py`) that failed or was rolled back.

    With an `image`, it also keeps that image from every other pipeline.
    """

    pipeline: str
    content: str
    secrets: str
    cause: Cause
    since: int = 0
    """By the cluster's clock; 0 if it is not known."""
    commit: Commit | None = None
    """The commit that brought the attempt."""
    image: str = ""
    function: str = ""

    def __post_init__(self) -> None:
        if self.commit:  # shortened as in a tag, so that a stored hold equals this one
            object.__setattr__(self, "commit", Commit.parse(str(self.commit)))

    def __str__(self) -> str:
        keys = (self.image, self.function, self.pipeline, self.content, self.secrets)
        return ".".join(str(part or _NONE) for part in (*keys, self.cause, self.since, self.commit))

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Read a hold. If its cause is damaged, assume the strictest one."""
        parts = ["" if part == _NONE else part for part in text.split(".")]
        image, function, pipeline, content, secrets, cause, since, commit, *_ = parts + [""] * 7
        if not (image or content):
            return None
        return cls(
            pipeline,
            content,
            secrets,
            Cause(cause) if cause in set(Cause) else Cause.EVENTS,
            int(since) if since.isdecimal() and len(since) <= 10 else 0,
            Commit.parse(commit) if commit else None,
            image,
            function,
        )

    def is_on(self, pipeline: Address) -> bool:
        return self.pipeline == name_key(pipeline)

    def content_only(self) -> "Hold":
        return replace(self, image="", function="")


@dataclass(frozen=True)
class Record:
    owner: Owner
    place: Place | None = None
    holds: tuple[Hold, ...] = ()
    """The newest last."""
    unverified: Mapping[str, float] = field(default_factory=dict)
    """When each unverified pipeline's release began, by its guid. Times are the cluster's."""
    unverified_from: float | None = None
    """Every pipeline saved since this time is unverified too, however many they are."""
    applied: DatedCommit | None = None
    """The last applied commit, if that is not the newest one in the owner's stamps."""
    guid: str = field(default="", compare=False)
    deleting: bool = field(default=False, compare=False)

    @property
    def is_empty(self) -> bool:
        return not (self.holds or self.unverified or self.applied) and self.unverified_from is None

    def says_the_same_as(self, other: "Record") -> bool:
        """Compare two records, whatever the order of their holds."""
        ours, theirs = (
            (set(r.holds), r.unverified, r.unverified_from, r.applied) for r in (self, other)
        )
        return ours == theirs

    def holds_of_image(self, image: str) -> list[Hold]:
        return [hold for hold in self.holds if hold.image == image]

    def unverified_since(self, guid: str, saved_at: float | None) -> float | None:
        """Return when a pipeline's release began, or None if that release is over."""
        if guid in self.unverified:
            return self.unverified[guid]
        if self.unverified_from is None or saved_at is None or saved_at < self.unverified_from:
            return None
        return saved_at

    def with_holds(self, holds: Iterable[Hold]) -> "Record":
        """Return the record with these holds in place of its own, less the oldest if too many.

        Of two holds on the same attempt the earlier one stays, since it names the right commit.
        """
        distinct: dict[tuple[str, ...], Hold] = {}
        for hold in holds:
            key = (hold.pipeline, hold.content, hold.secrets, hold.image)
            first = distinct.get(key, hold)
            distinct[key] = (
                first if hold.cause is Cause.ROLLBACK else replace(first, cause=hold.cause)
            )
        kept: list[Hold] = []
        holds_of_image: Counter[str] = Counter()
        images_of_function: Counter[str] = Counter()
        for hold in reversed(distinct.values()):
            is_another_image = not holds_of_image[hold.image]
            if is_another_image and images_of_function[hold.function] == IMAGES_REMEMBERED:
                continue
            images_of_function[hold.function] += is_another_image
            holds_of_image[hold.image] += 1
            most = _PIPELINES_FOR_AN_IMAGE if hold.image else _CONTENTS_REMEMBERED
            if holds_of_image[hold.image] <= most:
                kept.append(hold)
        return replace(self, holds=tuple(reversed(kept)))


def record_name(owner: Owner) -> str:
    """The name of the Draft pipeline that holds an owner's record. It looks like a lease's."""
    return f"{LEASE_PREFIX}{short_hash(str(owner.shortened()), 12)}-unverified"


def name_key(address: Address) -> str:
    return short_hash(address.name, 8)


def image_key(revision: Spec) -> str:
    """Identify an image, whichever function or revision holds it."""
    return short_hash(repr([revision.get(name) for name in IMAGE_FIELDS]), 12)

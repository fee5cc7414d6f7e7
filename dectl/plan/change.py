"""One change of a plan, and the options that a plan is made with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from typing import Any, NamedTuple

from dectl.model.address import Address, Kind, in_write_order
from dectl.model.cluster.images import ImageCheck
from dectl.model.cluster.observed import Live
from dectl.model.forms.kinds.function import Image
from dectl.model.forms.pipeline import deployments
from dectl.model.forms.shapes import Spec
from dectl.model.results import FieldChange
from dectl.model.stamp import Stamp
from dectl.plan.attempts import Attempt


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    DEPLOY = "deploy"
    VERIFY = "verify"
    REPLACE = "replace"
    FORGET = "forget"
    DELETE = "delete"


class Reason(StrEnum):
    NEW = "new"
    CHANGED = "changed"
    FOLLOWS = "follows"
    UNDECLARED = "undeclared"
    MOVED = "moved"
    REMOVED = "removed"
    REPLACE = "replace"
    DESTROY = "destroy"
    ROLLBACK = "rollback"
    REDEPLOY = "redeploy"
    EDITED = "edited"
    CANNOT_TELL = "cannot-tell"
    NOT_OWNED = "not-owned"
    STAMP = "stamp"
    NOT_DEPLOYED = "not-deployed"
    NOT_READY = "not-ready"
    NOT_VERIFIED = "not-verified"


class Why(NamedTuple):
    """Why an object changes: a code for programs, and a sentence for people."""

    code: Reason
    sentence: str


@dataclass(frozen=True)
class Block:
    """Why a guard stops a change, and what the user can do about it."""

    why: str
    way_out: str
    guard: str = ""
    """The guard's name, which the table of guards fills in."""


class Allowable(StrEnum):
    """The guards that --allow lifts, as does `allow` in an environment."""

    OLDER_COMMIT = "older-commit"
    SHARED_EVENTS = "shared-events"
    TWIN = "twin"
    UNPINNED = "unpinned"


class Edited(Enum):
    """Why an object may not be overwritten."""

    SURELY = "it was edited on the cluster, and this would discard the edit"
    PERHAPS = (
        "its stamp was made with other `ignore` rules or by another dectl, "
        "and no commit in this clone shows that this would discard no edit"
    )


@dataclass(frozen=True)
class PendingPin:
    """The revision that a function will have once this plan has written it."""

    function: Address


@dataclass(frozen=True)
class PendingImage(PendingPin):
    """A revision that will hold a different image from the function's own, as for a canary.

    The first pipeline that needs the revision creates it.
    """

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
    overwrites: bool = False
    """Whether content on the cluster is lost, beyond the pins and fingerprints that dectl adds."""
    edited: Edited | None = None
    """Set if that content is an edit made on the cluster, and Git does not hold the edit."""
    needs: frozenset[Address] = frozenset()
    """The declared objects that this object uses, directly or not."""
    shared_with: tuple[str, ...] = ()
    """Other owners' pipelines that use this object."""
    adds_revision: bool = False
    moved_to: Address | None = None
    """For a delete, the object that takes this one's place."""
    images: tuple[ImageCheck, ...] = ()
    """What the registries say of the images that it brings in."""
    attempt: Attempt | None = field(default=None, repr=False)
    """For a pipeline that is deployed or verified, its content."""
    live: Live | None = field(default=None, repr=False)
    write: Write | None = field(default=None, repr=False)

    @property
    def existing(self) -> Live | None:
        """The live object, unless the cluster is already deleting it."""
        return None if self.live is None or self.live.is_deleting else self.live

    @property
    def reason(self) -> str:
        return self.why.sentence

    @property
    def reason_code(self) -> Reason:
        return self.why.code

    @property
    def rolls(self) -> bool:
        """Whether it deploys a pipeline, or verifies one that is deployed."""
        return self.address.kind is Kind.PIPELINE and not self.disowns

    @property
    def keeps_content(self) -> bool:
        """Whether it only deploys or verifies what is saved already."""
        return self.action in (Action.DEPLOY, Action.VERIFY)

    @property
    def disowns(self) -> bool:
        """Whether the environment stops owning the object, by deleting or forgetting it."""
        return self.action in (Action.DELETE, Action.FORGET)

    @property
    def deletes(self) -> bool:
        """Whether the live object is deleted, for good or to be created again."""
        return self.action in (Action.DELETE, Action.REPLACE)

    @property
    def to_be_built(self) -> list[str]:
        """The names of its images that `dectl build` has yet to make."""
        return [check.name for check in self.images if check.is_to_be_built]

    @property
    def new_images(self) -> tuple[PendingImage, ...]:
        """The revisions that this pipeline adds to its functions before it is saved."""
        deployed = deployments(self.write.spec).values() if self.write and self.rolls else ()
        pins = (deployment.get("revision") for deployment in deployed)
        return tuple(dict.fromkeys(pin for pin in pins if isinstance(pin, PendingImage)))


def in_order(changes: Sequence[Change]) -> tuple[Change, ...]:
    """Put the writes in the order of writing, and the deletes and forgets, as they are, last."""
    writes = [change for change in changes if not change.disowns]
    writes.sort(key=lambda change: in_write_order(change.address))
    return (*writes, *(change for change in changes if change.disowns))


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
    allow: tuple[str, ...] = ()
    """The names of the guards that --allow, or the environment's `allow`, lifts."""
    rollback: bool = False
    """Whether this is a rollback: it holds what it changes, deletes nothing, sends no secret."""

    @property
    def sends_secrets(self) -> bool:
        return not (self.skip_secrets or self.rollback)

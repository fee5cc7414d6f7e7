"""Binding a pipeline to its inputs: pinning its functions and fingerprinting what it uses."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

from dectl.model.address import Address, Kind
from dectl.model.canonical import digest
from dectl.model.cluster.observed import Live, Observed, Pin
from dectl.model.files.desired import Desired
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.kinds.function import Image
from dectl.model.forms.kinds.registry import places
from dectl.model.forms.pipeline import (
    Place,
    deployments,
    function_of,
    references,
    with_deployments,
    without_tag,
)
from dectl.model.forms.shapes import Spec
from dectl.plan.attempts import COSMETIC, UNKNOWN_VALUE
from dectl.plan.change import Change, PendingImage, PendingPin
from dectl.plan.compare.edits import live_form
from dectl.plan.compare.fingerprints import function_fingerprint


@dataclass(frozen=True)
class Inputs:
    """The functions, triggers and secrets as they will be once the plan has run."""

    desired: Desired
    observed: Observed
    wanted: Mapping[Address, Spec]
    """Every declared object but the pipelines."""
    changes: Mapping[Address, Change]
    secret_fingerprints: Mapping[Address, str]
    """The fingerprint of each declared secret whose values are available."""
    left_alone: Mapping[Address, Change] = field(default_factory=dict)
    """The changes that a rollback leaves out, because it pins pipelines to old images instead."""
    before: Observed | None = None
    """The cluster as it is now. `observed` leaves out the functions that are to be replaced."""
    held: frozenset[Address] = frozenset()
    """The functions that keep their last good image, because the one in their file is held."""

    @cached_property
    def registries(self) -> Mapping[str, frozenset[Place]]:
        """For each registry, the namespaces that may pull from it."""
        ours = {a.name: places(spec) for a, spec in self.wanted.items() if a.kind is Kind.REGISTRY}
        return {**self.observed.platform.registries, **ours}

    def latest_revision(self, function: Address) -> int:
        live = self.observed.objects.get(function)
        return (live.revision if live else 0) + self._gets_revision(function)

    def image(self, function: Address, revision: int | PendingPin) -> Spec | None:
        if isinstance(revision, PendingImage):
            return revision.image._asdict()
        if isinstance(revision, PendingPin):
            return self._as_saved(function)
        if self._gets_revision(function) and revision == self.latest_revision(function):
            return self._as_saved(function)
        return self.observed.image(Pin(function, revision))

    def image_tag(self, function: Address, revision: int | PendingPin) -> str | None:
        old = None
        if self.before and isinstance(revision, int):
            old = self.before.image(Pin(function, revision))
        return (old or self.image(function, revision) or {}).get("image_tag")

    def pinned(self, pipeline: Spec, live: Live | None) -> Spec:
        """Pin each deployment that has no revision and whose function is declared."""
        pinned = {}
        for name, deployment in deployments(pipeline).items():
            function, tag = function_of(deployment), deployment.get("image_tag")
            pinned[name] = without_tag(deployment)
            if "revision" in deployment or function not in self.wanted:
                continue
            versions = [
                deployments(version).get(name, {}) for version in (live.versions if live else ())
            ]
            pins = [
                version.get("revision") for version in versions if function_of(version) == function
            ]
            if not tag and self._is_kept(function, live) and function_of(versions[0]) == function:
                pinned[name] |= {"revision": pins[0]} if pins[0] else {}
            else:
                pinned[name]["revision"] = self._revision(function, tag, filter(None, pins))
        return with_deployments(pipeline, pinned)

    def _revision(
        self, function: Address, tag: str | None, pins: Iterable[int]
    ) -> int | PendingPin:
        """Choose the revision that has the wanted image. The current `pins` are preferred."""
        own = Image.of(self._as_saved(function))
        wanted = own._replace(image_tag=tag or own.image_tag)
        default: int | None = None if tag else self.wanted[function].get("default_revision_number")
        if default:
            if (image := self.image(function, default)) is None:
                return default
            wanted = Image.of(image)

        def has_image(revision: int) -> bool:
            image = self.observed.image(Pin(function, revision))
            return image is not None and Image.of(image) == wanted

        if current := next(filter(has_image, pins), default):
            return current
        if wanted == own and function not in self.left_alone and function not in self.held:
            gets_one = self._gets_revision(function)
            return PendingPin(function) if gets_one else self.latest_revision(function)
        newest = max(filter(has_image, self._usable_revisions(function)), default=None)
        return newest or PendingImage(function, wanted)

    def _usable_revisions(self, function: Address) -> list[int]:
        """List a function's revisions, less the unpublished ones if its file says `publish`."""
        known = {p.revision: i for p, i in self.observed.images.items() if p.function == function}
        if live := self.observed.objects.get(function):
            known[live.revision] = live.spec
        needs_published = self.wanted[function]["publish"]
        return [n for n, image in known.items() if image.get("publish") or not needs_published]

    def _as_saved(self, function: Address) -> Spec:
        """The function's file, with the values that it leaves to the cluster."""
        wanted, live = self.wanted[function], self.observed.objects.get(function)
        if live is None:
            return wanted
        if function not in self.changes and function not in self.left_alone:
            return live.spec
        before = live_form(live, wanted, self.desired.ignored_fields(function)).before
        return KINDS[Kind.FUNCTION].kept(live.spec, before, wanted) | wanted

    def fingerprinted(self, pipeline: Spec, live: Live | None) -> Spec:
        """Return the pipeline with a fingerprint of each declared object that it uses."""
        fingerprints = {
            str(address): fingerprint
            for address in sorted(references(pipeline))
            if self.desired.declares(address)
            and (fingerprint := self._fingerprint(address, pipeline, live))
        }
        return pipeline | {"inputs": fingerprints}

    def _fingerprint(self, address: Address, pipeline: Spec, live: Live | None) -> str | None:
        if address.kind is Kind.SECRET:
            return self.secret_fingerprints.get(address) or _kept_fingerprint(address, live)
        if live and self._is_kept(address, live):
            saved: str | None = live.spec["inputs"].get(str(address))
            return saved
        if address.kind is Kind.TRIGGER:
            ignored = (*COSMETIC, *self.desired.ignored_fields(address))
            return digest(self.wanted[address], ignored)[-12:]
        return function_fingerprint(address, pipeline, partial(self.image, address))

    def _gets_revision(self, function: Address) -> bool:
        change = self.changes.get(function)
        return change is not None and change.adds_revision and function not in self.held

    def _is_kept(self, address: Address, user: Live | None) -> bool:
        """Whether a pipeline keeps its current pin and fingerprint, because the input is blocked.

        A held pipeline never does. It would then look unchanged, and the apply would clear its
        hold.
        """
        blocked = address in self.changes and self.changes[address].block is not None
        return blocked and address not in self.held and user is not None and not user.is_held


def _kept_fingerprint(secret: Address, live: Live | None) -> str | None:
    """Return a secret's deployed fingerprint, or `UNKNOWN_VALUE` if a rotation stopped halfway."""
    fingerprints = (
        {version["inputs"].get(str(secret)) for version in live.versions} if live else {None}
    )
    kept: str | None = fingerprints.pop() if len(fingerprints) == 1 else UNKNOWN_VALUE
    return kept

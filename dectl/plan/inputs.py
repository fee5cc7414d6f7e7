"""Binding a pipeline to its inputs: pinning its functions and fingerprinting what it uses."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from dectl.model.address import Address, Kind
from dectl.model.canonical import Spec, digest
from dectl.model.desired import Desired
from dectl.model.kinds.function import IMAGE_FIELDS
from dectl.model.kinds.registry import places
from dectl.model.observed import Live, Observed, Pin
from dectl.model.pipeline import Place, deployments, function_of, references, with_deployments
from dectl.model.stamp import Owner, short_hash
from dectl.plan.change import Change, PendingPin

BLANK = "unknown"
"""A secret's fingerprint when dectl cannot say which value the cluster holds."""

_NOT_SETTINGS = ("description", "tags")


@dataclass(frozen=True)
class Inputs:
    """The functions, triggers and secrets as they will be once the plan has run."""

    desired: Desired
    observed: Observed
    wanted: Mapping[Address, Spec]
    """Every declared object but the pipelines."""
    changes: Mapping[Address, Change]
    secret_fingerprints: Mapping[Address, str]
    """Of the declared secrets whose values are at hand."""

    @cached_property
    def registries(self) -> Mapping[str, frozenset[Place]]:
        """The namespaces that may pull from each."""
        ours = {a.name: places(spec) for a, spec in self.wanted.items() if a.kind is Kind.REGISTRY}
        return {**self.observed.platform.registries, **ours}

    def declares(self, address: Address) -> bool:
        if address.kind is Kind.SECRET:
            return address.name in self.desired.secrets
        return address in self.wanted

    def latest_revision(self, function: Address) -> int:
        live = self.observed.objects.get(function)
        return (live.revision if live else 0) + self._gets_revision(function)

    def followed_revision(self, function: Address) -> int | PendingPin:
        """The revision that a deployment without one is pinned to."""
        default: int | None = self.wanted[function].get("default_revision_number")
        if default:
            return default
        if self._gets_revision(function):
            return PendingPin(function)
        return self.latest_revision(function)

    def image(self, function: Address, revision: int | PendingPin) -> Spec | None:
        if isinstance(revision, PendingPin):
            return self.wanted[function]
        if self._gets_revision(function) and revision == self.latest_revision(function):
            return self.wanted[function]
        return self.observed.image(Pin(function, revision))

    def image_tag(self, function: Address, revision: int | PendingPin) -> str | None:
        return (self.image(function, revision) or {}).get("image_tag")

    def pinned(self, pipeline: Spec, live: Live | None) -> Spec:
        """Pin each deployment that has no revision and whose function is declared."""
        saved = deployments(live.spec) if live else {}
        pinned = dict(deployments(pipeline))
        for name, deployment in pinned.items():
            function = function_of(deployment)
            if "revision" in deployment or function not in self.wanted:
                continue
            if self._stays(function, live) and function_of(saved.get(name, {})) == function:
                kept = {key: saved[name][key] for key in ("revision",) if key in saved[name]}
                pinned[name] = deployment | kept
            else:
                pinned[name] = deployment | {"revision": self.followed_revision(function)}
        return with_deployments(pipeline, pinned)

    def fingerprinted(self, pipeline: Spec, live: Live | None) -> Spec:
        found = {
            str(address): fingerprint
            for address in sorted(references(pipeline))
            if self.declares(address)
            and (fingerprint := self._fingerprint(address, pipeline, live))
        }
        return pipeline | {"inputs": found}

    def _fingerprint(self, address: Address, pipeline: Spec, live: Live | None) -> str | None:
        if address.kind is Kind.SECRET:
            return self.secret_fingerprints.get(address) or _kept_fingerprint(address, live)
        if live and self._stays(address, live):
            saved: str | None = live.spec["inputs"].get(str(address))
            return saved
        if address.kind is Kind.TRIGGER:
            ignored = (*_NOT_SETTINGS, *self.desired.ignored_fields(address))
            return digest(self.wanted[address], ignored)[-12:]
        return function_fingerprint(address, pipeline, partial(self.image, address))

    def _gets_revision(self, function: Address) -> bool:
        return function in self.changes and self.changes[function].adds_revision

    def _stays(self, address: Address, user: Live | None) -> bool:
        """A blocked input will not move, so it gives a pipeline no reason to roll.

        A held pipeline is the exception: its hold must outlast the input's.
        """
        blocked = address in self.changes and self.changes[address].block is not None
        return blocked and user is not None and not (user.stamp and user.stamp.held)


def function_fingerprint(
    function: Address, pipeline: Spec, image_of: Callable[[int], Spec | None]
) -> str:
    images = {
        json.dumps([image.get(field) for field in IMAGE_FIELDS])
        for deployment in deployments(pipeline).values()
        if function_of(deployment) == function and "revision" in deployment
        if (image := image_of(deployment["revision"]))
    }
    return short_hash("".join(sorted(images)), 12)


def secret_fingerprint(owner: Owner, name: str, entries: Mapping[str, str]) -> str:
    """Anyone who reads the manifest sees this, so it is salted and slow to guess."""
    values = json.dumps(dict(entries), sort_keys=True).encode()
    salt = f"dectl/{owner}/{name}".encode()
    return hashlib.scrypt(values, salt=salt, n=2**14, r=8, p=1, dklen=8).hex()


def with_blank_secrets(pipeline: Spec) -> Spec:
    secrets = [name for name in pipeline["inputs"] if name.startswith(f"{Kind.SECRET}/")]
    return pipeline | {"inputs": pipeline["inputs"] | dict.fromkeys(secrets, BLANK)}


def _kept_fingerprint(secret: Address, live: Live | None) -> str | None:
    """Without the value, keep what is deployed, unless a rotation stopped halfway."""
    found = {version["inputs"].get(str(secret)) for version in live.versions} if live else {None}
    kept: str | None = found.pop() if len(found) == 1 else BLANK
    return kept

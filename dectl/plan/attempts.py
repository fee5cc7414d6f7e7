"""An attempt is the content that a release gives one pipeline: its images, settings and inputs.

It names images in place of revision numbers, so that the same content is recognised when it is
tried again. That is how a hold can forbid one attempt, and let any other through.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dectl.model.address import Address, Kind
from dectl.model.canonical import digest
from dectl.model.cluster.observed import Live
from dectl.model.forms.kinds.function import image_name
from dectl.model.forms.pipeline import deployments, function_of, with_deployments
from dectl.model.forms.shapes import Spec
from dectl.model.record import Hold, image_key
from dectl.model.stamp import short_hash

UNKNOWN_VALUE = "unknown"
"""A secret's fingerprint when dectl cannot say which value the cluster holds."""
COSMETIC = ("description", "tags")
"""The fields that change nothing about how an object runs."""

ImageLookup = Callable[[Address, Any], Spec | None]
"""From a function and a pin, pending or not, to the revision that the pin means."""


class UsedImage(NamedTuple):
    function: Address
    name: str

    @classmethod
    def of(cls, function: Address, revision: Spec) -> tuple[str, "UsedImage"]:
        """Return the key of a revision's image, and the image."""
        return image_key(revision), cls(function, image_name(revision))


@dataclass(frozen=True)
class Attempt:
    """The content that a change gives a pipeline, and how it compares with what runs now."""

    form: Spec = field(repr=False)
    """The pipeline, with an image's key in the place of each pin."""
    content: str
    """A hash of the form, without its description, tags and secrets."""
    secrets: str
    """A hash of the secrets' fingerprints. Empty if there are none, or one is not known."""
    images: Mapping[str, UsedImage]
    """By key."""
    predecessor: Live | None = field(default=None, repr=False)
    """The pipeline as it is now or, for a move, the one whose place it takes."""
    arriving: frozenset[str] = frozenset()
    """The keys of the images that the predecessor does not run."""
    is_repeat: bool = False
    """Whether the pipeline's latest revision has this content already."""
    predecessor_is_good: bool = False
    """Whether the predecessor runs a revision that a rollback may return to."""

    def is_held_by(self, hold: Hold) -> bool:
        """Whether this is the attempt that a hold forbids. A rotated secret makes it another."""
        return self.content == hold.content and self.secrets in ("", hold.secrets)


def attempt_of(pipeline: Spec, image_of: ImageLookup) -> Attempt:
    """Describe a pipeline's content. `Facts.attempt` adds the comparison with its predecessor."""
    images, by_image = {}, {}
    for name, deployment in deployments(pipeline).items():
        function, pin = function_of(deployment), deployment.get("revision")
        if image := pin and image_of(function, pin):
            key, used = UsedImage.of(function, image)
            images[key] = used
            deployment = deployment | {"revision": key}
        by_image[name] = deployment
    form = with_deployments(pipeline, by_image)
    inputs = pipeline["inputs"].items()
    triggers = {name: value for name, value in inputs if name.startswith(f"{Kind.TRIGGER}/")}
    secrets = sorted(value for name, value in inputs if name.startswith(f"{Kind.SECRET}/"))
    are_known = secrets and UNKNOWN_VALUE not in secrets
    content = digest(form | {"inputs": triggers}, COSMETIC)[-10:]
    return Attempt(form, content, short_hash(" ".join(secrets), 6) if are_known else "", images)


def images_of(pipeline: Spec, image_of: ImageLookup) -> dict[str, UsedImage]:
    """Return the images that a pipeline pins, by their keys."""
    images = {}
    for deployment in deployments(pipeline).values():
        function = function_of(deployment)
        if "revision" in deployment and (revision := image_of(function, deployment["revision"])):
            key, image = UsedImage.of(function, revision)
            images[key] = image
    return images

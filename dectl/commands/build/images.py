"""The images that a run is about, and what became of each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from dectl.model.address import Address, Kind, listed
from dectl.model.diagnostics import DectlError, Diagnostic, Location
from dectl.model.files.build import FunctionBuild, ImageTarget
from dectl.model.files.desired import Desired
from dectl.model.naming import require


class ImageResult(StrEnum):
    PRESENT = "present"
    BUILT = "built"
    MISSING = "missing"
    FAILED = "failed"


@dataclass(frozen=True)
class Image:
    """An image, and the functions that run it. It is built once, however many they are."""

    target: ImageTarget
    functions: tuple[Address, ...]
    build: FunctionBuild
    location: Location


@dataclass(frozen=True)
class ImageOutcome:
    result: ImageResult
    digest: str | None = None
    message: str | None = None
    log: tuple[str, ...] = ()
    """The last lines of a failed builder's output, masked."""


@dataclass(frozen=True)
class BuildReport:
    outcomes: Sequence[tuple[Image, ImageOutcome]]
    diagnostics: Sequence[Diagnostic]
    interrupted: bool = False

    def count(self, result: ImageResult) -> int:
        return sum(outcome.result is result for _, outcome in self.outcomes)


def choose_images(desired: Desired, addresses: Sequence[str]) -> list[Image]:
    """Return the images of the named functions, or else of every function with a source tag."""
    users: dict[ImageTarget, list[Address]] = defaultdict(list)
    for function in sorted(_chosen_functions(desired, addresses)):
        users[_target(desired, function)].append(function)
    return [_image(desired, target, functions) for target, functions in users.items()]


def _chosen_functions(desired: Desired, addresses: Sequence[str]) -> set[Address]:
    if not addresses:
        return {address for address, build in desired.builds.items() if build.has_source_tag}
    functions = [address for address in desired.objects if address.kind is Kind.FUNCTION]
    return {
        function
        for text in addresses
        for function in require(
            text, functions, desired.owner.prefix, f"{text} is not a function of this project"
        )
    }


def _target(desired: Desired, function: Address) -> ImageTarget:
    if desired.build and (target := desired.image_target(function)):
        return target
    raise DectlError.of(
        "no-registry",
        f"{desired.owner.environment} has no registry to push {function} to",
        desired.objects[function].location,
        "Add `build: {registry: HOST}` to dectl.yaml, at the top or in this environment.",
    )


def _image(desired: Desired, target: ImageTarget, functions: list[Address]) -> Image:
    first, *others = (desired.builds[function] for function in functions)
    location = desired.objects[functions[0]].location
    for other in others:
        if first.has_source_tag and other.has_source_tag:
            continue  # equal source tags mean equal code
        if other != first or list(other.files()) != list(first.files()):
            message = f"{listed(functions)} name the image {target}, but are built differently"
            hint = "Name the one function to build it from, or give each its own image."
            raise DectlError.of("same-image", message, location, hint)
    return Image(target, tuple(functions), first, location)

"""What a container registry says of an image that a plan brings in."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from dectl.model.address import Address
from dectl.model.diagnostics import Diagnostic
from dectl.model.forms.kinds.function import Image


class NewImage(NamedTuple):
    function: Address
    image: Image
    has_source_tag: bool
    """Whether `dectl build` makes it without being asked for it by name."""


class ImageResult(StrEnum):
    PRESENT = "present"
    TO_BE_BUILT = "to-be-built"
    MISSING = "missing"
    WRONG_ARCHITECTURE = "wrong-architecture"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class ImageCheck:
    name: str
    result: ImageResult
    platform: str = ""
    """The one that the function needs, such as linux/amd64."""
    architectures: frozenset[str] = frozenset()
    """Those that the image has."""
    problem: Diagnostic | None = None
    """Why the registry did not answer. The result is then an earlier answer, or unknown."""

    @property
    def is_to_be_built(self) -> bool:
        return self.result is ImageResult.TO_BE_BUILT

    @property
    def doubt(self) -> str:
        """The sentence that says why the image could not be checked."""
        return f"could not tell whether {self.name} exists: {self.problem and self.problem.message}"

    def blocks(self, *, before_build: bool) -> bool:
        if self.is_to_be_built:
            return not before_build
        return self.result in (ImageResult.MISSING, ImageResult.WRONG_ARCHITECTURE)

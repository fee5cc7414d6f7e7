"""How a function's code becomes an image, and what that image is called."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

DEFAULT_HANDLER = "main.py"
DEFAULT_ARCHITECTURE = "x86"

_PLATFORMS = {"x86": "linux/amd64", "arm": "linux/arm64"}


@dataclass(frozen=True)
class BuildSettings:
    """An environment's `build`, joined with the project's."""

    registry: str | None = None
    """Where images are pushed and looked up. None means the url of each function's registry."""
    command: tuple[str, ...] | None = None


class FunctionCode(NamedTuple):
    """What a function's file says of its code. Paths are from the project's root."""

    folder: str
    handler: str
    include: tuple[str, ...]
    command: tuple[str, ...] | None
    uses_source_tag: bool = False
    """Whether any of the function's values does, which need not be its `image_tag`."""


class ContextFile(NamedTuple):
    """A regular file of the build context, which is the folder that a builder is given."""

    path: str
    """Relative to the context, and always inside it."""
    content: bytes
    is_executable: bool
    untracked_path: str | None = None
    """Where it is, from the project's root, if nobody has added it to Git."""


@dataclass(frozen=True)
class FunctionBuild:
    """What one function's image is built from."""

    has_source_tag: bool
    command: tuple[str, ...] | None
    """The function's own, or else the environment's. None means the vendor's builder."""
    handler: str
    """The handler's file in the build context."""
    runtime: str | None
    architecture: str | None
    files: Callable[[], Iterable[ContextFile]] = field(compare=False, repr=False)
    """Reads exactly the files that a source tag covers, one at a time.

    Calling it, or going through its result, raises `DectlError` if the code is missing or unusable.
    """


class ImageTarget(NamedTuple):
    """Where a function's image is pushed and looked up. `str()` gives the image's full name."""

    registry: str
    """The host, and its port if it has one."""
    repository: str
    """Begins with the path of the registry's address, if that has one."""
    tag: str
    """As the function's file has it, so it may end in `@sha256:DIGEST`."""
    platform: str
    """Such as linux/amd64, which is also the platform of a function that names no architecture."""
    scheme: str = "https"

    def __str__(self) -> str:
        return f"{self.registry}/{self.repository}:{self.tag}"


def image_target(registry_url: str, function: dict[str, Any]) -> ImageTarget:
    """Name a function's image in the registry at `registry_url`, which need not have a scheme."""
    scheme, _, address = registry_url.rpartition("://")
    host, _, path = address.partition("/")
    repository = f"{path.strip('/')}/{function['artifact_source']}".strip("/")
    platform = _PLATFORMS[function.get("architecture", DEFAULT_ARCHITECTURE)]
    return ImageTarget(host, repository, function["image_tag"], platform, scheme.lower() or "https")

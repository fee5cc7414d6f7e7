"""The name of an image, split as Docker splits it."""

import re
from typing import NamedTuple, Self

from dectl.backend.connection import is_loopback, without_userinfo
from dectl.backend.registry.errors import RegistryError
from dectl.model.files.build import ImageTarget

DOCKER_HUB = "registry-1.docker.io"
_HUB_NAMES = ("docker.io", "index.docker.io", "registry.hub.docker.com", DOCKER_HUB)
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    r"(?P<host>(?:[A-Za-z0-9][A-Za-z0-9._-]*|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?)"
    rf"/(?P<repository>{_PART}(?:/{_PART})*)"
    r":(?P<tag>\w[\w.-]{0,127})"
    r"(?:@(?P<digest>sha256:[0-9a-f]{64}))?",
    re.ASCII,
)


class Reference(NamedTuple):
    scheme: str
    host: str
    repository: str
    version: str
    """The digest if the name has one, and otherwise the tag."""

    @classmethod
    def of(cls, image: ImageTarget) -> Self:
        if not (parts := _REFERENCE.fullmatch(str(image))):
            raise RegistryError.of(
                "bad-image",
                f"{without_userinfo(str(image))} is not the name of an image",
                hint="Write HOST/REPOSITORY:TAG, with the repository in lower case.",
            )
        host, repository = host_of(parts["host"]), parts["repository"]
        if image.scheme != "https" and not is_loopback(f"http://{host}"):
            raise RegistryError.of(
                "bad-url",
                f"{image.scheme}://{host} would send credentials unencrypted",
                hint="Use https://. Plain http:// is for a registry on this machine only.",
            )
        if host == DOCKER_HUB and "/" not in repository:
            repository = f"library/{repository}"
        return cls(image.scheme, host, repository, parts["digest"] or parts["tag"])


def host_of(address: str) -> str:
    """The host and port of a registry's address, the same for every way to write it."""
    host = address.rpartition("://")[2].partition("/")[0].lower().removesuffix(":443")
    return DOCKER_HUB if host in _HUB_NAMES else host

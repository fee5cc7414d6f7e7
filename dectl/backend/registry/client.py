"""Looking up an image."""

import hashlib
import re
import threading
from dataclasses import dataclass
from typing import Any

import httpx

from dectl.backend.registry.docker_config import DockerConfig
from dectl.backend.registry.errors import RegistryError
from dectl.backend.registry.reference import Reference
from dectl.backend.registry.session import RegistrySession
from dectl.backend.registry.transport import RegistryAccess
from dectl.model.files.build import ImageTarget

_DIGEST = re.compile(r"sha(256|512):[0-9a-f]{64,128}")
_ARCHITECTURE = re.compile(r"[a-z0-9_]{1,20}")


@dataclass(frozen=True)
class FoundImage:
    digest: str
    architectures: frozenset[str] = frozenset()
    """Such as `amd64`. Empty if they were not asked for, or if the image names none."""

    def runs_on(self, platform: str) -> bool:
        """Whether it suits a platform such as linux/amd64. True if no architecture is known."""
        return not self.architectures or platform.partition("/")[2] in self.architectures


class RegistryClient:
    """Looks up images. Threads may share it.

    It remembers tokens and failed logins, so make a new one for each run.
    """

    def __init__(self, access: RegistryAccess) -> None:
        self._access = access
        self._docker = DockerConfig(access.environ, access.cwd)
        self._sessions: dict[tuple[str, str], RegistrySession] = {}
        self._lock = threading.Lock()

    def look_up(self, image: ImageTarget, *, architectures: bool = False) -> FoundImage | None:
        """Find an image. Return None if the registry says that it has none of that name.

        Raise `RegistryError` for any other answer. Without `architectures` this is one HEAD
        request, which Docker Hub does not count as a pull.
        """
        reference = Reference.of(image)
        path = f"manifests/{reference.version}"
        response = self._read("GET" if architectures else "HEAD", reference, path)
        if response.status_code == 404:
            return None
        digest = self._checked(response, reference).headers.get("docker-content-digest", "")
        if not architectures and _DIGEST.fullmatch(digest):
            return FoundImage(digest)
        if not architectures:  # ECR may leave the digest out
            response = self._checked(self._read("GET", reference, path), reference)
        try:
            manifest = response.json()
            if manifest["schemaVersion"] != 2:
                raise ValueError
            names = self._architectures(manifest, reference) if architectures else frozenset()
        except (ValueError, TypeError, KeyError, AttributeError):
            message = f"{reference.host} answered with something other than an image"
            raise RegistryError.of("registry-answer", message) from None
        return FoundImage(f"sha256:{hashlib.sha256(response.content).hexdigest()}", names)

    def close(self) -> None:
        with self._lock:
            for session in self._sessions.values():
                session.close()

    def _architectures(self, manifest: Any, reference: Reference) -> frozenset[str]:
        """An index lists its platforms. A single image names its own in its configuration."""
        if "manifests" in manifest:
            platforms = [entry.get("platform") or {} for entry in manifest["manifests"]]
        elif _DIGEST.fullmatch(digest := manifest["config"]["digest"]):
            response = self._read("GET", reference, f"blobs/{digest}")
            platforms = [self._checked(response, reference).json()]
        else:
            raise ValueError
        names = {platform.get("architecture") or "" for platform in platforms}
        return frozenset(filter(_ARCHITECTURE.fullmatch, names)) - {"unknown"}  # an attestation

    def _read(self, method: str, reference: Reference, path: str) -> httpx.Response:
        return self._session(reference).read(method, reference.repository, path)

    def _checked(self, response: httpx.Response, reference: Reference) -> httpx.Response:
        status = response.status_code
        if status == 200:
            return response
        if status in (401, 403):
            raise self._session(reference).refusal(reference.repository)
        if status == 429:
            message = f"{reference.host} limits requests (HTTP 429)"
            raise RegistryError.of("registry-busy", message, hint="Try again later.")
        message = f"{reference.host} answered HTTP {status} for {reference.repository}"
        raise RegistryError.of("registry-answer", message)

    def _session(self, reference: Reference) -> RegistrySession:
        key = reference.scheme, reference.host
        with self._lock:
            if key not in self._sessions:
                self._refuse_unlisted(reference.host)
                self._sessions[key] = RegistrySession(reference, self._docker, self._access)
            return self._sessions[key]

    def _refuse_unlisted(self, host: str) -> None:
        if self._access.listed_hosts_only and not self._docker.lists(host):
            raise RegistryError.of(
                "registry-not-allowed",
                f"DECTL_CONFINE forbids asking {host}, which Docker's config.json does not list",
                hint="Nothing was sent. If it is your registry, run `docker login` for it first.",
            )

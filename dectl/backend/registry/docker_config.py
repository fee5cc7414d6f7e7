"""The logins that `docker login` stored, in config.json or with a credential helper."""

import base64
import json
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dectl.backend.registry.errors import RegistryError
from dectl.backend.registry.reference import DOCKER_HUB, host_of
from dectl.model.diagnostics import Location

_HELPER_SECONDS = 30
_HUB_KEY = "https://index.docker.io/v1/"
_NOT_STORED = b"credentials not found"  # the helpers' protocol has no other sign for it


@dataclass(frozen=True)
class RegistryLogin:
    username: str
    secret: str = field(repr=False)

    @property
    def is_identity_token(self) -> bool:
        """Whether the secret is an OAuth refresh token instead of a password."""
        return self.username == "<token>"

    @property
    def encoded(self) -> str:
        return base64.b64encode(f"{self.username}:{self.secret}".encode()).decode()


class DockerConfig:
    def __init__(self, environ: Mapping[str, str], cwd: Path) -> None:
        self._environ = environ
        home = environ.get("HOME") or environ.get("USERPROFILE")
        folder = environ.get("DOCKER_CONFIG") or (home and Path(home, ".docker"))
        self.folder = cwd / folder if folder else None

    def lists(self, host: str) -> bool:
        """Whether config.json has an entry for the host, even an empty one."""
        config = self._read()
        return host in map(host_of, [*config["auths"], *config["credHelpers"]])

    def login(self, host: str) -> RegistryLogin | None:
        config = self._read()
        server = _key_for(host, config["auths"])
        helper = config["credHelpers"].get(_key_for(host, config["credHelpers"]))
        helper = helper or config.get("credsStore")
        if helper and (login := self._ask_helper(f"docker-credential-{helper}", server)):
            return login
        try:
            return _stored_login(config["auths"].get(server) or {})
        except (ValueError, TypeError, AttributeError):
            raise self._damaged(f"its login for {host} cannot be read") from None

    def _read(self) -> dict[str, Any]:
        try:
            text = (self.folder / "config.json").read_bytes() if self.folder else b""
            config = {**json.loads(text if text.strip() else "{}")}
            return config | {key: {**(config.get(key) or {})} for key in ("auths", "credHelpers")}
        except FileNotFoundError:
            return {"auths": {}, "credHelpers": {}}
        except OSError as failure:
            raise self._damaged(str(failure.strerror)) from None
        except (ValueError, TypeError):  # the parser's own message could quote a password
            raise self._damaged("it is not the JSON that Docker writes") from None

    def _damaged(self, reason: str) -> RegistryError:
        return RegistryError.of(
            "docker-config",
            f"Docker's configuration cannot be used: {reason}",
            Location(f"{self.folder}/config.json"),
            "Repair it, or remove it and run `docker login` again.",
        )

    def _ask_helper(self, name: str, server: str) -> RegistryLogin | None:
        program = shutil.which(name, path=self._environ.get("PATH"))
        if not program:
            raise self._helper_failed(name, "is not on the PATH")
        try:
            answer = subprocess.run(
                [program, "get"],
                input=server.encode(),
                capture_output=True,
                env=self._environ,
                timeout=_HELPER_SECONDS,
            )
            if answer.returncode == 0:
                stored = json.loads(answer.stdout)
                login = RegistryLogin(str(stored["Username"]), str(stored["Secret"]))
                return login if login.secret else None
        except subprocess.TimeoutExpired:
            raise self._helper_failed(name, f"did not answer in {_HELPER_SECONDS}s") from None
        except (OSError, ValueError, TypeError, KeyError):
            raise self._helper_failed(name, "gave no login") from None
        if _NOT_STORED in answer.stdout:
            return None
        raise self._helper_failed(name, f"failed with exit code {answer.returncode}")

    def _helper_failed(self, name: str, how: str) -> RegistryError:
        """The helper's own output is left out, because it could hold the password."""
        return RegistryError.of(
            "credential-helper",
            f"the credential helper {name} {how}",
            Location(f"{self.folder}/config.json"),
            "Make `docker pull` work on this machine, or set DOCKER_CONFIG to another folder.",
        )


def _key_for(host: str, entries: Mapping[str, Any]) -> str:
    """The host as the file spells it, which may be a whole URL."""
    usual = _HUB_KEY if host == DOCKER_HUB else host
    if usual in entries:
        return usual
    return next((key for key in entries if host_of(key) == host), usual)


def _stored_login(entry: Mapping[str, str]) -> RegistryLogin | None:
    if token := entry.get("identitytoken"):
        return RegistryLogin("<token>", str(token))
    if encoded := entry.get("auth"):
        return RegistryLogin(*base64.b64decode(encoded).decode().split(":", 1))
    if password := entry.get("password"):
        return RegistryLogin(str(entry.get("username", "")), str(password))
    return None

"""Limits what a commit that `watch` follows can do with the machine that it runs on.

The checkout at the start is trusted. A later commit must keep its cluster and owner, and may send
only the environment variables and files that the checkout sent, to the same recipients.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from dectl.git.source import CONFIG_FILE
from dectl.model.address import Kind
from dectl.model.diagnostics import DectlError, Location, error
from dectl.model.files.desired import Desired
from dectl.model.forms.kinds.registry import host_of
from dectl.project import Environment
from dectl.project.objects.secret_usage import credential_sources
from dectl.project.secrets.sources import SecretSource

_HINT = "Revert it. If it is meant, review it, update the checkout and restart the watcher."
_CONNECTION_SETTINGS = (
    "url",
    "tenant",
    "login",
    "fixture",
    "lock",
    "ca_file",
    "insecure_skip_verify",
    "client_cert",
    "client_key",
)


class _Use(NamedTuple):
    """A variable or file of this machine, and where it is sent: a secret, or one registry's url."""

    origin: str
    recipient: str


@dataclass(frozen=True)
class TrustedSettings:
    environment: Environment
    uses: frozenset[_Use]

    @classmethod
    def of(cls, environment: Environment, desired: Desired) -> Self:
        return cls(environment, frozenset(use for use, _ in _uses(environment, desired)))

    def check_settings(self, environment: Environment) -> None:
        started, now = _fixed_settings(self.environment), _fixed_settings(environment)
        if changed := [key for key in now if now[key] != started[key]]:
            message = f"it changes {', '.join(changed)}, which must stay as at the start"
            raise DectlError.of("settings-changed", message, Location(CONFIG_FILE), _HINT)

    def check_sources(self, environment: Environment, desired: Desired) -> None:
        errors = [
            error(
                "source-not-allowed",
                f"it sends {use.origin} to {use.recipient}, unlike the checkout at the start",
                location,
                _HINT,
            )
            for use, location in _uses(environment, desired)
            if use not in self.uses
        ]
        if errors:
            raise DectlError(errors)


def _fixed_settings(environment: Environment) -> dict[str, object]:
    owner = environment.owner
    connection = {key: getattr(environment, key) for key in _CONNECTION_SETTINGS}
    return connection | {"project": owner.project, "name_prefix": owner.prefix}


def _uses(environment: Environment, desired: Desired) -> Iterator[tuple[_Use, Location]]:
    for secret in environment.secrets.values():
        yield from _uses_of(secret, "a secret")
    for address, login in credential_sources(desired.objects.values()).items():
        yield from _uses_of(login, f"{address} at {desired.objects[address].document.get('url')}")
    for url, location in _registries_asked(desired):
        yield _Use("Docker's login", host_of(url)), location


def _registries_asked(desired: Desired) -> Iterator[tuple[str, Location]]:
    """The registries that a plan may ask about images."""
    if desired.build and desired.build.registry:
        yield desired.build.registry, Location(CONFIG_FILE)
    elif desired.build:
        for address, declared in desired.objects.items():
            if address.kind is Kind.REGISTRY and "url" in declared.document:
                yield declared.document["url"], declared.location


def _uses_of(source: SecretSource, recipient: str) -> Iterator[tuple[_Use, Location]]:
    """The variables and files that one secret or login reads.

    Paths are compared as written, because `a/../b` is not `b` if `a` is a link. Reading a file as
    one value and reading it as entries are different uses, because the keys of entries are shown.
    """
    if "file" in source.settings:
        yield _Use(f"the entries of {source.settings['file']}", recipient), source.location
    for place in source.settings.get("entries", {}).values():
        for key, noun in (("env", "the variable"), ("file", "the file")):
            if key in place:
                yield _Use(f"{noun} {place[key]}", recipient), source.location

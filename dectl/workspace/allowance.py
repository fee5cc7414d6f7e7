"""What a followed commit may take from the host: no more than the checkout named at the start."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from dectl.git.source import CONFIG_FILE
from dectl.model.desired import Desired
from dectl.model.diagnostics import DectlError, Location, error
from dectl.project import Environment
from dectl.project.objects.secret_usage import credential_sources
from dectl.project.secrets.sources import SecretSource

_HINT = "Revert it. If it is meant, review it, update the checkout and restart the watcher."
_OF_THE_CONNECTION = (
    *("url", "tenant", "login", "fixture", "lock"),
    *("ca_file", "insecure_skip_verify", "client_cert", "client_key"),
)


class _Use(NamedTuple):
    """A registry's login goes to the registry, so it is allowed for one name and url alone."""

    origin: str
    recipient: str


@dataclass(frozen=True)
class Allowance:
    environment: Environment
    uses: frozenset[_Use]

    @classmethod
    def of(cls, environment: Environment, desired: Desired) -> Self:
        return cls(environment, frozenset(use for use, _ in _uses(environment, desired)))

    def check_settings(self, environment: Environment) -> None:
        started = _fixed(self.environment)
        if changed := [key for key, value in _fixed(environment).items() if value != started[key]]:
            message = f"it changes {', '.join(changed)}, which must stay as at the start"
            raise DectlError.of("settings-changed", message, Location(CONFIG_FILE), _HINT)

    def check_sources(self, environment: Environment, desired: Desired) -> None:
        faults = [
            error(
                "source-not-allowed",
                f"it sends {use.origin} to {use.recipient}, unlike the checkout at the start",
                location,
                _HINT,
            )
            for use, location in _uses(environment, desired)
            if use not in self.uses
        ]
        if faults:
            raise DectlError(faults)


def _fixed(environment: Environment) -> dict[str, object]:
    owner = environment.owner
    connection = {key: getattr(environment, key) for key in _OF_THE_CONNECTION}
    return connection | {"project": owner.project, "name_prefix": owner.prefix}


def _uses(environment: Environment, desired: Desired) -> Iterator[tuple[_Use, Location]]:
    for secret in environment.secrets.values():
        yield from _uses_of(secret, "a secret")
    for address, login in credential_sources(desired.objects.values()).items():
        yield from _uses_of(login, f"{address} at {desired.objects[address].document.get('url')}")


def _uses_of(source: SecretSource, recipient: str) -> Iterator[tuple[_Use, Location]]:
    """Paths count as written: through a link, `a/../b` is not `b`.

    A value's file may not become a whole secret's, whose keys would be parsed and shown.
    """
    if "file" in source.settings:
        yield _Use(f"the entries of {source.settings['file']}", recipient), source.location
    for place in source.settings.get("entries", {}).values():
        for key, noun in (("env", "the variable"), ("file", "the file")):
            if key in place:
                yield _Use(f"{noun} {place[key]}", recipient), source.location

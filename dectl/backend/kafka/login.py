"""The broker's login and address from variables, which a branch's dectl.yaml cannot override."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from dectl.backend.connection import own_suffix
from dectl.backend.kafka.settings import KafkaLogin
from dectl.backend.trust import is_on, operator_sets_trust
from dectl.model.diagnostics import DectlError


class OperatorSettings(NamedTuple):
    """What the variables say about the broker. They come before dectl.yaml and the API."""

    login: KafkaLogin | None
    bootstrap: str
    bootstrap_variable: str
    ca_file: Path | None
    distrusts_project: bool
    """Whether `kafka.ca_file` is barred, since it could let another server receive the login."""

    @classmethod
    def read(cls, environ: Mapping[str, str], environment: str, cwd: Path) -> Self:
        own = own_suffix(environment)

        def variable(name: str) -> str:
            return name + own if environ.get(name + own) else name

        bootstrap_in = variable("DECTL_KAFKA_BOOTSTRAP")
        bootstrap = environ.get(bootstrap_in, "").strip()
        ca_file = environ.get(variable("DECTL_KAFKA_CA_FILE"))
        login = _find_login(environ, own)
        if login and not bootstrap and is_on(environ, "DECTL_CONFINE"):
            raise DectlError.of(
                "broker-not-pinned",
                "under DECTL_CONFINE, dectl.yaml may not decide which broker gets the login",
                hint=f"Nothing was sent. Set {bootstrap_in} to the broker's HOST:PORT.",
            )
        distrusts = login is not None and (bool(bootstrap) or operator_sets_trust(environ))
        return cls(login, bootstrap, bootstrap_in, cwd / ca_file if ca_file else None, distrusts)


def _find_login(environ: Mapping[str, str], own: str) -> KafkaLogin | None:
    # The environment's address counts too. If only that is set, as when a CI secret is missing,
    # the shared login of another broker must not be sent there.
    names = (f"DECTL_KAFKA_{name}{own}" for name in ("USERNAME", "PASSWORD", "BOOTSTRAP"))
    suffix = own if any(map(environ.get, names)) else ""
    user_in, password_in = f"DECTL_KAFKA_USERNAME{suffix}", f"DECTL_KAFKA_PASSWORD{suffix}"
    username, password = environ.get(user_in), environ.get(password_in)
    if username and password:
        return KafkaLogin(username, password, f"{user_in} and {password_in}")
    if username or password:
        given, missing = (user_in, password_in) if username else (password_in, user_in)
        raise DectlError.of("broker-credentials", f"{given} is set, but {missing} is not")
    return None

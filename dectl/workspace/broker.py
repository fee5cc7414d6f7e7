"""Finds an environment's Kafka broker, from the variables, dectl.yaml and the API in that order."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from dectl.backend.broker import Broker
from dectl.backend.kafka.login import OperatorSettings
from dectl.backend.kafka.settings import KafkaConnection
from dectl.backend.protocol import KnowsTopics
from dectl.git.source import CONFIG_FILE
from dectl.model.cluster.topics import Topic
from dectl.model.diagnostics import DectlError, Location
from dectl.model.files.settings import KafkaSettings
from dectl.workspace.workspace import Workspace

_ADDRESS = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9_.-]+):(?P<port>[0-9]{1,5})")
_EXAMPLE = 'kafka: {bootstrap: "HOST:9093", tls: true}'


@contextmanager
def open_kafka(workspace: Workspace) -> Iterator[Broker]:
    if not find_spec("confluent_kafka"):
        raise DectlError.of(
            "missing-extra",
            "a cluster's dead letters are in Kafka, which needs dectl's `kafka` extra",
            hint="Install dectl again with it, from its folder or its Git URL: "
            "pip install './dectl[kafka]', or pip install 'dectl[kafka] @ git+URL'",
        )
    from dectl.backend.kafka.client import KafkaBroker

    with closing(KafkaBroker(kafka_connection(workspace))) as broker:
        yield broker


def names_a_broker(workspace: Workspace) -> bool:
    """Whether dectl.yaml or a variable says anything about this environment's broker."""
    environment, host = workspace.environment, workspace.host
    operator = OperatorSettings.read(host.environ, environment.name, host.cwd)
    return bool(environment.kafka or operator.bootstrap or operator.login)


def kafka_connection(workspace: Workspace) -> KafkaConnection:
    """How to reach the broker. The API is asked only for what the settings leave out."""
    environment, host = workspace.environment, workspace.host
    written = environment.kafka or KafkaSettings()
    operator = OperatorSettings.read(host.environ, environment.name, host.cwd)
    if operator.login:
        host.mask.learn([operator.login.password], [])
    _check_tls(written, operator)

    @cache
    def listed() -> Topic | None:
        backend = workspace.backend
        return backend.topics().dead_letter if isinstance(backend, KnowsTopics) else None

    return KafkaConnection(
        _configured_bootstrap(written, operator) or _listed_bootstrap(listed()),
        written.dead_letter_topic or _listed_name(listed()),
        written.tls,
        _ca_file(written, operator),
        written.client_cert,
        written.client_key,
        operator.login,
    )


def _check_tls(written: KafkaSettings, operator: OperatorSettings) -> None:
    at, hint = Location(CONFIG_FILE), f"Give the environment the broker's TLS port: {_EXAMPLE}"
    if operator.login and not written.tls:
        message = f"{operator.login.variables} would be sent to the broker unencrypted"
        raise DectlError.of("broker-needs-tls", message, at, hint)
    if written.files and not written.tls:
        message = f"`kafka.{next(iter(written.files))}` is set, but `kafka.tls` is not true"
        raise DectlError.of("broker-needs-tls", message, at, hint)
    if written.client_key and not written.client_cert:
        message = "`kafka.client_key` is set, but `kafka.client_cert` is not"
        raise DectlError.of("broker-client-certificate", message, at)


def _ca_file(written: KafkaSettings, operator: OperatorSettings) -> Path | None:
    if written.ca_file and operator.distrusts_project and not operator.ca_file:
        raise DectlError.of(
            "trust-loosened",
            "`kafka.ca_file` lets this file decide which server gets the broker's login",
            Location(CONFIG_FILE),
            "Nothing was sent. Set DECTL_KAFKA_CA_FILE to the certificate to trust.",
        )
    return operator.ca_file or written.ca_file


def _configured_bootstrap(written: KafkaSettings, operator: OperatorSettings) -> str | None:
    in_file = written.bootstrap and _normal_addresses(written.bootstrap, "`kafka.bootstrap`")
    pinned = operator.bootstrap and _normal_addresses(
        operator.bootstrap, operator.bootstrap_variable
    )
    if pinned and in_file and pinned != in_file:
        raise DectlError.of(
            "broker-mismatch",
            f"{operator.bootstrap_variable} is {pinned}, but the environment has {in_file}",
            hint="Nothing was sent. Choose another environment with -e, or correct one of the two.",
        )
    return pinned or in_file


def _listed_bootstrap(topic: Topic | None) -> str:
    # No name under .invalid exists. Simulator databases from dectl 0.2 still hold such an address.
    if topic and topic.address and ".invalid:" not in topic.address:
        return _normal_addresses(topic.address, "the address that the cluster gives for its broker")
    raise DectlError.of(
        "no-broker",
        "the cluster does not say where its broker listens",
        Location(CONFIG_FILE),
        f"Ask an administrator for the address, and give it to the environment: {_EXAMPLE}",
    )


def _listed_name(topic: Topic | None) -> str:
    if topic:
        return topic.name
    raise DectlError.of(
        "no-dead-letter-topic",
        "the cluster lists no dead-letter topic",
        Location(CONFIG_FILE),
        "Set `kafka.dead_letter_topic` to its name in the broker.",
    )


def _normal_addresses(text: str, origin: str) -> str:
    """Check a list of broker addresses, and return it sorted and in lower case.

    An error does not quote the text, because it may hold a password.
    """
    addresses = sorted({part.strip().lower() for part in text.split(",")})
    matches = map(_ADDRESS.fullmatch, addresses)
    if not all(match and 0 < int(match["port"]) < 2**16 for match in matches):
        raise DectlError.of(
            "bad-broker-address",
            f"{origin} is not HOST:PORT, or several with commas between them",
            hint=f"Write it with a port and no scheme: {_EXAMPLE}",
        )
    return ",".join(addresses)

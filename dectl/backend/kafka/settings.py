"""Where a broker is, and how librdkafka is set up for it."""

from dataclasses import dataclass, field
from pathlib import Path

Config = dict[str, str | int | bool]


@dataclass(frozen=True)
class KafkaLogin:
    username: str
    password: str = field(repr=False)
    variables: str
    """The names of the two variables, for messages."""


@dataclass(frozen=True)
class KafkaConnection:
    """All that is needed to reach a broker."""

    bootstrap: str
    """`HOST:PORT`, or several with commas between them."""
    dead_letter_topic: str
    tls: bool = False
    ca_file: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None
    login: KafkaLogin | None = None
    patience: float = 10.0
    """How many seconds the broker may leave dectl without an answer."""


def client_config(connection: KafkaConnection) -> Config:
    config: Config = {
        "bootstrap.servers": connection.bootstrap,
        "client.id": "dectl",
        "allow.auto.create.topics": False,
        "enable.metrics.push": False,
        "log_level": 4,  # warnings, which go to the watchdog and are never printed
        # Leave time to try another address, and to learn why the first one failed.
        "socket.connection.setup.timeout.ms": max(1000, round(connection.patience * 400)),
        "metadata.recovery.strategy": "none",  # it would connect again without a pause
        "reconnect.backoff.max.ms": 1000,
    }
    if connection.tls:
        files = {
            "ssl.ca.location": connection.ca_file,
            "ssl.certificate.location": connection.client_cert,
            "ssl.key.location": connection.client_key or connection.client_cert,
        }
        config |= {key: str(path) for key, path in files.items() if path}
        config |= {"security.protocol": "ssl", "ssl.endpoint.identification.algorithm": "https"}
    if connection.login:
        config |= {
            "security.protocol": "sasl_ssl",
            "sasl.mechanism": "PLAIN",
            "sasl.username": connection.login.username,
            "sasl.password": connection.login.password,
            # This pause lets dectl stop before a refused login is sent again.
            "reconnect.backoff.ms": 1000,
        }
    return config


READER: Config = {
    # The library demands a group, but a reader that is given its partitions never joins it.
    "group.id": "dectl",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "earliest",
    "isolation.level": "read_uncommitted",
    # At most one full queue and one answer from each server are in memory.
    "queued.max.messages.kbytes": 2048,
    "queued.min.messages": 10_000,
    "fetch.max.bytes": 2 * 2**20,
    "fetch.queue.backoff.ms": 5,
    "fetch.wait.max.ms": 20,
}

WRITER: Config = {
    "acks": "all",
    "enable.idempotence": False,
    "compression.type": "none",
    # Without idempotence, only one request at a time keeps the order through a retry.
    "max.in.flight.requests.per.connection": 1,
    "linger.ms": 1,
    # Java's choice of a partition for a key, which Knative makes too.
    "partitioner": "murmur2_random",
}

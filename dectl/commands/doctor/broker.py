"""Tries the broker that holds the dead letters, by reading only."""

from dectl.commands.doctor.checkup import Check, Grade
from dectl.model.diagnostics import DectlError
from dectl.workspace.broker import names_a_broker, open_kafka
from dectl.workspace.workspace import Workspace

_NAME = "dead-letter broker"
_REASONS = {
    "missing-extra": "install dectl with its `kafka` extra",
    "no-broker": "the cluster gives no address; set `kafka.bootstrap`",
    "no-dead-letter-topic": "the cluster lists no topic; set `kafka.dead_letter_topic`",
    "bad-broker-address": "its address is not HOST:PORT",
    "broker-mismatch": "DECTL_KAFKA_BOOTSTRAP is not the environment's `kafka.bootstrap`",
    "broker-not-pinned": "under DECTL_CONFINE, a login needs DECTL_KAFKA_BOOTSTRAP",
    "broker-credentials": "set both DECTL_KAFKA_USERNAME and DECTL_KAFKA_PASSWORD",
    "broker-needs-tls": "a login or a certificate needs `kafka.tls: true`",
    "trust-loosened": "`kafka.ca_file` does not count here; set DECTL_KAFKA_CA_FILE",
    "broker-unavailable": "no usable answer; check `kafka.bootstrap`",
    "broker-advertised": "it advertises an address that cannot be reached",
    "broker-closed": "it closed the connection; check `kafka.tls` and the login",
    "broker-tls": "no TLS handshake; check `kafka.tls` and the port",
    "broker-certificate": "the certificate is not trusted; check `kafka.ca_file`",
    "broker-client-certificate": "check `kafka.client_cert` and `kafka.client_key`",
    "broker-login": "the login was refused",
    "broker-denied": "this user may not read the topic",
    "unknown-topic": "it has no such topic; check `kafka.dead_letter_topic`",
}


def check_broker(workspace: Workspace) -> Check:
    try:
        if not names_a_broker(workspace):
            return Check(_NAME, Grade.UNKNOWN, "not tried: the environment has no `kafka` key")
        with open_kafka(workspace) as broker:
            newest = {partition: offsets[-1:] for partition, offsets in broker.ranges().items()}
            list(broker.read(newest))
    except DectlError as failure:
        code = failure.diagnostics[0].code
        return Check(_NAME, Grade.FAILED, _REASONS.get(code, f"error {code}"), failure.diagnostics)
    return Check(_NAME, Grade.OK)

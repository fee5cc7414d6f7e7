"""Turns librdkafka's errors into ones that name the cause and the fix."""

import re

from confluent_kafka import KafkaError

from dectl.backend.broker import BrokerError
from dectl.backend.kafka.settings import KafkaConnection
from dectl.model.diagnostics import Location

_NO_TOPIC = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC)
_DENIED = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
)
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)
_GROUP_IN_USE = (KafkaError.UNKNOWN_MEMBER_ID, KafkaError.ILLEGAL_GENERATION)
_NO_ANSWER = (KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError._MSG_TIMED_OUT)
SETUP_TIMED_OUT = "Connection setup timed out"
_SERVER = re.compile(r"(?<!\S)(?:\w+://)?(?P<address>[^\s/]{1,255}:\d{1,5})(?:/\w+)?: ")
_TIMING = re.compile(r" \(after \d+ms in state .*")
_TRY_AGAIN = "Check the broker and the network, and try again."
_SET_ADDRESS = "Set `kafka.bootstrap` to an address that this machine can reach."
_PORTS = "VAST's broker listens on 9092 without TLS, and on 9093 with it."
_MAYBE_PLAIN = f"If this port has no TLS, use another or remove `kafka.tls`. {_PORTS}"


def refusal(error: KafkaError, doing: str) -> BrokerError:
    """Explain the error with which the broker answered a request."""
    code = error.code()
    if code in _NO_TOPIC:
        return BrokerError.of(
            "unknown-topic",
            f"cannot {doing}: the broker has no such topic",
            hint="Check `kafka.bootstrap` and `kafka.dead_letter_topic`, and that this user may "
            "see the topic.",
        )
    if code in _DENIED:
        return BrokerError.of(
            "broker-denied",
            f"cannot {doing}: the broker does not allow it ({error.name()})",
            hint="Set DECTL_KAFKA_USERNAME and DECTL_KAFKA_PASSWORD to a user who may do that.",
        )
    if code in _TOO_LARGE:
        return BrokerError.of(
            "record-too-large",
            f"cannot {doing}: an event is larger than the broker accepts",
            hint="VAST's broker holds 126 KB in a value. Upload the event's object again instead.",
        )
    hint = "Stop the consumers that have joined this group." if code in _GROUP_IN_USE else None
    return BrokerError.of("broker-refused", f"cannot {doing}: {error.str()}", hint=hint)


def is_silence(error: KafkaError) -> bool:
    """Whether a request got no answer at all."""
    return error.code() in _NO_ANSWER


def is_lasting(error: KafkaError) -> bool:
    """Whether connecting again would fail in the same way, or could lock the account."""
    return error.code() == KafkaError._AUTHENTICATION or "verify failed" in error.str()


def connection_failure(
    error: KafkaError, connection: KafkaConnection, has_answered: bool
) -> BrokerError:
    """Explain a failed connection. librdkafka has few codes for that, so its text is read."""
    server = _SERVER.search(error.str())
    address = server["address"] if server else connection.bootstrap
    reason = _TIMING.sub("", error.str()[server.end() if server else 0 :])
    code, cause, hint = _diagnose(error.code(), reason, connection)
    is_advertised = address not in connection.bootstrap.split(",")
    if has_answered and not is_advertised and code in ("broker-closed", "broker-tls"):
        code, cause, hint = "broker-unavailable", "stopped answering", _TRY_AGAIN
    if is_advertised and code == "broker-unavailable":
        return BrokerError.of(
            "broker-advertised",
            f"the broker at {connection.bootstrap} sends its clients to {address}, which {cause}",
            hint="Every address that the broker advertises must be reachable from here. "
            "A tunnel to one of them is not enough.",
        )
    return BrokerError.of(code, f"the broker at {address} {cause}", hint=hint)


def _diagnose(code: int, reason: str, connection: KafkaConnection) -> tuple[str, str, str]:
    """Return dectl's code, the words that follow "the broker at ADDRESS", and a hint."""
    if code == KafkaError._AUTHENTICATION and connection.login:
        hint = f"Check {connection.login.variables}, and that this port takes SASL/PLAIN."
        return "broker-login", "refused the login", hint
    if "verify failed" in reason:
        return (
            "broker-certificate",
            "has a certificate that is not trusted, or is for another name",
            "Set `kafka.ca_file` or DECTL_KAFKA_CA_FILE to the authority that signed it, "
            "and use an address that the certificate names.",
        )
    if re.search("alert.*(certificate|unknown ca)", reason):
        hint = "Check `kafka.client_cert` and `kafka.client_key`."
        return "broker-client-certificate", "wants a client certificate that it trusts", hint
    if code == KafkaError._RESOLVE:
        return (
            "broker-unavailable",
            "has a name that cannot be resolved",
            _SET_ADDRESS,
        )
    if reason.startswith(SETUP_TIMED_OUT):
        if reason.endswith("in state CONNECT"):
            cause = "cannot be reached: the connection timed out"
            return "broker-unavailable", cause, f"{_SET_ADDRESS} {_PORTS}"
        hint = f"Check that the broker is running. {_MAYBE_PLAIN if connection.tls else _PORTS}"
        return "broker-unavailable", "accepted the connection, but never answered", hint
    if reason.startswith(("Connect to", "Failed to connect")):
        cause = f"cannot be reached: {reason.rpartition('failed: ')[2]}"
        return "broker-unavailable", cause, f"{_SET_ADDRESS} {_PORTS}"
    if connection.tls and (code == KafkaError._SSL or "SSL handshake" in reason):
        return "broker-tls", "did not complete a TLS handshake", _MAYBE_PLAIN
    if connection.tls:
        hint = (
            "It may want a login in DECTL_KAFKA_USERNAME and DECTL_KAFKA_PASSWORD, or a "
            f"`kafka.client_cert`. {_MAYBE_PLAIN}"
        )
        return "broker-closed", "hung up", hint
    hint = f"If this port has TLS, set `kafka.tls: true`. {_PORTS}"
    return "broker-closed", "hung up, or does not speak Kafka without TLS", hint


def silence(connection: KafkaConnection, doing: str) -> BrokerError:
    return BrokerError.of(
        "broker-unavailable",
        f"cannot {doing}: the broker at {connection.bootstrap} gave no answer "
        f"for {connection.patience:g} s",
        hint=_TRY_AGAIN,
    )


def unusable_settings(error: KafkaError, connection: KafkaConnection) -> BrokerError:
    """Explain why librdkafka could not start. Its text names the faulty setting."""
    if "ssl.ca.location" in error.str():
        return BrokerError.of(
            "broker-certificate",
            "the certificates to trust for the broker cannot be read",
            Location(str(connection.ca_file)),
            "`kafka.ca_file` or DECTL_KAFKA_CA_FILE must be the path of a file in PEM form.",
        )
    if connection.client_cert:
        return BrokerError.of(
            "broker-client-certificate",
            "`kafka.client_cert` and `kafka.client_key` are not a certificate and its "
            "unencrypted key",
            Location(str(connection.client_cert)),
            "Both are PEM files, relative to dectl.yaml. One file may hold both.",
        )
    return refusal(error, "start the Kafka client")

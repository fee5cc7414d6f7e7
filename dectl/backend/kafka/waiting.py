"""Waits for a broker in short steps, so that Ctrl-C works and a failure has a cause."""

import logging
import time
from collections.abc import Callable

from confluent_kafka import KafkaError

from dectl.backend.broker import BrokerError
from dectl.backend.kafka import errors
from dectl.backend.kafka.settings import KafkaConnection

STEP_SECONDS = 0.05


class _SetupTimeouts(logging.Handler):
    """Passes on a connection that timed out during setup, which librdkafka only logs."""

    def __init__(self, report: Callable[[KafkaError], None]) -> None:
        super().__init__()
        self._report = report

    def emit(self, record: logging.LogRecord) -> None:
        if errors.SETUP_TIMED_OUT in (message := record.getMessage()):
            reason = message.rpartition("]: ")[2]  # after the names of the client and its thread
            self._report(KafkaError(KafkaError._TRANSPORT, reason))


class Watchdog:
    """Ends a wait for the broker, and says why. By itself, librdkafka would retry for ever."""

    def __init__(self, connection: KafkaConnection) -> None:
        self._connection = connection
        self._failure: KafkaError | None = None
        self._is_hopeless = False
        self._has_answered = False
        self._deadline = 0.0

    def callbacks(self) -> dict[str, object]:
        """The settings that make a client report its failed connections here."""
        logger = logging.Logger("librdkafka")
        logger.addHandler(_SetupTimeouts(self._note_failure))
        return {"error_cb": self._note_failure, "logger": logger}

    def _note_failure(self, error: KafkaError) -> None:
        if self._is_hopeless:
            return
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._failure, self._is_hopeless = error, errors.is_lasting(error)
        elif not self._has_answered:
            # This is the only sign of a server that hangs up. The wait is cut short, not ended,
            # because a name may have further addresses.
            self._failure = error if self._failure is None else self._failure
            self._deadline = min(self._deadline, time.monotonic() + self._connection.patience / 5)

    def start(self) -> None:
        """Start the time limit for the next answer."""
        self._deadline = time.monotonic() + self._connection.patience

    def answered(self) -> None:
        """Note that the broker has answered, and start the time limit again."""
        if not self._has_answered:
            self._failure = None  # it was that of another bootstrap address
        self._has_answered, self._is_hopeless = True, False
        self.start()

    def check(self, doing: str) -> None:
        """Raise if it is no use to wait any longer."""
        if self._is_hopeless or time.monotonic() > self._deadline:
            raise self._no_answer(doing)

    def explain(self, error: KafkaError, doing: str) -> BrokerError:
        """The error to raise for a request that failed."""
        return self._no_answer(doing) if errors.is_silence(error) else errors.refusal(error, doing)

    def _no_answer(self, doing: str) -> BrokerError:
        if self._failure is None:
            return errors.silence(self._connection, doing)
        return errors.connection_failure(self._failure, self._connection, self._has_answered)

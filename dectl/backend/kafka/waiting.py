"""Waits for a broker in short steps, so that Ctrl-C works and a failure has a cause."""

import time

from confluent_kafka import KafkaError

from dectl.backend.broker import BrokerError
from dectl.backend.kafka import errors
from dectl.backend.kafka.settings import KafkaConnection

STEP_SECONDS = 0.05


class Watchdog:
    """Hears of failed connections, which librdkafka would try again for ever."""

    def __init__(self, connection: KafkaConnection) -> None:
        self._connection = connection
        self._failure: KafkaError | None = None
        self._is_hopeless = False
        self._has_answered = False
        self._deadline = 0.0

    def hear(self, error: KafkaError) -> None:
        """The library's `error_cb`."""
        if self._is_hopeless:
            return
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            # A broker that has answered before may only be restarting.
            self._is_hopeless = self._failure is not None and not self._has_answered
        else:
            self._failure, self._is_hopeless = error, errors.is_lasting(error)

    def start(self) -> None:
        self._deadline = time.monotonic() + self._connection.patience

    def answered(self) -> None:
        self._has_answered, self._failure, self._is_hopeless = True, None, False
        self.start()

    def check(self, doing: str) -> None:
        """Raise if it is no use to wait any longer."""
        if self._is_hopeless or time.monotonic() > self._deadline:
            raise self.failure(doing)

    def failure(self, doing: str) -> BrokerError:
        if self._failure is None:
            return errors.silence(self._connection, doing)
        return errors.connection_failure(self._failure, self._connection)

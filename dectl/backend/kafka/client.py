"""The `Broker` on confluent-kafka."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from functools import cached_property
from typing import Any, TypeVar

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec, TopicMetadata

from dectl.backend.broker import Offsets, Outgoing, Ranges, Stored
from dectl.backend.kafka import errors
from dectl.backend.kafka.reading import read_ranges
from dectl.backend.kafka.settings import READER, WRITER, Config, KafkaConnection, client_config
from dectl.backend.kafka.waiting import STEP_SECONDS, Watchdog

_T = TypeVar("_T")
_BY_KEY = -1
_FIRST_TRY_SECONDS = 0.1
_LONGEST_TRY_SECONDS = 1.6


class KafkaBroker:
    """Connects on first use. Use it from one thread."""

    def __init__(self, connection: KafkaConnection) -> None:
        self._connection = connection
        self._topic = connection.dead_letter_topic
        self._reading = f'read the topic "{self._topic}"'
        self._watchdog = Watchdog(connection)
        self._partitions: dict[str, list[int]] = {}

    def ranges(self) -> Ranges:
        # The starts are read first, so that retention cannot put a start after its end.
        starts, ends = self._offsets(OffsetSpec.earliest()), self._offsets(OffsetSpec.latest())
        return {partition: range(starts[partition], ends[partition]) for partition in starts}

    def read(self, wanted: Ranges) -> Iterator[Stored]:
        if not any(wanted.values()):
            return
        self._partitions_of(self._topic, self._reading)
        with closing(self._client(Consumer, READER)) as consumer:
            yield from read_ranges(consumer, self._topic, wanted, self._watchdog)

    def marks(self, groups: Collection[str]) -> Mapping[str, Offsets]:
        numbers = self._partitions_of(self._topic, self._reading)
        partitions = [TopicPartition(self._topic, number) for number in numbers]
        asked = {
            group: self._admin.list_consumer_group_offsets(
                [ConsumerGroupTopicPartitions(group, partitions)], **self._request_timeout
            )[group]
            for group in groups
        }
        return {
            group: self._group_offsets(answer, f'read the progress of the group "{group}"')
            for group, answer in asked.items()
        }

    def mark(self, group: str, offsets: Offsets) -> None:
        if not offsets:
            return
        doing = f'store the progress of the group "{group}"'
        self._partitions_of(self._topic, doing)
        marks = [TopicPartition(self._topic, *mark) for mark in offsets.items()]
        answers = self._admin.alter_consumer_group_offsets(
            [ConsumerGroupTopicPartitions(group, marks)], **self._request_timeout
        )
        self._group_offsets(answers[group], doing)

    def send(self, records: Sequence[Outgoing]) -> None:
        if not records:
            return
        topics = sorted({record.topic for record in records})
        for topic in topics:
            self._partitions_of(topic, f'send to the topic "{topic}"')
        doing = "send to the topic " + ", ".join(f'"{topic}"' for topic in topics)
        try:
            self._deliver(records, doing)
        except BaseException:
            # What is still queued must not be sent after the caller has seen a failure.
            if writer := vars(self).pop("_writer", None):
                writer.purge()
                writer.flush(0)
            raise

    def close(self) -> None:
        """Drop the clients. They disconnect when their last reference is gone."""
        for client in ("_admin", "_writer"):
            vars(self).pop(client, None)

    def _deliver(self, records: Sequence[Outgoing], doing: str) -> None:
        reports: list[KafkaError | None] = []
        for record in records:
            # Kafka keeps order only within a partition, so records without a key share one.
            partition = self._partitions[record.topic][0] if record.key is None else _BY_KEY
            try:
                self._writer.produce(
                    record.topic,
                    record.value,
                    record.key,
                    partition,
                    headers=list(record.headers),
                    on_delivery=lambda error, _: reports.append(error),
                )
            except KafkaException as failure:
                raise self._watchdog.explain(failure.args[0], doing) from None
        self._watchdog.start()
        for _ in records:
            while not reports:
                self._watchdog.check(doing)
                self._writer.poll(STEP_SECONDS)
            if (error := reports.pop()) is not None:
                raise self._watchdog.explain(error, doing)
            self._watchdog.answered()

    @cached_property
    def _admin(self) -> AdminClient:
        return self._client(AdminClient, {})

    @cached_property
    def _writer(self) -> Producer:
        return self._client(Producer, WRITER)

    @property
    def _request_timeout(self) -> dict[str, float]:
        """A timeout that lets the watchdog end the wait first, since it can name the cause."""
        return {"request_timeout": self._connection.patience * 6}

    def _client(self, kind: Callable[[dict[str, Any]], _T], own: Config) -> _T:
        try:
            return kind({**client_config(self._connection), **own, **self._watchdog.callbacks()})
        except KafkaException as failure:
            raise errors.unusable_settings(failure.args[0], self._connection) from None

    def _partitions_of(self, topic: str, doing: str) -> list[int]:
        if topic not in self._partitions:
            described = self._describe(topic, doing)
            if described.error is not None or not described.partitions:
                missing = KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART)
                raise self._watchdog.explain(
                    missing if described.error is None else described.error, doing
                )
            self._partitions[topic] = sorted(described.partitions)
        return self._partitions[topic]

    def _describe(self, topic: str, doing: str) -> TopicMetadata:
        """Fetch a topic's metadata.

        `list_topics` blocks, so it is called with short timeouts, between which Ctrl-C works. The
        connection is kept from one call to the next.
        """
        admin, seconds = self._admin, _FIRST_TRY_SECONDS
        self._watchdog.start()
        while True:
            try:
                described: TopicMetadata = admin.list_topics(topic, seconds).topics[topic]
            except KafkaException as failure:
                if not errors.is_silence(failure.args[0]):
                    raise self._watchdog.explain(failure.args[0], doing) from None
                admin.poll(0)
                self._watchdog.check(doing)
                seconds = min(seconds * 2, _LONGEST_TRY_SECONDS)
            else:
                self._watchdog.answered()
                return described

    def _offsets(self, which: OffsetSpec) -> dict[int, int]:
        doing = self._reading
        partitions = self._partitions_of(self._topic, doing)
        asked = self._admin.list_offsets(
            {TopicPartition(self._topic, number): which for number in partitions},
            **self._request_timeout,
        )
        return {key.partition: self._answer(answer, doing).offset for key, answer in asked.items()}

    def _group_offsets(self, answer: Future[Any], doing: str) -> Offsets:
        marks = self._answer(answer, doing).topic_partitions
        for mark in marks:
            if mark.error is not None:
                raise self._watchdog.explain(mark.error, doing)
        return {mark.partition: mark.offset for mark in marks if mark.offset >= 0}

    def _answer(self, asked: Future[_T], doing: str) -> _T:
        self._watchdog.start()
        while not wait([asked], STEP_SECONDS).done:
            self._admin.poll(0)
            self._watchdog.check(doing)
        try:
            answer = asked.result()
        except KafkaException as failure:
            self._admin.poll(0)
            raise self._watchdog.explain(failure.args[0], doing) from None
        self._watchdog.answered()
        return answer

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
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec

from dectl.backend.broker import BrokerError, Offsets, Outgoing, Ranges, Stored
from dectl.backend.kafka import errors
from dectl.backend.kafka.settings import READER, WRITER, Config, KafkaConnection, client_config
from dectl.backend.kafka.waiting import STEP_SECONDS, Watchdog
from dectl.backend.rest.parallel import in_background

_T = TypeVar("_T")
_BATCH = 500
_NO_ANSWER = (KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError._MSG_TIMED_OUT)


class KafkaBroker:
    """Connects on first use. Use it from one thread."""

    def __init__(self, connection: KafkaConnection) -> None:
        self._connection = connection
        self._topic = connection.dead_letter_topic
        self._watchdog = Watchdog(connection)
        self._partitions: dict[str, list[int]] = {}

    def ranges(self) -> Ranges:
        # The starts are read first, so that retention cannot put a start after its end.
        starts, ends = self._offsets(OffsetSpec.earliest()), self._offsets(OffsetSpec.latest())
        return {partition: range(starts[partition], ends[partition]) for partition in starts}

    def read(self, wanted: Ranges) -> Iterator[Stored]:
        ends = {partition: offsets.stop for partition, offsets in wanted.items() if offsets}
        if not ends:
            return
        doing = f'read the topic "{self._topic}"'
        self._partitions_of(self._topic, doing)
        with closing(self._client(Consumer, READER)) as reader:
            reader.assign([TopicPartition(self._topic, p, wanted[p].start) for p in ends])
            self._watchdog.start()
            while ends:
                has_progressed = False
                messages: list[Any] = reader.consume(_BATCH, STEP_SECONDS)
                for message in messages:
                    partition, offset, error = (
                        message.partition(),
                        message.offset(),
                        message.error(),
                    )
                    if error is not None and error.code() != KafkaError._PARTITION_EOF:
                        raise self._failure(error, doing)
                    if (end := ends.get(partition)) is None:
                        continue
                    if error is not None and offset < end:
                        continue  # a new leader may not have caught up yet
                    has_progressed = True
                    if wanted[partition].start <= offset < end:
                        yield _stored(message, partition, offset)
                    if offset + 1 >= end:
                        del ends[partition]
                        reader.incremental_unassign([TopicPartition(self._topic, partition)])
                if has_progressed:
                    self._watchdog.answered()
                self._watchdog.check(doing)

    def marks(self, groups: Collection[str]) -> Mapping[str, Offsets]:
        numbers = self._partitions_of(self._topic, f'read the topic "{self._topic}"')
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
            # What is still queued must not go out behind the caller's back.
            if writer := vars(self).pop("_writer", None):
                writer.purge()
                writer.flush(0)
            raise

    def close(self) -> None:
        """A client disconnects when its last reference goes."""
        for client in ("_admin", "_writer"):
            vars(self).pop(client, None)

    def _deliver(self, records: Sequence[Outgoing], doing: str) -> None:
        reports: list[KafkaError | None] = []
        for record in records:
            try:
                self._writer.produce(
                    record.topic,
                    record.value,
                    record.key,
                    headers=list(record.headers),
                    on_delivery=lambda error, _: reports.append(error),
                )
            except KafkaException as failure:
                raise self._failure(failure.args[0], doing) from None
        self._watchdog.start()
        for _ in records:
            while not reports:
                self._watchdog.check(doing)
                self._writer.poll(STEP_SECONDS)
            if (error := reports.pop()) is not None:
                raise self._failure(error, doing)
            self._watchdog.answered()

    @cached_property
    def _admin(self) -> AdminClient:
        return self._client(AdminClient, {})

    @cached_property
    def _writer(self) -> Producer:
        return self._client(Producer, WRITER)

    @property
    def _request_timeout(self) -> dict[str, float]:
        """Longer than the watchdog waits, since it knows more about the cause."""
        return {"request_timeout": self._connection.patience * 6}

    def _client(self, kind: Callable[[dict[str, Any]], _T], own: Config) -> _T:
        try:
            return kind({**client_config(self._connection), **own, "error_cb": self._watchdog.hear})
        except KafkaException as failure:
            raise self._failure(failure.args[0], "set up the Kafka client") from None

    def _partitions_of(self, topic: str, doing: str) -> list[int]:
        if topic not in self._partitions:
            admin, seconds = self._admin, self._connection.patience + 1
            asked = in_background(lambda: admin.list_topics(topic, seconds))
            described = self._answer(asked, doing).topics[topic]
            if described.error is not None or not described.partitions:
                missing = KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART)
                raise self._failure(missing if described.error is None else described.error, doing)
            self._partitions[topic] = sorted(described.partitions)
        return self._partitions[topic]

    def _offsets(self, which: OffsetSpec) -> dict[int, int]:
        doing = f'read the topic "{self._topic}"'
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
                raise self._failure(mark.error, doing)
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
            raise self._failure(failure.args[0], doing) from None
        self._watchdog.answered()
        return answer

    def _failure(self, error: KafkaError, doing: str) -> BrokerError:
        if error.code() in _NO_ANSWER:
            return self._watchdog.failure(doing)
        return errors.refusal(error, doing)


def _stored(message: Message, partition: int, offset: int) -> Stored:
    headers: Any = message.headers() or ()
    milliseconds = message.timestamp()[1]
    return Stored(partition, offset, milliseconds / 1000, headers, message.key(), message.value())

"""Streams fixed runs of offsets from a topic."""

import operator
from collections.abc import Iterator
from typing import Any

from confluent_kafka import Consumer, KafkaError, TopicPartition

from dectl.backend.broker import Headers, Ranges, Stored
from dectl.backend.kafka.waiting import STEP_SECONDS, Watchdog

_BATCH = 500


def read_ranges(
    consumer: Consumer, topic: str, wanted: Ranges, watchdog: Watchdog
) -> Iterator[Stored]:
    """Yield the wanted records.

    A partition is done only when the broker has shown an offset at or past its end. Its last
    offsets may hold no records, so the library's end-of-partition event counts too.
    """
    doing = f'read the topic "{topic}"'
    positions = {partition: offsets.start for partition, offsets in wanted.items() if offsets}
    consumer.assign([TopicPartition(topic, *position) for position in positions.items()])
    watchdog.start()
    while positions:
        has_progressed = False
        messages: list[Any] = consumer.consume(_BATCH, STEP_SECONDS)
        for message in messages:
            partition, offset, error = message.partition(), message.offset(), message.error()
            if error is not None and error.code() != KafkaError._PARTITION_EOF:
                if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                    continue  # the library looks its group up, though reading does not need it
                raise watchdog.explain(error, doing)
            if partition not in positions or offset < positions[partition]:
                continue
            has_progressed, end = True, wanted[partition].stop
            positions[partition] = offset + 1 if error is None else offset
            if error is None and offset < end:
                seconds, headers = message.timestamp()[1] / 1000, _headers(message)
                yield Stored(partition, offset, seconds, headers, message.key(), message.value())
            if positions[partition] >= end:
                del positions[partition]
                consumer.incremental_unassign([TopicPartition(topic, partition)])
        if has_progressed:
            watchdog.answered()
        else:
            watchdog.check(doing)


def _headers(message: Any) -> Headers:
    """Return a record's headers, or none at all if the name of one is not UTF-8.

    For such a name the library returns a broken list. Python notices that in `operator.call`,
    but not in a direct call once it has optimised it.
    """
    try:
        return operator.call(message.headers) or ()
    except (SystemError, UnicodeDecodeError):
        return ()

"""dectl's Kafka client and kcat each read what the other wrote."""

from contextlib import closing

from support.kafka import DEAD_LETTERS, EVENTS, dead_letter

from dectl.backend.broker import Outgoing
from dectl.backend.kafka.client import KafkaBroker
from dectl.backend.kafka.settings import KafkaConnection


def test_a_record_goes_from_kcat_through_dectl_to_kcat_unchanged(kafka):
    headers, value = dead_letter("in/größe 1.jpg")
    kafka.kcat_write((headers, value), partition=2)

    with closing(KafkaBroker(KafkaConnection(kafka.address, DEAD_LETTERS))) as broker:
        (read,) = broker.read(broker.ranges())
        broker.send([Outgoing(EVENTS, read.headers, read.key, read.value)])
        broker.mark("g", {2: 1})
        assert broker.marks(["g", "h"]) == {"g": {2: 1}, "h": {}}

    (sent,) = kafka.kcat_records(EVENTS)
    assert (read.partition, read.offset) == (2, 0)
    assert (sent.headers, sent.key, sent.value) == (headers, None, value)
    assert kafka.records(EVENTS) == [sent]


def test_a_header_name_that_is_not_utf8_does_not_stop_a_read(kafka):
    headers, value = dead_letter()
    kafka.write(*[(headers, value)] * 200)
    kafka.kcat_write(([("ce_id", b"1"), ("\udcff", b"x")], b"odd"), (headers, value))

    with closing(KafkaBroker(KafkaConnection(kafka.address, DEAD_LETTERS))) as broker:
        *_, odd, last = broker.read(broker.ranges())

    assert (odd.headers, odd.value, last.headers) == ((), b"odd", headers)

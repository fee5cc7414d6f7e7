"""librdkafka's mock cluster, which speaks Kafka on loopback, and dead letters to put in it."""

import base64
import ctypes
import json
import subprocess
from enum import IntEnum
from functools import cache
from pathlib import Path

import confluent_kafka
from confluent_kafka import Consumer, Producer, TopicPartition

from dectl.backend.broker import Stored

DEAD_LETTERS = "dead-letter"
EVENTS = "default"
"""These two are named as the simulator's API names them."""


class Api(IntEnum):
    """Kafka's requests."""

    PRODUCE = 0
    FETCH = 1
    LIST_OFFSETS = 2
    METADATA = 3
    OFFSET_COMMIT = 8
    OFFSET_FETCH = 9
    FIND_COORDINATOR = 10
    SASL_HANDSHAKE = 17
    API_VERSIONS = 18
    INIT_PRODUCER_ID = 22
    SASL_AUTHENTICATE = 36


def dead_letter(
    key="in/a.jpg",
    *,
    bucket="photos",
    trigger="uploads",
    trigger_guid="00000000-0000-4000-8000-000000000000",
    deployment="resize",
    namespace="default",
    error="KeyError: 'lang'",
    event_id=1,
    subject=f"vast-broker-sim.{EVENTS}",
    **attributes,
):
    """The headers and value of a failed upload. With `error=None`, the function gave no answer.

    Other keywords set `ce_*` headers, and None removes one.
    """
    destination = f"http://{deployment}-abcdefghijklm.{namespace}.svc.cluster.local"
    attributes = {
        "specversion": "1.0",
        "id": event_id,
        "source": f"vastdata.com:{trigger}.{trigger_guid}",
        "type": "vastdata.com:Element.ElementCreated",
        "subject": subject,
        "time": "2026-01-01T03:02:00Z",
        "elementpath": f"{bucket}/{key}",
        "knativekafkapartition": 0,
        "knativekafkaoffset": event_id,
        "knativeerrordest": destination,
        "knativeerrorcode": None if error is None else 500,
        "knativeerrordata": error and base64.b64encode(error.encode()[:1024]).decode(),
    } | attributes
    headers = [(f"ce_{k}", str(v).encode()) for k, v in attributes.items() if v is not None]
    record = {
        "eventName": "s3:ObjectCreated:Put",
        "userIdentity": {"principalId": "uploader"},
        "requestParameters": {"sourceIPAddress": "192.0.2.7"},
        "s3": {"bucket": {"name": bucket}, "object": {"key": key, "size": 3}},
    }
    value = json.dumps({"Records": [record]}).encode()
    return [*headers, ("content-type", b"application/json")], value


class MockKafka:
    """A cluster without idempotence, as VAST's is. Use it as a context manager.

    It starts with the dead-letter topic and the default topic. A partition keeps 5 MiB.
    """

    def __init__(self, partitions=4, *, brokers=1):
        self._lib = lib = _librdkafka()
        config = ctypes.c_void_p(lib.rd_kafka_conf_new())
        lib.rd_kafka_conf_set(config, b"log_level", b"0", None, 0)
        self._handle = ctypes.c_void_p(lib.rd_kafka_new(0, config, None, 0))
        self._cluster = ctypes.c_void_p(lib.rd_kafka_mock_cluster_new(self._handle, brokers))
        self.address = lib.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()
        self.call("set_apiversion", Api.INIT_PRODUCER_ID, -1, -1)
        self._partitions = {}
        self._producer = None
        self.create_topic(DEAD_LETTERS, partitions)
        self.create_topic(EVENTS, partitions)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._producer = None
        self.call("cluster_destroy")
        self._lib.rd_kafka_destroy(self._handle)

    def call(self, name, *arguments):
        """Call one of the `rd_kafka_mock_*` functions on this cluster."""
        return getattr(self._lib, f"rd_kafka_mock_{name}")(self._cluster, *arguments)

    def create_topic(self, name, partitions=4):
        assert self.call("topic_create", name.encode(), partitions, 1) == 0
        self._partitions[name] = partitions

    def fail(self, api, *codes):
        """Answer the next requests of this kind with these `KafkaError` codes; 0 lets one pass."""
        array = (ctypes.c_int * len(codes))(*codes)
        self.call("push_request_errors_array", api, ctypes.c_size_t(len(codes)), array)

    def expire(self, partition, before, topic=DEAD_LETTERS):
        """Remove the records before an offset, as retention does."""
        offset = ctypes.c_int64(before)
        assert self.call("partition_delete_records", topic.encode(), partition, offset) == 0

    def advertise(self, port, broker=1):
        self.call("broker_set_host_port", broker, b"127.0.0.1", port)

    def write(self, *records, topic=DEAD_LETTERS, partition=0, time=0):
        """Store `(headers, value)` pairs. `time` is in seconds since the epoch; by default, now."""
        if self._producer is None:
            self._producer = Producer(self._config | {"linger.ms": 1})
        self._producer.list_topics(topic, 20)  # or it waits a second before it asks
        failures = []
        for headers, value in records:
            self._producer.produce(
                topic,
                value,
                partition=partition,
                headers=headers,
                timestamp=round(time * 1000),
                on_delivery=lambda error, _: failures.append(error) if error is not None else None,
            )
        assert (self._producer.flush(20), failures) == (0, [])

    def records(self, topic=EVENTS):
        """All that a topic holds, by partition and offset."""
        options = {"group.id": "tests", "enable.auto.commit": False, "fetch.wait.max.ms": 5}
        reader = Consumer(self._config | options | {"enable.partition.eof": True})
        unread, stored = set(range(self._partitions[topic])), []
        reader.assign([TopicPartition(topic, n, confluent_kafka.OFFSET_BEGINNING) for n in unread])
        while unread:
            message = reader.poll(20)
            if message.error() is not None:
                assert message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF
                unread.discard(message.partition())
                continue
            place = (message.partition(), message.offset(), message.timestamp()[1] / 1000)
            stored.append(Stored(*place, message.headers() or [], message.key(), message.value()))
        reader.close()
        return sorted(stored)

    def kcat_write(self, *records, topic=DEAD_LETTERS, partition=0):
        """As `write`, with another client. Only the tests in tests/kafka may use kcat."""
        for headers, value in records:
            flags = [part for name, text in headers for part in ("-H", f"{name}={text.decode()}")]
            self._kcat("-P", "-t", topic, "-p", str(partition), "-D", "\x1e", *flags, stdin=value)

    def kcat_records(self, topic=EVENTS):
        """As `records`, with another client. Headers and values must be UTF-8."""
        lines = self._kcat("-C", "-t", topic, "-e", "-J", "-X", "fetch.wait.max.ms=5").splitlines()
        return sorted(_from_kcat(json.loads(line)) for line in lines)

    def _kcat(self, *arguments, stdin=b""):
        command = ["kcat", "-q", "-b", self.address, *arguments]
        return subprocess.check_output(command, input=stdin, timeout=60)

    @property
    def _config(self):
        return {"bootstrap.servers": self.address, "log_level": 0}


def _from_kcat(printed):
    def encoded(text):
        return None if text is None else text.encode()

    flat = printed.get("headers", [])
    headers = list(zip(flat[::2], map(encoded, flat[1::2]), strict=True))
    place = (printed["partition"], printed["offset"], printed["ts"] / 1000)
    return Stored(*place, headers, encoded(printed["key"]), encoded(printed["payload"]))


@cache
def _librdkafka():
    """The copy that confluent-kafka has loaded, found through its extension module."""
    lib = ctypes.CDLL(str(Path(confluent_kafka.cimpl.__file__)))
    for name in ("conf_new", "new", "mock_cluster_new"):
        getattr(lib, f"rd_kafka_{name}").restype = ctypes.c_void_p
    lib.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    return lib

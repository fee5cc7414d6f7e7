"""The Kafka client, against librdkafka's mock cluster."""

import os
import signal
import socket
import socketserver
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import KafkaError
from support.kafka import DEAD_LETTERS, EVENTS, Api, MockKafka, dead_letter
from support.kafka_proxy import proxy

from dectl.backend.broker import BrokerError, Outgoing
from dectl.backend.kafka.client import KafkaBroker
from dectl.backend.kafka.settings import KafkaConnection

EVENT = Outgoing(EVENTS, [("ce_id", b"1"), ("empty", None)], None, b"{}")
USES = {
    Api.METADATA: lambda broker: broker.ranges(),
    Api.LIST_OFFSETS: lambda broker: broker.ranges(),
    Api.FETCH: lambda broker: list(broker.read({0: range(1)})),
    Api.OFFSET_FETCH: lambda broker: broker.marks(["team"]),
    Api.OFFSET_COMMIT: lambda broker: broker.mark("team", {0: 1}),
    Api.PRODUCE: lambda broker: broker.send([EVENT]),
}
each_request = pytest.mark.parametrize("api", USES, ids=lambda api: api.name)


@pytest.fixture
def connect(capfd):
    with ExitStack() as stack:

        def connect(server, topic=DEAD_LETTERS, **settings):
            connection = KafkaConnection(getattr(server, "address", server), topic, **settings)
            return stack.enter_context(closing(KafkaBroker(connection)))

        yield connect
    assert capfd.readouterr() == ("", "")


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def letters(count):
    return [dead_letter(event_id=number) for number in range(count)]


def places(records):
    return sorted((record.partition, record.offset) for record in records)


def failure(action):
    with pytest.raises(BrokerError) as raised:
        action()
    return raised.value.diagnostics[0]


def test_a_read_gives_exactly_the_wanted_records_from_every_server(connect):
    with MockKafka(partitions=3, brokers=3) as kafka:
        for partition in (0, 2):
            kafka.write(*letters(4), partition=partition, time=1_700_000_000.5)
        broker = connect(kafka)

        assert broker.ranges() == {0: range(4), 1: range(0), 2: range(4)}
        read = list(broker.read({0: range(1, 3), 1: range(0), 2: range(3, 4)}))

    assert places(read) == [(0, 1), (0, 2), (2, 3)]
    assert min(read)[2:] == (1_700_000_000.5, letters(2)[1][0], None, letters(2)[1][1])


@pytest.mark.parametrize(("removed", "left"), [(2, [2, 3]), (4, []), (5, [])])
def test_a_read_ends_at_its_end_when_records_are_missing(kafka, connect, removed, left):
    kafka.write(*letters(4))
    broker = connect(kafka)
    wanted = broker.ranges()
    if removed > 4:
        kafka.write(*letters(3))
    kafka.expire(0, before=removed)

    assert [record.offset for record in broker.read(wanted)] == left


def test_a_partition_that_ends_too_early_is_an_error(kafka, connect):
    kafka.write(*letters(2))
    read = connect(kafka, patience=0.5).read({0: range(5)})

    assert failure(lambda: list(read)).code == "broker-unavailable"


def test_reading_joins_no_group_and_uses_no_fetch_session_or_seek_by_time(kafka, connect):
    kafka.write(*letters(3))
    with proxy(kafka) as front:
        kafka.call("set_apiversion", Api.FETCH, 0, 11)
        kafka.call("set_apiversion", Api.LIST_OFFSETS, 0, 1)
        kafka.call("set_apiversion", Api.METADATA, 0, 4)
        broker = connect(front)
        assert len(list(broker.read(broker.ranges()))) == 3

    def bodies(api):
        return [request.body for request in front.requests if request.api == api]

    reads = {Api.API_VERSIONS, Api.METADATA, Api.FIND_COORDINATOR, Api.LIST_OFFSETS, Api.FETCH}
    assert {request.api for request in front.requests} <= reads
    no_session, earliest_and_latest = (0, -1), {(-2,), (-1,)}
    assert {struct.unpack_from(">ii", body, 17) for body in bodies(Api.FETCH)} == {no_session}
    times = {struct.unpack(">q", body[-8:]) for body in bodies(Api.LIST_OFFSETS)}
    assert times == earliest_and_latest


def test_a_user_without_rights_to_groups_can_read(kafka, connect):
    kafka.write(*letters(1))
    kafka.fail(Api.FIND_COORDINATOR, *[KafkaError.GROUP_AUTHORIZATION_FAILED] * 20)
    kafka.fail(Api.FETCH, KafkaError.NOT_LEADER_FOR_PARTITION)

    assert places(connect(kafka).read({0: range(1)})) == [(0, 0)]


def test_marks_are_kept_for_each_group_over_one_connection(kafka, connect):
    connect(kafka).mark("team-7", {0: 0, 3: 12})
    groups = [f"team-{number}" for number in range(300)]

    with proxy(kafka) as front:
        marks = connect(front).marks(groups)

    assert marks == {group: {} for group in groups} | {"team-7": {0: 0, 3: 12}}
    assert sum(request.api == Api.API_VERSIONS for request in front.requests) < 10


def test_sends_are_plain_acknowledged_by_all_and_in_order_through_a_retry(kafka, connect):
    events = [EVENT._replace(value=b"%d" % number * 200) for number in range(30)]
    with proxy(kafka) as front:
        kafka.call("set_apiversion", Api.PRODUCE, 0, 7)
        kafka.fail(Api.PRODUCE, KafkaError.NOT_ENOUGH_REPLICAS)
        broker = connect(front)
        for start in range(0, 30, 5):
            broker.send(events[start : start + 5])
        requests = list(front.requests)
        stored = kafka.records()

    assert [Outgoing(EVENTS, *record[3:]) for record in stored] == events
    sends = [request.body for request in requests if request.api == Api.PRODUCE]
    assert len(sends) > 6
    for body in sends:
        transaction, acks = struct.unpack_from(">hh", body)
        batch = body.index(EVENTS.encode()) + len(EVENTS) + 12
        compression, producer_id = struct.unpack_from(">21xh20xq", body, batch)
        assert (transaction, acks, compression, producer_id) == (-1, -1, 0, -1)


def test_an_oversize_record_is_refused_by_the_client_or_the_broker(kafka, connect):
    broker = connect(kafka)
    huge = EVENT._replace(value=b"x" * 2**21)
    assert failure(lambda: broker.send([huge])).code == "record-too-large"

    kafka.fail(Api.PRODUCE, KafkaError.MSG_SIZE_TOO_LARGE)
    assert failure(lambda: broker.send([EVENT])).code == "record-too-large"
    assert kafka.records() == []


def test_an_unknown_topic_is_an_error_and_is_not_created(kafka, connect):
    broker = connect(kafka, topic="typo")
    for _ in range(2):
        assert failure(broker.ranges).code == "unknown-topic"
    problem = failure(lambda: broker.send([EVENT, EVENT._replace(topic="gone")]))

    assert problem.message == 'cannot send to the topic "gone": the broker has no such topic'
    assert kafka.records() == []


@pytest.mark.parametrize(
    "api", [api for api in USES if api != Api.METADATA], ids=lambda api: api.name
)
def test_a_denied_request_is_an_error(kafka, connect, api):
    kafka.write(*letters(1))
    is_for_group = api in (Api.OFFSET_FETCH, Api.OFFSET_COMMIT)
    code = "GROUP_AUTHORIZATION_FAILED" if is_for_group else "TOPIC_AUTHORIZATION_FAILED"
    kafka.fail(api, *[getattr(KafkaError, code)] * 9)

    assert failure(lambda: USES[api](connect(kafka))).code == "broker-denied"


@each_request
def test_a_request_without_an_answer_is_an_error(kafka, connect, api):
    kafka.write(*letters(1))
    with proxy(kafka) as front:
        front.swallowed.add(api)
        problem = failure(lambda: USES[api](connect(front, patience=0.3)))

    assert problem.message.endswith("gave no answer for 0.3 s")


@each_request
def test_ctrl_c_ends_every_wait(kafka, connect, api):
    class Interrupting(set):
        """Swallows the request, and presses Ctrl-C when it first comes."""

        def __contains__(self, kind):
            if kind == api and once.acquire(blocking=False):
                os.kill(os.getpid(), signal.SIGINT)
            return kind == api

    once = threading.Lock()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    try:
        with proxy(kafka) as front:
            front.swallowed = Interrupting()
            with pytest.raises(KeyboardInterrupt):
                USES[api](connect(front, patience=500))
    finally:
        signal.signal(signal.SIGINT, previous)


def test_an_unreachable_broker_is_named(connect, closed_port):
    problem = failure(connect(f"127.0.0.1:{closed_port}", patience=2).ranges)

    assert problem.message.endswith(f":{closed_port} cannot be reached: Connection refused")


@pytest.mark.parametrize("tls", [False, True])
def test_a_broker_that_accepts_the_connection_and_never_answers_is_named(connect, tls):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        problem = failure(connect(address, tls=tls, patience=2.5).ranges)

    assert problem.code == "broker-unavailable"
    assert problem.message == f"the broker at {address} accepted the connection, but never answered"


def test_a_broker_that_hangs_up_is_named(connect):
    with (
        socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler) as rude,
        ThreadPoolExecutor() as pool,
    ):
        pool.submit(rude.serve_forever, 0.01)
        try:
            problem = failure(connect(f"127.0.0.1:{rude.server_address[1]}", patience=2).ranges)
        finally:
            rude.shutdown()

    assert problem.code == "broker-closed"
    assert problem.message.endswith("hung up, or does not speak Kafka without TLS")


def test_one_address_that_works_is_enough(kafka, connect, closed_port):
    assert len(connect(f"127.0.0.1:{closed_port},{kafka.address}").ranges()) == 4


def test_an_advertised_address_that_is_unreachable_is_named(kafka, connect, closed_port):
    kafka.advertise(closed_port)
    problem = failure(connect(kafka, patience=1).ranges)

    assert f"sends its clients to 127.0.0.1:{closed_port}, which cannot be" in problem.message

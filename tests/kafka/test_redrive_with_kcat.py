"""`dectl redrive` with letters that kcat wrote, and kcat reading what it sent."""

from collections import Counter

import pytest
from confluent_kafka import KafkaError
from support.faults import KILLED, Killed
from support.kafka import DEAD_LETTERS, Api
from support.outage import outage_on
from werkzeug.wrappers import Request

# kcat dates a letter by this machine's clock, and the simulated cluster has its own.
OPTIONS = "--allow unchanged --rate 2"


@pytest.fixture
def outage(kafka):
    with outage_on(kafka, kcat=True) as outage:
        yield outage


def ids(records):
    return Counter(dict(record.headers)["ce_id"] for record in records)


def test_what_is_sent_equals_the_original_event(outage):
    outage.deploy()
    outage.code.fails = lambda *_: True
    outage.upload("größe 1.pdf", "b.pdf")
    outage.code.fails = lambda *_: False
    originals = []
    for letter in outage.kafka.kcat_records(DEAD_LETTERS):
        assert "ce_knativeerrordata" in dict(letter.headers)
        headers = [header for header in letter.headers if "knative" not in header[0]]
        originals.append((headers, letter.key, letter.value))

    outage.redrive(OPTIONS)

    sent = [(record.headers, record.key, record.value) for record in outage.kafka.kcat_records()]
    assert sorted(sent) == sorted(originals)
    assert outage.code.keys() == ["größe 1.pdf", "b.pdf"]


def test_a_cluster_that_does_not_dispatch_the_first_event_gets_no_second(outage):
    outage.deploy()
    outage.fail(3)
    outage.world.configure("client-records-ignored")
    outage.meanwhile = lambda: outage.upload("other.pdf")

    run = outage.redrive(f"{OPTIONS} --timeout 4", code=3)

    assert "this cluster does not dispatch what a client sends" in run.stderr
    assert "Nothing was marked. 3 still waiting." in run.stdout
    assert (len(outage.kafka.kcat_records()), outage.marks()) == (1, {})


@pytest.mark.parametrize("is_marked", [True, False], ids=["after a mark", "before a mark"])
@pytest.mark.parametrize("sent", [0, 1, 3, 5])
def test_a_kill_and_a_rerun_lose_none_and_repeat_at_most_a_batch(outage, sent, is_marked):
    outage.deploy({"invoices": [("up", "ocr")], "audit": [("up", "index")]})
    keys = outage.fail(5, "ocr", "index")
    if not is_marked:
        # The broker takes the marks of the earlier batches, and then refuses one.
        earlier = [0] * (sent // 2)
        outage.kafka.fail(Api.OFFSET_COMMIT, *earlier, KafkaError.GROUP_AUTHORIZATION_FAILED)

    def killing(app):
        @Request.application
        def killed(request):
            has_lease = any(
                each.is_lease and each.is_write for each in outage.world.requests[start:]
            )
            is_due = is_marked or sent == 0 or request.method == "DELETE"
            if has_lease and is_due and outage.count_sent() >= sent:
                raise Killed
            return app

        return killed

    start = len(outage.world.requests)
    with outage.world.wrapped(killing):
        outage.redrive(OPTIONS, code=KILLED)
    assert outage.count_sent() == sent
    outage.kafka.call("clear_request_errors", Api.OFFSET_COMMIT)
    outage.pass_time(120)

    outage.redrive(f"{OPTIONS} --lock-timeout 0")

    times_sent = ids(outage.kafka.kcat_records())
    assert times_sent.keys() == ids(outage.kafka.kcat_records(DEAD_LETTERS)).keys()
    assert times_sent.total() <= len(keys) + 2
    assert set(outage.code.keys()) == set(keys)
    assert outage.waiting() == 0

"""`dectl redrive` over Kafka: what it sends and marks, and when it stops."""

from collections import Counter

import pytest
from confluent_kafka import KafkaError
from support.faults import once, unreadable
from support.kafka import Api, dead_letter
from support.outage import advised, outage_on

from dectl.simulator.events.code import Attempt, Span


@pytest.fixture
def outage(kafka):
    with outage_on(kafka) as outage:
        yield outage


def takes_lease(request):
    return request.method == "POST" and "pipelines" in request.path


@pytest.mark.parametrize(
    "switches",
    [(), ("redelivery-has-own-trace", "trace-tree-nested"), ("late-trace-rows",)],
    ids=["joins the old trace", "has a new trace", "traces come late"],
)
def test_one_event_goes_alone_and_the_rest_follow_in_order(outage, switches):
    outage.deploy()
    keys = outage.fail(5)
    outage.world.configure(*switches)
    sent_by_then = []
    outage.meanwhile = lambda: sent_by_then.append(len(outage.code.handled))

    run = outage.redrive("--rate 2")

    assert "Sent 5 events; 5 handled." in run.stdout
    assert outage.code.keys() == keys
    assert sorted(set(sent_by_then) - {0}) == [1, 3, 5]
    assert "No failed event of pipeline/invoices is waiting" in outage.redrive().stdout


def test_a_slow_rate_is_kept_and_the_lease_outlasts_it(outage):
    outage.deploy()
    outage.fail(3)
    start, others = outage.world.clock.now(), []

    def try_to_discard():
        if outage.world.clock.now() - start > 125 and not others:
            others.append(None)
            others[0] = outage.redrive("--discard --lock-timeout 0 -o json", code=1)

    outage.meanwhile = try_to_discard
    outage.redrive("--rate 0.015")

    assert outage.world.clock.now() - start >= 2 / 0.015
    assert others[0].codes == ["locked"]


def test_a_limit_takes_the_oldest_of_all_partitions_and_sends_each_event_once(outage):
    outage.deploy({"invoices": [("up", "ocr"), ("up", "archive")]})
    keys = outage.fail(3, "ocr", "archive")

    first = outage.redrive("--limit 2 -o json").json

    assert (first["sent"], first["waiting"]) == (2, 1)
    assert outage.code.keys() == keys[:2]
    outage.redrive()
    assert outage.code.keys() == outage.code.keys("archive") == keys


def test_other_traffic_and_another_pipeline_do_not_pass_for_the_first_event(outage):
    outage.deploy({"invoices": [("up", "ocr")], "audit": [("up", "index")]}, retries=2)
    outage.fail(2)
    outage.world.configure("list-filters-ignored")
    outage.code.fails = lambda deployment, key: (deployment, key) == ("ocr", "0.pdf")
    outage.meanwhile = lambda: outage.upload("other.pdf")

    run = outage.redrive("--allow repeats --timeout 3", code=3)

    assert ("index", "0.pdf") in outage.code.handled
    assert "scans/0.pdf failed again in ocr, and no retry passed within 3s" in run.stderr
    assert (len(outage.sent()), outage.marks()) == (1, {})


def test_a_span_of_a_handler_that_still_runs_is_no_success(outage):
    outage.deploy()
    outage.fail(1)
    call = outage.code.call
    outage.code.call = lambda *a: Attempt(call(*a).outputs, spans=(Span("read", None, 0, 0),))

    def keep_the_call_open():
        with outage.world.simulator.database.transaction(write=True) as store:
            store.connection.execute("DELETE FROM spans WHERE fields ->> 'status' = 'OK'")

    outage.meanwhile = keep_the_call_open
    assert outage.redrive("--timeout 2 -o json", code=3).codes == ["not-seen"]


def test_a_late_start_and_a_retry_are_waited_for(outage):
    outage.deploy(retries=2)
    keys = outage.fail(3)
    attempts = Counter()
    outage.code.fails = lambda _, key: attempts.update([key]) or attempts[key] == 1
    outage.delay = 8

    outage.redrive()

    assert outage.code.keys() == keys


def test_a_handler_of_batches_is_judged_by_its_batches(outage):
    outage.deploy(batching=True, retries=3)
    outage.fail(3)
    outage.code.fails = lambda _, key: key == "2.pdf"

    run = outage.redrive("--timeout 3 -o json", code=3)

    assert (run.codes, run.json["sent"], run.json["handled"]) == (["failed-again"], 3, 1)


def test_a_queue_that_moves_is_given_more_than_the_timeout(outage):
    outage.deploy(retries=3)
    keys = outage.fail(4)
    attempts = Counter()
    outage.code.fails = lambda _, key: attempts.update([key]) or attempts[key] <= int(key[0])
    start = outage.world.clock.now()

    outage.redrive("--timeout 10")

    assert outage.world.clock.now() - start > 14
    assert outage.code.keys() == keys


def test_a_first_event_that_fails_again_waits_once_and_can_be_put_aside(outage):
    outage.deploy()
    keys = outage.fail(6)
    outage.code.fails = lambda _, key: key == "0.pdf"

    run = outage.redrive(code=3)

    assert "scans/0.pdf failed again in ocr: no language" in run.stderr
    assert (outage.marks(), outage.waiting()) == ({}, 6)
    discard = outage.dectl(advised(run, "get on with the others") + " --yes")
    assert "1 failed again later, and will go on waiting" in discard.stdout
    outage.code.fails = lambda *_: False
    outage.redrive("--allow unchanged")
    assert sorted(outage.code.keys()) == keys


@pytest.mark.parametrize(("key", "sent"), [("2.pdf", 3), ("4.pdf", 5)])
def test_a_failure_in_any_batch_stops_the_run_and_the_event_waits_again(outage, key, sent):
    outage.deploy()
    keys = outage.fail(5)
    outage.code.fails = lambda _, name: name == key

    run = outage.redrive("--rate 2 -o json", code=3)

    assert (run.codes, run.json["sent"], run.json["handled"]) == (["failed-again"], sent, sent - 1)
    assert [each["object"] for each in run.json["not_seen"]] == [f"scans/{key}"]
    outage.code.fails = lambda *_: False
    outage.redrive("--allow unchanged")
    assert sorted(outage.code.keys()) == keys


def test_a_failure_further_down_stops_the_run_and_is_redriven_from_there(outage):
    outage.deploy({"invoices": [("up", "ocr"), ("ocr", "archive")]})
    keys = outage.fail(2)
    outage.code.fails = lambda deployment, _: deployment == "archive"

    assert "failed again in archive" in outage.redrive(code=3).stderr

    outage.code.fails = lambda *_: False
    outage.redrive("--allow unchanged")
    assert sorted(outage.code.keys()) == sorted(outage.code.keys("archive")) == keys


def test_results_that_share_an_id_where_branches_join_are_each_sent(outage):
    outage.deploy({"invoices": [("up", "a"), ("up", "b"), ("a", "join"), ("b", "join")]})
    keys = outage.fail(2, "join")

    outage.redrive()

    assert sorted(outage.code.keys("join")) == sorted(keys * 2)


def test_a_cluster_that_stops_dispatching_is_sent_a_bounded_number(outage, monkeypatch):
    monkeypatch.setattr("dectl.commands.dead_letters.redrive.sending.MOST_IN_FLIGHT", 4)
    outage.deploy()
    outage.fail(8)
    outage.meanwhile = lambda: (
        outage.code.handled and outage.world.configure("client-records-ignored")
    )

    run = outage.redrive("--rate 2 --timeout 5", code=3)

    assert "Sent 5 events; 1 handled. 3 still waiting." in run.stdout
    assert "    scans/4.pdf" in run.stdout


def test_without_traces_nothing_is_sent_or_nothing_is_marked(outage):
    outage.deploy()
    outage.fail(2)
    with outage.world.wrapped(unreadable("traces")):
        outage.redrive("--allow unchanged", code=1)
    assert outage.sent() == []

    outage.meanwhile = lambda: outage.code.handled and outage.world.wrap(unreadable("traces"))
    run = outage.redrive("--timeout 2", code=3)

    assert "scans/0.pdf was sent, but not seen as handled" in run.stderr
    assert (len(outage.sent()), outage.marks()) == (1, {})


def test_what_the_broker_refused_is_not_marked(outage):
    outage.deploy()
    keys = outage.fail(3)
    refuse = iter([KafkaError.TOPIC_AUTHORIZATION_FAILED])
    outage.meanwhile = lambda: outage.code.handled and outage.kafka.fail(Api.PRODUCE, *refuse)

    assert outage.redrive("-o json", code=3).json["marked"] == 1

    outage.redrive()
    assert sorted(outage.code.keys()) == keys


def test_an_interrupt_says_how_far_it_came(outage):
    outage.deploy()
    keys = outage.fail(4)
    interrupt_at(outage, 3)

    run = outage.redrive("--rate 2", code=130)

    assert "Sent 3 events; 1 handled. 1 still waiting." in run.stdout
    outage.dectl(advised(run, "To go on") + " --yes --lock-timeout 0")
    assert outage.code.keys() == keys


def interrupt_at(outage, handled):
    def interrupt():
        if len(outage.code.handled) == handled:
            outage.meanwhile = lambda: None
            raise KeyboardInterrupt

    outage.meanwhile = interrupt


def test_the_command_after_an_interrupt_has_what_is_left_of_the_limit(outage):
    outage.deploy()
    keys = outage.fail(6)
    interrupt_at(outage, 3)

    rest = advised(outage.redrive("--rate 2 --limit 5", code=130), "To go on")

    assert "--limit 2 " in rest
    outage.dectl(f"{rest} --yes")
    assert outage.code.keys() == keys[:5]


def test_no_command_is_advised_that_would_send_more_than_the_limit(outage):
    outage.deploy()
    outage.fail(4)
    interrupt_at(outage, 3)

    run = outage.redrive("--rate 2 --limit 3", code=130)

    assert "Interrupted." in run.stdout
    assert "dectl redrive" not in run.output


def test_the_command_for_a_slow_handler_has_what_is_left_of_the_limit(outage, monkeypatch):
    monkeypatch.setattr("dectl.commands.dead_letters.redrive.sending.MOST_IN_FLIGHT", 2)
    outage.deploy()
    outage.fail(6)
    outage.meanwhile = lambda: (
        outage.code.handled and outage.world.configure("client-records-ignored")
    )

    run = outage.redrive("--rate 2 --limit 5 --timeout 2", code=3)

    assert "--limit 2 " in advised(run, "If the handler is slow")


def test_only_what_was_approved_and_still_waits_is_sent(outage):
    outage.deploy()
    keys = outage.fail(4)

    def another_run():
        outage.world.wrap(None)
        outage.redrive("--limit 1")

    outage.world.wrap(once(takes_lease, another_run))
    run = outage.redrive("--limit 2")

    assert "Sent 1 event; 1 handled. 2 still waiting." in run.stdout
    assert outage.code.keys() == keys[:2]


def test_letters_that_retention_removes_are_reported(outage):
    outage.deploy()
    keys = outage.fail(3)
    with outage.world.wrapped(once(takes_lease, lambda: outage.kafka.expire(0, 1))):
        assert "stale-plan" in outage.redrive("-o json", code=1).codes

    assert outage.redrive("-o json").codes == ["removed-by-retention"]
    assert outage.code.keys() == keys[1:]


def test_letters_that_cannot_be_sent_are_named_and_never_sent(outage):
    outage.deploy()
    ours = {"trigger": "up", "trigger_guid": "", "deployment": "ocr", "namespace": "dev"}
    bad = [
        dead_letter(**ours | {"trigger": "gone"}),
        dead_letter(**ours, knativeerrordata="%%%"),
        dead_letter(**ours, subject="elsewhere.default"),
        ([], b"junk"),
    ]
    outage.kafka.write(*bad, time=1)

    run = outage.redrive(code=3)

    assert run.stdout.count("1 letter cannot be sent, and will go on waiting") == 3
    assert "[unreadable-record]" in run.stderr
    assert outage.marks() == {}
    outage.dectl(advised(run, "To discard what waits") + " --yes")
    outage.kafka.write(*bad, time=1)
    keys = outage.fail(1)

    run = outage.redrive()

    assert "1 letter cannot be sent, and will be discarded: the trigger no longer" in run.stdout
    assert "Discarded 3 letters that could not be sent" in run.stdout
    assert (outage.code.keys(), len(outage.sent())) == (keys, 1)

"""What stops `dectl redrive` before it sends, and each way out."""

import pytest
from support.kafka import DEAD_LETTERS, EVENTS
from support.outage import advised, declare, outage_on
from support.world import World

TWO_PIPELINES = {"invoices": [("up", "ocr")], "audit": [("up", "index")]}


@pytest.fixture
def outage(kafka):
    with outage_on(kafka) as outage:
        yield outage


def blocked_by(run):
    return [block["blocked_by"] for block in run.json["plan"]["blocks"]]


def test_on_the_embedded_simulator_events_are_sent_once_a_fix_has_rolled():
    with World(None) as world:
        declare(world, {"invoices": [("up", "ocr")]})
        world.write(
            "functions/ocr/main.py", "def init(ctx): pass\ndef handler(ctx, event): 1 / 0\n"
        )
        world.apply()
        world.dectl("sim put scans/a.pdf")
        world.settle()

        blocked = world.dectl("redrive invoices --yes")
        assert blocked.code == 3
        again = world.dectl(advised(blocked, "If the cause lay elsewhere") + " --yes")
        assert (again.code, "failed again in ocr: division by zero" in again.stderr) == (3, True)

        world.edit("functions/ocr/main.py", "1 / 0", "pass")
        world.edit("functions/ocr.yaml", "'1'", "'2'")
        world.apply()
        assert world.dectl("redrive invoices -o json").codes == ["not-confirmed"]
        assert world.dectl("redrive invoices", stdin="no", tty=True).code == 1
        assert world.dectl("dead-letters --check").code == 2

        done = world.dectl("redrive invoices", stdin="yes", tty=True)
        assert (done.code, "Sent 1 event; 1 handled." in done.stdout) == (0, True)
        assert world.dectl("dead-letters --check").code == 0


def test_an_error_that_is_cut_inside_a_secret_shows_none_of_it():
    secret = "tok-Zq81xW-0123456789"
    with World(None) as world:
        declare(world, {"invoices": [("up", "ocr")]})
        with world.document("pipelines/invoices.yaml") as pipeline:
            variables = {"environment_variables": [{"name": "API_TOKEN", "value": secret}]}
            pipeline["manifest"]["function_deployments"][0]["config"] = variables
        failing = f"def handler(ctx, event): raise ValueError('.' * 1017 + '{secret}')"
        world.write("functions/ocr/main.py", f"def init(ctx): pass\n{failing}\n")
        world.apply()
        world.dectl("sim put scans/a.pdf")

        run = world.dectl("redrive invoices --allow unchanged --yes")

    assert ("failed again" in run.stderr, secret[:7] in run.output) == (True, False)


def test_a_link_that_handled_the_event_blocks_it_until_that_is_allowed(outage):
    outage.deploy(TWO_PIPELINES)
    keys = outage.fail(2)

    run = outage.redrive(code=3)

    assert "2 will also reach index of pipeline/audit: it may have handled 2" in run.stdout
    assert (outage.sent(), outage.marks()) == ([], {})
    outage.dectl(advised(run, "does no harm") + " --yes")
    assert outage.code.keys() == outage.code.keys("index") == keys


def test_blocked_events_can_be_discarded(outage):
    outage.deploy({"invoices": [("up", "ocr"), ("up", "archive")]})
    outage.fail(2)

    run = outage.dectl(advised(outage.redrive(code=3), "To discard the events") + " --yes")

    assert "Discarded 2 events." in run.stdout
    assert (outage.sent(), outage.waiting()) == ([], 0)


def test_when_two_pipelines_failed_the_second_redrive_only_marks(outage):
    outage.deploy(TWO_PIPELINES)
    keys = outage.fail(3, "ocr", "index")

    first = outage.redrive()
    second = outage.dectl(advised(first, "its letters still wait") + " --yes")

    assert "Nothing was sent. Marked 3 events that had been handled already." in second.stdout
    assert outage.code.keys() == outage.code.keys("index") == keys
    assert outage.waiting("audit") == 0


def test_a_pipeline_that_got_through_the_second_delivery_blocks_a_third(outage):
    outage.deploy(TWO_PIPELINES)
    outage.fail(1, "ocr", "index")
    outage.code.fails = lambda deployment, _: deployment == "ocr"
    outage.redrive(code=3)

    assert blocked_by(outage.redrive("-o json", code=3)) == ["repeats", "unchanged"]


def test_a_letter_that_may_be_either_pipelines_is_taken_for_a_repeat(outage):
    outage.deploy({"invoices": [("up", "ocr")], "audit": [("up", "ocr")]})
    outage.fail(1)

    assert blocked_by(outage.redrive("-o json", code=3)) == ["repeats"]


@pytest.mark.parametrize("is_hidden", [False, True], ids=["seen", "hidden"])
def test_another_teams_pipeline_on_the_same_trigger_is_a_repeat(outage, is_hidden):
    outage.deploy(TWO_PIPELINES)
    outage.fail(1)
    outage.world.ui.edit("pipeline/audit", {"tags": ["sim:colleague"]})
    outage.world.configure(*["colleagues-objects-hidden"] * is_hidden)

    run = outage.redrive("-o json", code=3)

    [reach] = run.json["plan"]["also_reaches"]
    assert (blocked_by(run), reach["pipeline"]) == (["repeats"], None if is_hidden else "audit")


def test_a_pipeline_that_is_not_ready_is_blocked_whatever_is_allowed(outage):
    outage.deploy()
    outage.fail(1)
    outage.world.configure(rollout_seconds=500)
    outage.world.apply("--redeploy pipeline/invoices --timeout 1", code=3)

    run = outage.redrive("--allow repeats --allow unchanged -o json", code=3)

    assert (blocked_by(run), outage.sent()) == (["not-ready"], [])


def test_one_event_that_fails_on_the_fix_too_does_not_block_the_others(outage):
    outage.deploy()
    hopeless, *others = outage.fail(3)
    outage.code.fails = lambda _, key: key == hopeless
    stopped = outage.redrive(code=3)
    assert blocked_by(outage.redrive("-o json", code=3)) == ["unchanged"]

    outage.dectl(advised(stopped, "get on with the others") + " --yes")
    outage.redrive("--limit 2")

    assert outage.code.keys() == others


def test_an_event_that_is_dated_in_the_future_is_sent_and_followed(outage):
    outage.deploy()
    [key] = outage.fail(1)
    [letter] = outage.kafka.records(DEAD_LETTERS)
    outage.redrive("--discard")
    headers = dict(letter.headers) | {"ce_time": b"9999-12-31T23:59:59Z"}
    outage.kafka.write((list(headers.items()), letter.value), time=letter.time)

    outage.redrive()

    assert outage.code.keys() == [key]


def rename(outage, *, keep_entry):
    outage.world.edit("pipelines/invoices.yaml", "name: invoices", "name: bills")
    with outage.world.document("dectl.yaml") as project:
        project["moved"] = [{"from": "pipeline/invoices", "to": "pipeline/bills"}]
    outage.world.apply()
    if not keep_entry:
        with outage.world.document("dectl.yaml") as project:
            del project["moved"]


def test_a_renamed_pipeline_sends_only_what_waited_under_its_earlier_name(outage):
    outage.deploy()
    keys = outage.fail(3)
    outage.redrive("--limit 2")
    rename(outage, keep_entry=True)

    assert outage.dectl("dead-letters -o json").json["waiting"] == 1
    outage.redrive(f"--limit {10**30}", pipeline="bills")
    assert outage.code.keys() == keys


def test_letters_from_before_a_forgotten_rename_are_taken_for_repeats(outage):
    outage.deploy()
    outage.fail(1)
    outage.redrive()
    rename(outage, keep_entry=False)

    assert blocked_by(outage.redrive("-o json", pipeline="bills", code=3)) == ["repeats"]


def test_a_result_is_not_marked_because_another_with_its_id_was_handled(outage):
    outage.deploy({"invoices": [("up", "ocr"), ("ocr", "index")], "audit": [("up", "ocr")]})
    [key] = outage.fail(1, "index")
    [letter] = outage.kafka.records(DEAD_LETTERS)
    headers = [header for header in letter.headers if "knative" not in header[0]]
    outage.plane.produce(EVENTS, headers, b'{"key": "sibling.pdf"}')
    outage.pass_time(60)

    outage.redrive()

    assert outage.code.keys("index") == ["sibling.pdf", key]


def test_only_the_owner_may_redrive(outage):
    outage.deploy()
    outage.fail(1)
    outage.world.edit("dectl.yaml", "project: scans", "project: other")

    assert "other/prod owns no pipeline/invoices" in outage.redrive("--discard", code=1).stderr
    assert outage.marks() == {}


def test_a_limit_does_not_stop_between_two_letters_of_one_event(outage):
    """Where branches join, traces cannot show a later run that the event was handled."""
    joined = [("up", "ocr"), ("ocr", "archive"), ("side", "archive"), ("ocr", "side")]
    outage.deploy({"invoices": joined})
    keys = outage.fail(3)
    letters = sorted(outage.kafka.records(DEAD_LETTERS), key=lambda letter: letter.time)
    outage.redrive("--discard")
    for letter in (letters[0], letters[1], letters[0], letters[2]):
        outage.kafka.write((letter.headers, letter.value), time=letter.time, partition=0)

    run = outage.redrive("--limit 1", code=3)

    assert "1 of these events failed more than once" in run.stdout
    assert outage.sent() == []
    outage.dectl(advised(run, "To include all their letters") + " --yes")
    assert outage.code.keys() == keys[:2]
    outage.redrive()
    assert outage.code.keys() == keys


def test_a_limit_is_kept_exactly_where_repeats_are_allowed(outage):
    outage.deploy()
    keys = outage.fail(2)
    letters = sorted(outage.kafka.records(DEAD_LETTERS), key=lambda letter: letter.time)
    outage.kafka.write((letters[0].headers, letters[0].value), time=letters[1].time, partition=1)

    run = outage.redrive("--limit 1", code=3)

    outage.dectl(advised(run, "does no harm") + " --yes")
    assert outage.code.keys() == keys[:1]

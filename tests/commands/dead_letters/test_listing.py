"""`dectl dead-letters` over the Kafka protocol, and on the embedded simulator."""

import base64
import json
from contextlib import closing

import pytest
from support import secrets
from support.clock import START
from support.kafka import DEAD_LETTERS, Api
from support.letters import failed_photo, other_team, use_broker
from support.world import World

from dectl.backend.kafka.client import KafkaBroker
from dectl.backend.kafka.settings import KafkaConnection

SECRET = "s3cr3t-Value-of-some-length"


@pytest.fixture
def cluster(kafka):
    with World(http=True) as world:
        world.establish()
        use_broker(world, world, kafka)
        yield world


@pytest.fixture
def letter(cluster):
    return failed_photo(cluster)


def listed(world, options="", code=0):
    run = world.dectl(f"dead-letters -o json {options}")
    assert run.code == code, run.output
    assert run.writes == []
    return run.json


def rows(document, *keys):
    return [tuple(group[key] for key in keys) for group in document["groups"]]


def mark(kafka, pipeline, offsets):
    with closing(KafkaBroker(KafkaConnection(kafka.address, DEAD_LETTERS))) as broker:
        broker.mark(f"dectl-dead-letters-{pipeline}", offsets)


def test_errors_that_differ_in_keys_and_numbers_are_one_group(cluster, kafka, letter):
    keys = ("in/cat.jpg", "in/my dog.jpg", "in/an%20owl.jpg", "in/README")
    names = ("cat.jpg", "my dog.jpg", "an owl.jpg", "README")
    missing = [
        letter(key, error=f"no '{name}' after {7**n} ms, request {n}f{n}a")
        for n, (key, name) in enumerate(zip(keys, names, strict=True))
    ]
    kafka.write(*missing[:2], time=START - 60)
    kafka.write(*missing[2:], partition=1, time=START - 2 * 86_400)
    kafka.write(letter(error="KeyError: 'lang'"), letter(error="KeyError: 'size'"), time=START)
    kafka.write(letter(error=None), time=START)

    document = listed(cluster, "--check", code=2)

    assert document["total"] == 7
    assert rows(document, "count", "error") == [
        (4, "no 'my dog.jpg' after 7 ms, request 1f1a"),
        (1, "KeyError: 'lang'"),
        (1, "KeyError: 'size'"),
        (1, "(no answer)"),
    ]
    assert rows(document, "pipeline", "deployment", "first", "last")[0] == (
        ("thumbnails", "thumbnailer", "2025-12-30T12:00:00Z", "2026-01-01T11:59:00Z")
    )
    examples = document["groups"][0]["examples"]
    assert len(examples) == 3
    assert set(examples) < {f"photos/{key}" for key in keys}
    row = cluster.dectl("dead-letters").stdout.splitlines()[1]
    assert "  2025-12-30 12:00  11:59  no 'my dog" in row
    assert row.endswith("dog.jpg")  # the example is the object that this error is about


def test_any_number_of_different_errors_gives_a_bounded_table(cluster, kafka, letter):
    kafka.write(*(letter(error=f"bad {'x' * n}") for n in range(200)))

    document = listed(cluster)

    assert (document["total"], len(document["groups"])) == (200, 51)
    assert rows(document, "error", "count")[-1] == ("(other errors)", 150)


def test_marks_and_since_choose_the_letters(cluster, kafka, letter):
    kafka.write(letter("in/done.jpg"), letter("in/old.jpg"), time=START - 7200)
    mark(kafka, "thumbnails", {0: 1})

    assert rows(listed(cluster), "examples") == [(["photos/in/old.jpg"],)]
    assert rows(listed(cluster, "--all"), "count", "waiting") == [(2, 1)]
    recent = cluster.dectl("dead-letters --since 1h --check")
    assert (recent.code, recent.stdout) == (
        (0, "No dead letters wait from that time; --since leaves out 1 more waiting.\n")
    )
    mark(kafka, "thumbnails", {0: 2})
    assert listed(cluster, "--all --check")["total"] == 2


def test_a_mark_from_an_earlier_topic_of_that_name_hides_nothing(cluster, kafka, letter):
    kafka.write(letter())
    mark(kafka, "thumbnails", {0: 500})

    assert listed(cluster, "--check", code=2)["total"] == 1


def test_events_are_one_json_object_a_line(cluster, kafka, letter):
    kafka.write(letter("in/a.jpg", event_id=7), letter("in/b.jpg"), partition=2, time=START)

    run = cluster.dectl("dead-letters 'thumb*' --events -o json")

    first, second, summary = map(json.loads, run.stdout.splitlines())
    assert (first["object"], first["id"], first["waiting"]) == ("photos/in/a.jpg", "7", True)
    assert (second["partition"], second["offset"], summary["total"]) == (2, 1, 2)
    assert "uploader" not in run.output


@pytest.mark.parametrize("typed", ["thumbnail", "x*", "thumbnails function/indexer"])
def test_a_pipeline_that_does_not_exist_is_an_error(cluster, typed):
    run = cluster.dectl(f"dead-letters --check {typed} -o json")

    assert (run.code, run.codes) == (1, ["unknown-address"])


def test_a_broker_that_refuses_is_never_no_dead_letters(cluster, kafka, letter):
    topic_authorization_failed = 29
    kafka.write(letter())
    kafka.fail(Api.FETCH, *[topic_authorization_failed] * 20)

    run = cluster.dectl("dead-letters --check")

    assert (run.code, run.stdout) == (1, "")


def test_a_letter_that_fits_two_pipelines_waits_for_each(cluster, kafka, letter):
    team = other_team(cluster, kafka, twin=("dev", "thumbnailer"))
    kafka.write(letter())

    assert "  could also belong to twin\n" in cluster.dectl("dead-letters").stdout
    mark(kafka, "thumbnails", {0: 1})
    assert listed(cluster)["total"] == 0
    theirs = listed(cluster, f"-C {team.root}")
    assert rows(theirs, "pipeline", "could_also_be") == [("twin", ["thumbnails"])]
    assert theirs["next"][1] == f"dectl redrive twin -e local -C {team.root}"


def test_a_functions_result_is_matched_by_its_labels(cluster, kafka, letter):
    result = {"source": "vastdata.com:thumbnailer", "type": "vastdata.com:Function"}
    result |= {"deployment": "indexer", "elementpath": None}
    kafka.write(
        letter(**result, vastcondstatus="resized", event_id=5),
        letter(**result, vastcondstatus="other", event_id=6),
    )

    assert rows(listed(cluster), "examples", "obstacle") == [
        (["event 5"], None),
        (["event 6"], "no running link takes the event to the deployment"),
    ]


def test_a_letter_outlives_its_trigger_and_its_deployment(cluster, kafka, letter):
    kafka.write(
        letter(trigger="retired"),
        letter(trigger_guid="an-earlier-guid"),
        letter(deployment="renamed"),
        letter(subject="vast-broker-sim.former"),
        letter(trigger="retired", deployment="renamed"),
        letter(trigger="theirs", namespace="elsewhere"),
    )

    document = listed(cluster, "--check", code=2)

    assert rows(document, "obstacle") == [
        ("the trigger no longer exists",),
        ("the trigger was deleted and made anew",),
        ("the deployment was renamed or removed",),
        ("no running link takes the event to the deployment",),
    ]
    assert (document["unclaimed"], document["diagnostics"][0]["code"]) == (1, "unclaimed-letters")
    assert document["next"] == ["dectl redrive thumbnails -e local --discard"]


def test_bad_records_are_counted_and_stop_nothing(cluster, kafka, letter):
    headers, value = letter()
    kafka.write(
        ([], b"\xff\x00"),
        ([("ce_id", None), ("ce_source", b"\xff")], None),
        letter(knativeerrordata="not base64!"),
        (headers, b"x" * 200_000),
        letter(knativeerrordata="!", trigger="theirs", namespace="elsewhere"),
    )
    kafka.write((headers, value), time=10**15)

    document = listed(cluster)

    assert (document["total"], document["unreadable"]) == (3, 4)
    assert sorted(found["message"] for found in document["diagnostics"]) == [
        "1 record cannot be used: the error is not valid base64",
        "1 record cannot be used: the value is larger than 126 KB",
        "2 records cannot be used: the record is no CloudEvent",
    ]


def test_only_records_that_were_not_dealt_with_count_as_removed(cluster, kafka, letter):
    kafka.write(*[letter()] * 6)
    mark(kafka, "thumbnails", {0: 1})
    kafka.expire(0, before=4)

    for options in ("", "--all"):
        document = listed(cluster, options)
        assert (document["total"], document["removed"]) == (2, 3)
        assert document["diagnostics"][0]["code"] == "removed-by-retention"


@pytest.mark.parametrize("options", ["", "--events", "-o json", "--events -o json", "-o markdown"])
def test_errors_and_keys_stay_text_and_secrets_are_masked(cluster, kafka, letter, options):
    secrets.declare(cluster)
    cluster.environ["KEY"] = SECRET
    login = base64.b64encode(f"user:{SECRET}".encode()).decode()
    kafka.write(
        letter("in/\x1b[2J\n.jpg", error="\x1b]0;title\x07\n```\n# heading"),
        letter(f"in/{SECRET}.jpg", error=f"{'a' * 72} {SECRET}"),
        letter(error=f"Basic {login}"),
        letter(error=f"{'b' * 1015} {SECRET}"),
        letter(error="c" + "é" * 600),
    )

    run = cluster.dectl(f"dead-letters {options}")

    assert run.code == 0
    assert "(sensitive)" in run.stdout
    for hidden in ("\x1b", "\x07", "\n# heading", "s3cr", login[10:24], "\ufffd", "ufffd"):
        assert hidden not in run.output


def test_a_credential_among_a_pipelines_variables_is_masked(cluster, kafka, letter):
    variables = [{"name": "API_TOKEN", "value": SECRET}]
    cluster.ui.edit(
        "pipeline/thumbnails", {"manifest.config": {"environment_variables": variables}}
    )
    kafka.write(letter(error=f"refused {SECRET}"))

    assert rows(listed(cluster), "error") == [("refused (sensitive)",)]


def test_a_long_read_shows_progress(cluster, kafka, letter):
    kafka.write(*[letter()] * 2100)
    assert "Read " not in cluster.dectl("dead-letters").stderr

    ticks = iter(range(0, 10**6, 3))
    cluster.clock.now = lambda: next(ticks)

    assert "Read 2,000 of 2,100 records" in cluster.dectl("dead-letters").stderr


def test_the_embedded_simulators_letters_are_listed_without_a_broker(world):
    world.backends, first = {}, "def handler(ctx, event):\n"
    world.edit("functions/thumbnailer/main.py", first, f"{first}    raise OSError('down')\n")
    aim = "-e local --var bucket=scans"
    world.apply(aim)
    assert world.dectl(f"dead-letters --check {aim}").code == 0
    world.dectl(f"sim put scans/in/cat.jpg --text x {aim}")
    world.dectl(f"sim advance 1m {aim}")

    document = listed(world, f"--check {aim}", code=2)

    assert rows(document, "deployment", "error", "examples") == [
        ("thumbnailer", "down", ["scans/in/cat.jpg"])
    ]
    assert document["next"][1] == f"dectl redrive thumbnails {aim}"

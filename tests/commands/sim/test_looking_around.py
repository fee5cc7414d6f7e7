"""`dectl sim` event commands, `logs` and `traces`, on the example's real handlers."""

import base64
import json

import pytest
from support.world import World

STATE = "--state ../cluster.db"


def fail_on_gone(world):
    first = "def handler(ctx, event):\n"
    check = "    if 'gone' in event.object_key: raise FileNotFoundError(event.object_key)\n"
    world.edit("functions/thumbnailer/main.py", first, first + check)


@pytest.fixture(scope="module")
def played():
    """One photo that is indexed, and one that is missing and runs out of retries."""
    with World(http=True) as world:
        fail_on_gone(world)
        world.apply()
        runs = [
            world.dectl(f"sim {command} {STATE} -o json")
            for command in (
                "put photos/in/cat.jpg --file tests/cat.jpg",
                "put photos/in/gone.jpg",
                "advance 1m",
            )
        ]
        assert [run.json["pending"] for run in runs] == [0, 1, 0], runs
        world.first_story = runs[0].json["story"]
        yield world


def test_the_thumbnail_is_really_written(played):
    assert "thumbnailer wrote photos/thumbnails/cat.jpg" in str(played.first_story)


def test_dead_letters_are_decoded(played):
    [letter] = played.dectl(f"sim dead-letters {STATE} -o json").json["dead_letters"]
    assert "gone.jpg" in letter["error"]
    assert letter["headers"]["ce_knativeerrorcode"] == "500"
    assert "1 dead letter." in played.dectl(f"sim dead-letters {STATE}").stdout


@pytest.mark.parametrize("function", ["thumbnailer", "indexer"])
def test_a_dead_letter_is_sent_again_once_the_code_is_mended(function):
    first, file = "def handler(ctx, event):\n", f"functions/{function}/main.py"
    broken = first + "    raise OSError('down')\n"
    with World(http=True) as world:
        world.edit(file, first, broken)
        world.apply()
        world.dectl(f"sim put photos/in/cat.jpg --file tests/cat.jpg {STATE}")
        world.dectl(f"sim advance 1m {STATE}")
        [letter] = world.dectl(f"sim dead-letters {STATE} -o json").json["dead_letters"]
        world.write("../letter.json", json.dumps(letter))
        world.edit(file, broken, first)

        run = world.dectl(f"sim send ../letter.json {STATE}")

    assert run.code == 0, run.output
    assert "indexer wrote photos/index/cat.json" in run.stdout
    assert ("thumbnailer wrote" in run.stdout) == (function == "thumbnailer")


def test_metrics_hold_the_functions_own(played):
    metrics = played.dectl(f"sim metrics {STATE} -o json").json["metrics"]
    assert [each["value"] for each in metrics if each["name"] == "thumbnails.made"] == [1]


@pytest.mark.parametrize("switches", [(), ("list-filters-ignored",)])
def test_logs_are_filtered(played, switches):
    played.configure(*switches)

    def messages(options):
        run = played.dectl(f"logs thumbnails -o json {options}")
        assert not any(request.is_write for request in run.requests)
        return [record["message"] for record in run.json["logs"]]

    (own,) = messages("--function indexer --scope user")
    assert own == "indexed thumbnails/cat.jpg"
    errors = messages("--severity error")
    assert len(errors) == 4
    assert all("gone.jpg" in message for message in errors)
    assert messages("--limit 2") == messages("")[-2:]
    typos = played.dectl("logs thumbnails --function indexr --scope usr")
    assert (typos.code, 'Did you mean "indexer"?' in typos.stderr) == (1, True)
    assert "[unknown-scope]" in typos.stderr


@pytest.mark.parametrize("switches", [(), ("trace-tree-nested", "unknown-trace-empty")])
def test_a_trace_tree_reads_the_same_in_any_shape(played, switches):
    played.configure(*switches)
    run = played.dectl("traces thumbnails -o json")
    assert run.requests[-1].query["pipeline_name"] == "thumbnails"
    indexed = next(trace for trace in run.json["traces"] if "Element" in trace["name"])
    spans = played.dectl(f"traces thumbnails {indexed['id']} -o json").json["spans"]
    assert spans[0].pop("attributes")["attempt"] == 1
    assert set(spans[0]) == {"id", "parent", "name", "function", "status", "start", "end", "error"}
    assert [span["name"] for span in spans if span["parent"] is None] == ["thumbnailer"]
    assert {"resize", "indexer"} <= {span["name"] for span in spans}
    assert "there is no trace 0abc" in played.dectl("traces thumbnails 0abc").stderr


def test_a_chain_is_one_trace_with_a_waterfall(played):
    traces = played.dectl("traces thumbnails -o json").json["traces"]
    indexed, failed = (trace for trace in traces if "Element" in trace["name"])
    assert (indexed["status"], failed["status"]) == ("OK", "ERROR")
    spans = played.dectl(f"traces thumbnails {indexed['id']} -o json").json["spans"]
    assert {span["function"] for span in spans} >= {"thumbnailer", "indexer"}
    assert "  resize " in played.dectl(f"traces thumbnails {indexed['id']}").stdout


@pytest.mark.parametrize(
    "command",
    [
        "logs nope",
        "logs thumbnails --since soon",
        "traces thumbnails 0abc",
        f"sim tick nope {STATE}",
        "sim metrics",
    ],
)
def test_mistakes_are_errors(played, command):
    run = played.dectl(command)
    assert (run.code, "error: " in run.stderr) == (1, True)


def test_a_failed_apply_shows_the_last_error_logs(world):
    world.holds(images={"media/indexer:1.0.0": "crashes"})
    run = world.apply("-o json", code=3)
    [record] = run.json["results"][-1]["error_logs"]
    assert record["severity"] == "ERROR"
    assert record["message"].splitlines()[0] in world.apply(code=3).stdout


def test_reset_empties_a_simulator_and_nothing_else(world):
    world.backends.clear()
    world.apply()
    assert world.dectl("sim reset --state dectl.yaml").code == 1
    assert [world.dectl("sim reset").code for _ in range(2)] == [0, 0]
    assert set(world.plan().actions.values()) == {"create"}


def test_a_prefixed_environment_takes_the_names_in_the_files(world):
    with world.document("dectl.yaml") as settings:
        settings["environments"]["local"]["name_prefix"] = "s-"
    world.edit("pipelines/thumbnails.yaml", "- name: indexer", "- name: index")
    world.write(
        "pipelines/thumbnails.yaml",
        world.read("pipelines/thumbnails.yaml").replace("[indexer]", "[index]"),
    )
    world.apply()
    assert (
        "trigger s-nightly-reindex fired" in world.dectl(f"sim tick nightly-reindex {STATE}").stdout
    )
    logs = world.dectl("logs thumbnails --function indexer -o json").json["logs"]
    assert {record["function"] for record in logs} == {"index"}


def test_time_between_commands_does_not_stretch_the_waits_in_a_trace(world):
    fail_on_gone(world)
    world.apply()
    world.dectl(f"sim put photos/in/gone.jpg {STATE}")
    world.clock.sleep(30)
    world.dectl(f"sim advance 6s {STATE}")
    logs = world.dectl("logs thumbnails --severity error -o json").json["logs"]
    assert [round(record["time"] - logs[0]["time"]) for record in logs] == [0, 2, 6]


def test_a_dead_letter_hides_the_secret_in_its_payload_and_error(world):
    with world.document("dectl.yaml") as config:
        config["secrets"] = {"api": {"entries": {"TOKEN": {"env": "TOKEN"}}}}
    with world.document("pipelines/thumbnails.yaml") as pipeline:
        pipeline["manifest"]["config"] = {"secrets": ["api"]}
        pipeline["manifest"]["links"][1].pop("conditional_trigger_labels")
    start = "def init(ctx): pass\ndef handler(ctx, event): "
    world.write("functions/thumbnailer/main.py", start + "return dict(ctx.secrets['api'])")
    world.write("functions/indexer/main.py", start + "raise ValueError(event.get_data())")
    world.apply(env={"TOKEN": "marker-value"})
    commands = ("put photos/in/cat.jpg", "advance 1m", "dead-letters")
    runs = [world.dectl(f"sim {command} {STATE} -o json") for command in commands]
    [letter] = runs[-1].json["dead_letters"]
    assert letter["value"] == '{"TOKEN": "***"}'
    assert "{'TOKEN': '***'}" in letter["error"]
    assert b"marker" not in base64.b64decode(letter["headers"]["ce_knativeerrordata"])
    assert not any("marker" in run.output for run in runs)

"""What a preview inherits from production, how it declines that, and how it is found."""

import pytest
from support.fleet import declare_fleet, release
from support.ways_out import paste_command
from support.world import World

PREVIEW = "-e preview --var pr=42"
PROTECT = {"protect": ["pipeline/scans-01"]}


@pytest.fixture
def world():
    with World(example=None) as world:
        prod = {"url": "sim:.dectl/local.db", "vars": {"bucket": "scans"}}
        preview = {"extends": "prod", "name_prefix": "pr-{{ pr }}-", "vars": {"bucket": "trials"}}
        environments = {"prod": prod, "preview": preview}
        declare_fleet(world, 1, environments=environments, default_environment="prod")
        with world.document("triggers/new-scan.yaml") as trigger:
            trigger["source_bucket"] = "{{ bucket }}"
        world.commit()
        yield world


def say(world, environment, settings):
    with world.document("dectl.yaml") as config:
        section = config["environments"][environment] if environment else config
        section |= settings


def way_out_of_destroy(world):
    run = world.dectl(f"destroy {PREVIEW} --yes")
    assert run.code == 3, run.output
    return run.output


@pytest.mark.parametrize("place", [None, "prod"])
def test_the_way_out_of_productions_protect_works_when_pasted(world, place):
    say(world, place, PROTECT)
    world.commit()
    world.git("checkout", "-b", "topic")
    release(world, "2.0")
    world.commit()
    world.apply(PREVIEW)
    world.git("checkout", "main")
    first = way_out_of_destroy(world)
    assert "put `protect: null` under preview" in first
    say(world, None, {"protect": None})
    say(world, "prod", PROTECT)
    say(world, "preview", {"protect": None})
    second = way_out_of_destroy(world)
    assert "`protect: null`" not in second
    for text in (first, second):
        paste_command(world, text, "apply")
    assert world.dectl(f"destroy {PREVIEW} --yes").code == 0
    world.settle()
    assert [world.ui.rows(kind) for kind in ("pipelines", "functions", "triggers")] == [[], [], []]


def test_an_inherited_require_is_answered_with_require_null(world):
    say(world, "prod", {"require": {"branch": "main", "clean": True}})
    world.git("checkout", "-b", "topic")
    world.commit()
    refused = world.apply(PREVIEW, code=1).stderr
    assert refused.count("put `require: null` under it") == 2
    assert "Merge into" not in refused
    assert "Merge into main" in world.apply("-e prod", code=1).stderr
    say(world, "preview", {"require": None})
    world.apply(PREVIEW)


@pytest.mark.parametrize("place", [None, "prod"])
def test_a_preview_can_decline_productions_rollout(world, place):
    say(world, place, {"rollout": {"waves": [1], "verify": {"for": "1m", "min_events": 5}}})
    say(world, "preview", {"rollout": {"waves": [], "verify": {"for": 0}}})
    world.apply(PREVIEW)
    release(world, "2.0")
    started = world.clock.now()
    world.apply(PREVIEW)
    assert world.clock.now() - started < 60


def test_status_names_the_previews_that_exist_and_destroy_one_that_does_not(world):
    assert world.dectl("status --all-envs -o json").json["previews"] == {"preview": []}
    for number in (42, 7):
        world.apply(f"-e preview --var pr={number}")
    status = world.dectl("status --all-envs -o json").json
    assert status["previews"] == {"preview": ["pr-42-", "pr-7-"]}
    assert status["summary"].endswith("under these prefixes: pr-42-, pr-7-.")
    run = world.dectl("destroy -e preview --var pr=77 --yes")
    assert (run.code, "/preview/pr-77- owns no objects" in run.stdout) == (0, True)

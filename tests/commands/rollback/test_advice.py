"""What dectl says is held after a failure or a rollback, and whether its advice works."""

import re

import pytest
from support.advice import paste
from support.fleet import declare_fleet, declare_pipeline, release, running
from support.world import World

ONE = "pipeline/scans-01"
IMAGES = {"acme/ocr:crash": "crashes", "acme/ocr:crash2": "crashes", "acme/ocr:bad": "fails"}


@pytest.fixture
def world():
    with World(example=None) as world:
        world.write(".gitignore", ".dectl/\n")
        yield world


def start(world, count=3, **settings):
    declare_fleet(world, count, **settings)
    world.holds(traffic={"*": 1}, images=IMAGES)
    first = world.commit()
    world.establish()
    world.clock.sleep(200)
    return first


def ship(world, options="", code=0):
    world.commit()
    return world.apply(f"-o json {options}", code=code).json


def tags(world):
    return list(running(world).values())


def roll_back(world, arguments=ONE, code=0):
    run = world.dectl(f"rollback --yes {arguments}")
    assert run.code == code, run.output
    return run


def assert_taken_back(world, edit, tag="1.0"):
    paste(world, edit)
    assert ship(world)["holds"] == []
    assert set(tags(world)) == {tag}
    world.assert_converged()


@pytest.mark.parametrize(
    ("count", "tag", "options"),
    [(1, "crash", ""), (3, "bad", ""), (3, "crash", "--rollback-on-failure")],
)
def test_a_failure_and_its_rerun_say_what_is_held_and_how_to_take_it_back(
    world, count, tag, options
):
    start(world, count)
    release(world, tag)
    brought = world.commit()
    failed = world.apply(f"-o json {options}", code=3).json
    [hold] = failed["holds"]
    assert (hold["image"], hold["address"]) == (f"acme/ocr:{tag}", ONE)
    assert hold["commit"] == brought[:12]
    for output in ("text", "markdown"):
        again = world.apply(f"-o {output} {options}", code=3).stdout
        assert f"Image acme/ocr:{tag} (from commit {brought[:12]}) is held since" in again
        assert failed["take_back"] in again
    assert_taken_back(world, failed["take_back"])


def test_the_edit_passes_over_an_earlier_bad_image_and_one_never_applied(world):
    start(world)
    release(world, "1.5")
    world.commit()
    for tag in ("crash", "crash2"):
        release(world, tag)
        failed = ship(world, code=3)
    assert_taken_back(world, failed["take_back"])


def test_an_uncommitted_release_and_a_canary_are_taken_back_too(world):
    start(world)
    declare_pipeline(world, "scans-02", image_tag="crash")
    edit = world.apply("-o json", code=3).json["take_back"]
    assert edit.endswith("-- pipelines/scans-02.yaml")
    paste(world, edit)
    world.apply()
    assert set(tags(world)) == {"1.0"}


def test_a_variable_that_feeds_the_tag_is_set_back(world):
    start(world, tag="{{ images.ocr }}", vars={"images": {"ocr": "1.0"}, "other": "crash"})
    world.dectl("set images.ocr=crash")
    edit = ship(world, code=3)["take_back"]
    assert edit == "dectl set -e local images.ocr=1.0"
    assert_taken_back(world, edit)


@pytest.mark.parametrize("key", ["next_step", "take_back"])
def test_a_tag_from_the_command_line_goes_back_to_the_one_that_ran(world, key):
    start(world, tag="{{ tag }}", vars={"tag": "1.0"})
    world.apply("--var tag=build-2")
    paste(world, world.apply("-o json --var tag=crash", code=3).json[key])
    assert set(tags(world)) == {"build-2"}


def test_the_edit_works_from_outside_the_repository(world):
    start(world)
    release(world, "crash")
    world.commit()
    project, world.root = world.root, world.scratch
    paste(world, world.apply(f"-o json -C {project}", code=3).json["take_back"])
    world.root = project
    assert "crash" not in world.read("functions/ocr.yaml")


def test_a_saved_plan_that_frees_an_image_says_to_apply_again(world):
    start(world)
    release(world, "crash")
    ship(world, code=3)
    world.holds(images={})
    world.plan("--out ../again.plan")
    run = world.dectl("apply ../again.plan")
    assert (run.code, "is held" in run.stdout.partition("incomplete")[2]) == (3, False)
    assert run.stdout.endswith(
        "To release it to the others, apply again:\n  dectl apply -e local\n"
    )
    assert "Wave 1 of 2: pipeline/scans-01 (verified only, not" in world.dectl("plan").stdout
    world.apply()
    assert set(tags(world)) == {"crash"}


def test_a_rollback_of_a_failed_release_offers_no_pin(world):
    start(world)
    release(world, "crash")
    ship(world, code=3)
    done = roll_back(world, f"{ONE} -o json").json
    assert (done["pins"], [hold["image"] for hold in done["holds"]]) == ([], ["acme/ocr:crash"])
    assert_taken_back(world, done["take_back"])


@pytest.mark.parametrize("doubt", [None, "others fail", "one waits", "broken files"])
def test_a_rollback_spares_only_an_image_that_others_run_well_and_none_waits_for(world, doubt):
    start(world)
    release(world, "2.0")
    ship(world, "--exclude pipeline/scans-03" * (doubt == "one waits"))
    if doubt == "others fail":
        world.holds(images={"acme/ocr:2.0": "fails"})
        world.clock.sleep(60)
    if doubt == "broken files":
        world.write("pipelines/scans-03.yaml", "name: [")
    done = roll_back(world, f"{ONE} -o json").json
    assert [hold["image"] for hold in done["holds"]] == (["acme/ocr:2.0"] if doubt else [])
    assert len(done["pins"]) == (0 if doubt else 1)
    assert done["take_back"].endswith("-- functions/ocr.yaml")


@pytest.mark.parametrize("options", ["", "--var tag=build-3"])
def test_a_rollback_returns_to_what_really_ran_or_refuses(world, options):
    start(world, tag="{{ tag }}", vars={"tag": "1.0"})
    for tag in ("build-2", "build-3"):
        world.apply(f"--var tag={tag}")
    run = roll_back(world, f"{ONE} {options}", code=1)
    assert ("ran acme/ocr:build-2 before" in run.stderr, run.writes) == (True, [])
    paste(world, re.search("`(.+?)`", run.stderr)[1])
    assert tags(world)[0] == "build-2"


def test_a_rollback_refuses_to_lose_an_uncommitted_setting(world):
    start(world, 1)
    declare_pipeline(world, "scans-01", resources={"timeout": 7})
    world.apply()
    release(world, "2.0")
    ship(world)
    assert "ocr.resources" in roll_back(world, code=1).stderr


def test_a_rollback_that_changes_no_image_names_it_and_the_way_to_leave_it(world):
    start(world, 1)
    release(world, "2.0")
    ship(world)
    with world.document("dectl.yaml") as project:
        project["defaults"] = {"deployment": {"resources": {"timeout": 7}}}
    ship(world)
    *_, edit, said, command = roll_back(world).stdout.splitlines()
    assert said == f"No image changed: acme/ocr:2.0 stays on {ONE}. To leave it, run:"
    paste(world, edit)
    assert "defaults" not in world.read("dectl.yaml")
    paste(world, command)
    assert tags(world) == ["1.0"]


def test_a_rollback_that_moves_nothing_says_nothing_is_held(world):
    start(world, 1)
    release(world, "2.0")
    ship(world)
    world.ui.edit(ONE, {"description": "by hand"})
    world.ui.edit("function/ocr", {"description": "by hand"})
    assert "held" not in roll_back(world, code=3).stdout


def test_status_and_drift_list_a_hold_until_git_no_longer_asks_for_it(world):
    start(world)
    release(world, "bad")
    [hold] = ship(world, code=3)["holds"]
    assert (hold["cause"], hold["why"]) == ("events", f"its events failed on {ONE}")
    for command in ("status", "status pipeline/scans-03", "status --check", "drift"):
        assert world.dectl(f"{command} -o json").json["holds"] == [hold]
    assert world.dectl("status --all-envs -o json").json["environments"][0]["holds"] == [hold]
    for command in ("status", "status --all-envs", "drift", "drift -o markdown"):
        assert f"acme/ocr:bad (from commit {hold['commit']}) is held" in world.dectl(command).stdout

    world.ui.edit("pipeline/scans-02", {"description": "by hand"})
    drift = world.dectl("drift -o json")
    failed, edited = drift.json["findings"]
    assert (drift.code, failed["address"], failed["kind"]) == (2, ONE, "unhealthy")
    assert (edited["discard"], "acme/ocr:bad" in edited["advice"]) == (None, True)
    paste(world, failed["repair"])
    assert [each["kind"] for each in world.dectl("drift -o json").json["findings"]] == ["edited"]
    release(world, "1.0")
    assert "acme/ocr:bad" not in [h["image"] for h in world.dectl("status -o json").json["holds"]]

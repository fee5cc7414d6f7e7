"""A rollback of one pipeline among several that share a function."""

import pytest
from support.advice import paste
from support.fleet import declare_fleet, declare_pipeline, release, running
from support.tenant import blocks
from support.world import World

ONE = "pipeline/scans-01"


@pytest.fixture
def fleet():
    with World(example=None) as world:
        declare_fleet(world, 2)
        ship(world)
        yield world


def ship(world, code=0):
    world.commit()
    return world.apply(code=code)


def roll_back(world, arguments=ONE):
    run = world.dectl(f"rollback --yes -o json {arguments}")
    assert run.code == 0, run.output
    return run


def follow_advice(world, run):
    paste(world, run.json["next_step"])


def tags(world):
    return list(running(world).values())


def held(world):
    return [o["address"] for o in world.dectl("status -o json").json["objects"] if o["held"]]


def test_the_others_go_on_taking_releases_and_the_advice_moves_none_of_them(fleet):
    release(fleet, "2.0")
    declare_pipeline(fleet, "scans-01", resources={"timeout": 1})
    ship(fleet)
    run = roll_back(fleet)
    assert run.wrote == ["PUT pipelines/scans-01", "POST pipeline/scans-01/deploy"]
    [pin] = run.json["pins"]
    assert (pin["line"], pin["file"]) == ('image_tag: "1.0"', "pipelines/scans-01.yaml")
    assert run.json["holds"] == []
    assert (tags(fleet), held(fleet)) == (["1.0", "2.0"], [ONE])
    assert fleet.dectl("drift").code == 0

    declare_pipeline(fleet, "scans-01", resources={"timeout": 1, "max_memory": "1Gi"})
    ship(fleet, code=3)
    assert (tags(fleet), blocks(fleet)) == (["1.0", "2.0"], {ONE: "hold"})

    paste(fleet, pin["command"])
    with fleet.document("pipelines/scans-01.yaml") as pipeline:
        [deployment] = pipeline["manifest"]["function_deployments"]
    assert (deployment["image_tag"], deployment["resources"]) == ("1.0", {"max_memory": "1Gi"})
    assert not any("scans-02" in each or "functions" in each for each in ship(fleet).wrote)
    release(fleet, "3.0")
    ship(fleet)
    assert (tags(fleet), held(fleet)) == (["1.0", "3.0"], [])
    fleet.assert_converged()


@pytest.mark.parametrize("before", [{}, {"image_tag": "rc1"}])
def test_a_canary_is_rolled_back_by_restoring_its_file(fleet, before):
    declare_pipeline(fleet, "scans-01", **before)
    ship(fleet)
    declare_pipeline(fleet, "scans-01", image_tag="rc2")
    ship(fleet)
    follow_advice(fleet, roll_back(fleet))
    ship(fleet)
    assert (tags(fleet), held(fleet)) == ([before.get("image_tag", "1.0"), "1.0"], [])


def test_once_every_user_is_rolled_back_the_advice_restores_the_function(fleet):
    release(fleet, "2.0")
    ship(fleet)
    follow_advice(fleet, roll_back(fleet, "pipeline/*"))
    assert fleet.git("diff", "--name-only").split() == ["functions/ocr.yaml"]
    ship(fleet)
    assert (tags(fleet), held(fleet)) == (["1.0", "1.0"], [])


def test_an_image_that_no_revision_holds_gets_one_unless_the_function_was_edited(fleet):
    release(fleet, "1.5")
    never_applied = fleet.commit()
    release(fleet, "2.0")
    ship(fleet)
    fleet.ui.edit("function/ocr", {"description": "by hand"})
    run = fleet.dectl(f"rollback --yes {ONE} --to {never_applied}")
    assert (run.code, run.wrote) == (3, [])
    fleet.apply("--overwrite-drift")
    roll_back(fleet, f"{ONE} --to {never_applied}")
    assert (tags(fleet), blocks(fleet)) == (["1.5", "2.0"], {ONE: "hold"})
    assert fleet.ui.revisions("function/ocr")[-1]["image_tag"] == "2.0"


def test_a_trigger_that_differs_is_moved_and_its_other_users_are_named(fleet):
    fleet.edit("triggers/new-scan.yaml", "source_bucket: scans", "source_bucket: faxes")
    ship(fleet)
    users = {each["address"]: each["also_used_by"] for each in roll_back(fleet).json["changes"]}
    assert users == {"trigger/new-scan": ["pipeline/scans-02 (fleet/local)"], ONE: []}

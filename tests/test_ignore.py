"""`ignore` rules in the diff, in the write and in drift."""

import pytest

PIPELINE, FILE = "pipeline/thumbnails", "pipelines/thumbnails.yaml"
RESOURCES = "manifest.function_deployments.thumbnailer.resources"
CONCURRENCY, TIMEOUT = f"{RESOURCES}.max_concurrency", f"{RESOURCES}.timeout"


def ignore(world, field="manifest.function_deployments.*.resources.max_concurrency"):
    with world.document("dectl.yaml") as config:
        config["ignore"] = [{"object": "pipeline/*", "field": field}]


def findings(world):
    return world.dectl("drift -o json").json["findings"]


def deployed(world):
    entries = world.ui.deployed(PIPELINE)["function_deployments"]
    return next(entry for entry in entries if entry["name"] == "thumbnailer")["resources"]


@pytest.fixture
def tuned(world):
    ignore(world)
    world.apply()
    assert deployed(world)["max_concurrency"] == 5
    world.ui.edit(PIPELINE, {CONCURRENCY: 9})
    return world


def test_an_ignored_edit_is_neither_a_change_nor_drift(tuned):
    tuned.assert_converged()
    assert findings(tuned) == []


def test_a_write_keeps_the_live_value(tuned):
    tuned.edit(FILE, "timeout: 60", "timeout: 90")
    [change] = tuned.plan().json["changes"]
    assert [field["path"] for field in change["fields"]] == [TIMEOUT]
    tuned.apply()
    assert (deployed(tuned)["max_concurrency"], deployed(tuned)["timeout"]) == (9, 90)


def test_drift_names_only_the_other_edits(tuned):
    tuned.ui.edit(PIPELINE, {TIMEOUT: 90})
    [finding] = findings(tuned)
    assert [field["path"] for field in finding["fields"]] == [TIMEOUT]


def test_new_rules_cannot_tell_an_edit_from_a_commit(world):
    world.apply()
    ignore(world)
    assert findings(world) == []
    world.ui.edit(PIPELINE, {TIMEOUT: 90})
    assert [(each["kind"], each["fields"]) for each in findings(world)] == [("cannot-tell", [])]

"""`ignore` rules in the diff, in the write and in drift."""

import pytest
from support.tenant import assert_blocked, blocks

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
    world.establish()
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
    world.establish()
    ignore(world)
    assert findings(world) == []
    world.ui.edit(PIPELINE, {TIMEOUT: 90})
    assert [(each["kind"], each["fields"]) for each in findings(world)] == [("cannot-tell", [])]


RETRIES = "manifest.links.0.config.retries"


def first_rule(world, _):
    ignore(world)


def other_rules(world, _):
    with world.document("dectl.yaml") as config:
        config["ignore"] = [{"object": "*", "field": "tags"}]
    world.commit()
    world.establish()
    with world.document("dectl.yaml") as config:
        config["ignore"] = [{"object": "*", "field": "description"}]


def newer_form(_, monkeypatch):
    monkeypatch.setattr("dectl.model.canonical.FORM_VERSION", 2)


@pytest.fixture(params=[first_rule, other_rules, newer_form])
def reformed(request, world, monkeypatch):
    """The stamps' digests are of another form than the next apply makes."""
    world.commit()
    world.establish()
    request.param(world, monkeypatch)
    return world


def test_under_a_new_form_a_release_goes_through_in_one_apply(reformed):
    reformed.edit("functions/indexer.yaml", "1.0.0", "2.0.0")
    reformed.edit(FILE, "timeout: 60", "timeout: 90")
    reformed.commit()
    assert findings(reformed) == []
    reformed.apply()
    assert deployed(reformed)["timeout"] == 90
    reformed.assert_converged()


@pytest.mark.parametrize("deleted", [False, True])
def test_under_a_new_form_an_edit_is_still_kept(reformed, deleted):
    reformed.remove(FILE) if deleted else reformed.edit(FILE, "timeout: 60", "timeout: 90")
    reformed.commit()
    assert blocks(reformed, "--prune") == {}
    reformed.ui.edit(PIPELINE, {RETRIES: 9})
    assert_blocked(reformed, PIPELINE, "drift", "--prune")
    reformed.apply("--prune --overwrite-drift")


def test_under_a_new_form_a_moved_pin_is_an_edit(reformed):
    reformed.edit("functions/indexer.yaml", "1.0.0", "2.0.0")
    reformed.commit()
    reformed.apply("--target function/indexer")
    reformed.edit("functions/indexer.yaml", "2.0.0", "3.0.0")
    reformed.ui.edit(PIPELINE, {"manifest.function_deployments.indexer.revision": 2})
    assert blocks(reformed) == {PIPELINE: "drift"}


def test_a_new_rule_may_cover_an_edit_that_is_already_there(world):
    world.commit()
    world.establish()
    world.ui.edit(PIPELINE, {CONCURRENCY: 9})
    ignore(world)
    world.edit(FILE, "timeout: 60", "timeout: 90")
    world.apply()
    assert (deployed(world)["max_concurrency"], deployed(world)["timeout"]) == (9, 90)


def test_without_a_commit_a_first_rule_is_proven_harmless_and_its_removal_is_not(world):
    world.establish()
    ignore(world)
    world.edit(FILE, "timeout: 60", "timeout: 90")
    world.establish()
    ignore(world, "description")
    world.edit(FILE, "timeout: 90", "timeout: 30")
    assert "other `ignore` rules" in assert_blocked(world, PIPELINE, "drift").output

"""An update resets what it omits, and a cluster may not show all that it holds."""

import pytest
from support.tenant import assert_blocked

TRIGGER, FILE = "trigger/new-photo", "triggers/new-photo.yaml"
HIDDEN = "source-types-never-listed"
ELSEWHERE = {"topic_name": "photos", "broker": {"type": "External", "name": "kafka"}}
SOURCE = {"config": {"source_bucket_name": "scans", "events": ["ObjectCreated:*"]}}


def declare(world, file, **values):
    with world.document(file) as document:
        document |= values
        for name in [name for name in values if values[name] is None]:
            del document[name]


def source_types(world, address=TRIGGER):
    world.configure()
    return world.ui.read(address)["source_types"]


def test_an_update_keeps_the_topic_that_the_file_leaves_open(world):
    world.establish()
    world.ui.edit(TRIGGER, ELSEWHERE)
    topic = world.ui.read(TRIGGER)["topic"]
    declare(world, FILE, description="Reworded")
    world.apply()
    after = world.ui.read(TRIGGER)
    assert (after["topic"], after["broker"]["type"]) == (topic, "External")
    world.assert_converged()


def test_a_topic_that_git_drops_is_reset(world):
    declare(world, FILE, topic="photos", broker_name="kafka", broker_type="External")
    world.establish()
    declare(world, FILE, topic=None, broker_name=None, broker_type=None)
    world.apply()
    assert world.ui.read(TRIGGER)["topic"] == world.ui.read("trigger/nightly-reindex")["topic"]
    world.assert_converged()


def test_an_update_does_not_shift_an_interval(world):
    address, file = "trigger/nightly-reindex", "triggers/nightly-reindex.yaml"
    declare(world, file, cron_schedule="2h")
    world.establish()
    anchored = world.ui.read(address)["config"]
    world.settle()
    declare(world, file, description="Reworded")
    world.apply()
    assert world.ui.read(address)["config"] == anchored
    declare(world, file, cron_schedule="3h")
    world.apply()
    assert world.ui.read(address)["config"]["cron_schedule"].startswith("3h@")


@pytest.mark.parametrize(("change", "revision"), [("description", 2), ("image_tag", 3)])
def test_an_update_keeps_architecture_and_runtime(world, change, revision):
    world.establish()
    chosen = {"architecture": "arm", "runtime": "python-3.11"}
    world.ui.edit("function/indexer", chosen)
    declare(world, "functions/indexer.yaml", **{change: "next"})
    world.apply()
    latest = world.ui.revisions("function/indexer")[-1]
    assert latest.items() >= (chosen | {"revision_number": revision}).items()
    world.assert_converged()


@pytest.mark.parametrize("switches", [(), (HIDDEN,)])
def test_source_types_follow_git(world, switches):
    for declared in (["NFS4"], ["NFS4", "S3"], None):
        world.configure(*switches)
        declare(world, FILE, source_types=declared)
        world.apply()
        world.assert_converged()
        assert world.dectl("drift").code == 0
        assert source_types(world) == (declared or ["S3"])


@pytest.mark.parametrize("switches", [(), (HIDDEN,)])
def test_forget_changes_only_the_stamps(world, switches):
    declare(world, FILE, source_types=["NFS4"])
    world.establish()
    world.ui.edit(TRIGGER, ELSEWHERE)
    world.remove(FILE)
    world.configure(*switches)
    assert world.dectl(f"forget {TRIGGER} --yes").code == 0
    assert source_types(world) == ["NFS4"]
    assert world.ui.read(TRIGGER)["topic_name"] == "photos"


def test_forget_does_not_guess_source_types(world):
    world.establish()
    world.ui.edit(TRIGGER, {"source_types": ["NFS4"], "description": "Edited"})
    world.configure(HIDDEN)
    run = world.dectl(f"forget {TRIGGER} --yes")
    assert (run.code, run.writes) == (1, [])
    declare(world, FILE, source_types=["NFS4"])
    assert world.dectl(f"forget {TRIGGER} --yes").code == 0
    assert source_types(world) == ["NFS4"]


def test_an_nfs_trigger_imports_and_adopts_as_one(world):
    world.ui.create("trigger/scans", SOURCE | {"source_types": ["NFS4"]})
    assert world.dectl("import trigger/scans").code == 0
    world.apply("--adopt")
    assert source_types(world, "trigger/scans") == ["NFS4"]


def test_unknown_source_types_are_not_adopted_as_s3(world):
    world.ui.create("trigger/scans", SOURCE | {"source_types": ["NFS4"]})
    world.configure(HIDDEN)
    assert "does not say which `source_types`" in world.dectl("import trigger/scans").output
    assert_blocked(world, "trigger/scans", "drift", "--adopt")
    declare(world, "triggers/scans.yaml", source_types=["NFS4"])
    world.apply("--adopt")
    assert source_types(world, "trigger/scans") == ["NFS4"]


def test_a_lost_file_gets_its_source_types_from_the_stamp(world):
    declare(world, FILE, source_types=["NFS4"])
    world.establish()
    world.remove(FILE)
    world.configure(HIDDEN)
    assert world.dectl(f"import {TRIGGER}").code == 0
    assert "NFS4" in world.read(FILE)
    world.assert_converged()

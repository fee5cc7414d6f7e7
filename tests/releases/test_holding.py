"""Rules 3 and 4: what failed is held, and a hold forbids only the same attempt."""

import pytest
from support.faults import KILLED, Killed, once
from support.fleet import declare_pipeline, release
from support.releases import (
    delete_record,
    ever_deployed,
    latest_tag,
    merge,
    ship,
    start,
    stop_traffic,
    tags,
)
from support.tenant import blocks

from dectl.apply.lease import LEASE_SECONDS

P1, P2, P3, P4 = (f"scans-0{number}" for number in range(1, 5))
ONE = f"pipeline/{P1}"
MORE_MEMORY = {"resources": {"max_memory": "2Gi"}}


def run(world, command):
    done = world.dectl(command)
    assert done.code == 0, done.output
    world.settle()
    return done


def rolled_back(world):
    run(world, f"rollback {ONE} --yes")


def rolled_back_and_imported(world):
    rolled_back(world)
    run(world, f"import {ONE}")


def rolled_back_and_record_lost(world):
    rolled_back(world)
    delete_record(world)


def removed(world):
    world.remove(f"pipelines/{P1}.yaml")
    run(world, f"destroy --target {ONE} --yes")


def deleted_by_hand(world):
    world.ui.delete(ONE)
    world.settle()


def adopted_again(world):
    run(world, f"forget {ONE} --yes")


def pinned_behind(world):
    declare_pipeline(world, P1, image_tag="1.0")


@pytest.mark.parametrize("tag", ["bad", "fails"])
@pytest.mark.parametrize(
    "then",
    [
        rolled_back,
        rolled_back_and_imported,
        rolled_back_and_record_lost,
        removed,
        deleted_by_hand,
        adopted_again,
        pinned_behind,
    ],
)
def test_a_held_image_reaches_no_other_pipeline_whatever_becomes_of_the_first(world, tag, then):
    start(world)
    ship(world, tag, code=3)
    then(world)
    declare_pipeline(world, "newcomer")
    stop_traffic(world)
    for _ in range(2):
        world.apply("--adopt", code=3)
        assert ever_deployed(world)[tag] == [P1]


def test_only_release_hold_tries_the_image_on_another_once_the_first_is_gone(world):
    start(world)
    ship(world, "bad", code=3)
    removed(world)
    assert "Only --release-hold tries this one on another pipeline" in world.apply(code=3).output
    assert set(blocks(world).values()) == {"hold"}
    world.apply("--release-hold", code=3)
    assert ever_deployed(world)["bad"] == [P1, P2]


@pytest.mark.parametrize("tag", ["bad", "fails"])
def test_an_attempt_that_was_undone_is_not_made_again(world, tag):
    start(world, rollout={"on_failure": "rollback"})
    ship(world, tag, code=3)
    stop_traffic(world)
    with world.document(f"pipelines/{P1}.yaml") as pipeline:
        pipeline["description"] = "Edited"
    assert world.apply(code=3).wrote == []
    assert (tags(world), latest_tag(world)) == (["1.0"] * 4, "1.0")


@pytest.mark.parametrize("then", [rolled_back, lambda world: None])
@pytest.mark.parametrize("fix", ["1.0", "2.0"])
def test_a_fix_or_a_revert_ships_with_no_flag_and_the_image_is_remembered(world, then, fix):
    start(world)
    ship(world, "fails", code=3)
    then(world)
    ship(world, fix, code=0)
    assert tags(world) == [fix] * 4
    world.assert_converged()
    assert ship(world, "fails", code=3).wrote == []


def test_after_every_pipeline_is_rolled_back_a_fix_ships_and_a_new_one_is_spared(world):
    start(world)
    ship(world, "2.0", code=0)
    run(world, "rollback 'pipeline/*' --yes")
    declare_pipeline(world, "newcomer")
    assert world.apply(code=3).wrote == []
    assert latest_tag(world) == "1.0"
    ship(world, "2.1", code=0)
    assert tags(world) == ["2.1"] * 5


@pytest.mark.parametrize("options", ["", "--rollback-on-failure"])
def test_more_memory_tries_the_image_again_alone_and_then_frees_it(world, options):
    start(world)
    ship(world, "big", options, code=3)
    for name in (P2, P3, P4):
        declare_pipeline(world, name, **MORE_MEMORY)
    world.apply(code=3)
    assert ever_deployed(world)["big"] == [P1]
    declare_pipeline(world, P1, **MORE_MEMORY)
    world.apply()
    assert (tags(world), latest_tag(world)) == (["big"] * 4, "big")
    world.assert_converged()


def test_an_outage_that_began_with_the_release_needs_nobody_once_it_ends(world):
    start(world, images={"2.0": "fails"})
    ship(world, "2.0", code=3)
    world.clock.sleep(600)
    world.holds(images={})
    again = world.apply()
    assert tags(world) == ["2.0"] * 4
    assert f"POST pipeline/{P1}/deploy" not in again.wrote


def test_a_new_pipeline_with_too_little_memory_holds_no_image(world):
    start(world)
    for name in (P1, P2, P3, P4):
        declare_pipeline(world, name, **MORE_MEMORY)
    ship(world, "big", code=0)
    declare_pipeline(world, "small")
    world.apply(code=3)
    declare_pipeline(world, "large", **MORE_MEMORY)
    world.apply(code=3)
    assert (world.simulator.running("large"), latest_tag(world)) == ({"ocr": "acme/ocr:big"}, "big")


def test_an_image_that_fails_on_more_pipelines_than_it_works_on_is_held(world):
    start(world)
    declare_pipeline(world, P1, **MORE_MEMORY)
    ship(world, "big", code=3)
    assert latest_tag(world) == "1.0"


def test_renaming_the_function_does_not_keep_a_fix_from_being_tried(world):
    start(world, 2)
    ship(world, "big", code=3)
    world.edit("functions/ocr.yaml", "name: ocr", "name: reader")
    for name in (P1, P2):
        declare_pipeline(
            world, name, function_vrn="vast:dataengine:functions:reader", **MORE_MEMORY
        )
    world.apply()


def test_every_function_with_a_held_image_gets_its_last_good_one(world):
    start(world)
    second = {"name": "copy", "container_registry": "sim", "artifact_source": "acme/ocr"}
    for tag, code in (("1.0", 0), ("bad", 3)):
        world.write("functions/copy.yaml", second | {"image_tag": tag})
        ship(world, tag, code=code)
    assert world.ui.revisions("function/copy")[-1]["image_tag"] == "1.0"


def test_a_revert_in_an_outage_holds_nothing_and_is_not_told_to_roll_back(world):
    start(world)
    ship(world, "fails", code=3)
    world.holds(failures={"*": "100%"})
    told = ship(world, "1.0", "-o json", code=3).json
    assert (told["holds"], told["next_step"]) == ([], "dectl apply -e local")
    world.holds(failures={})
    world.apply()


def test_a_refused_write_holds_nothing(world):
    start(world)
    merge(world, "2.0")
    world.configure(fail_routes=frozenset(["POST pipeline/"]), fault_status=400)
    world.apply(code=3)
    world.configure(fail_routes=frozenset())
    assert blocks(world) == {}
    world.apply()


def test_a_held_crash_that_stays_in_error_does_not_keep_the_lease_for_minutes(world):
    start(world)
    ship(world, "bad", code=3)
    world.configure(rollout_seconds=0)
    began = world.clock.now()
    world.apply(code=3)
    assert world.clock.now() - began < 30


def test_destroy_removes_the_holds(world):
    start(world)
    ship(world, "bad", code=3)
    run(world, "destroy --yes")
    assert world.ui.rows("pipelines") == []


def test_a_restore_keeps_an_ignored_field_that_was_edited_since(world):
    field = "manifest.function_deployments.ocr.resources.max_concurrency"
    start(world, ignore=[{"object": ONE, "field": field}])
    ship(world, "bad", code=3)
    world.ui.edit(ONE, {field: 7}, deploy=False)
    world.apply("--rollback-on-failure", code=3)
    [deployment] = world.ui.deployed(ONE)["function_deployments"]
    assert (deployment["revision"], deployment["resources"]["max_concurrency"]) == (1, 7)


def test_a_restore_follows_a_kill_and_an_unrelated_commit(world):
    def kill():
        raise Killed

    start(world, rollout={"on_failure": "rollback"})
    merge(world, "fails")
    world.url = None  # a kill reaches dectl only within this process
    with world.wrapped(once(lambda _: "fails" in tags(world), kill)):
        world.apply(code=KILLED)
    world.clock.sleep(LEASE_SECONDS)
    world.write("README.md", "Scans.")
    world.commit()
    world.apply(code=3)
    assert tags(world) == ["1.0"] * 4


def test_a_correction_goes_first_to_the_pipeline_that_a_stopped_release_left(world):
    def kill():
        raise Killed

    start(world)
    merge(world, "2.0")
    world.url = None  # a kill reaches dectl only within this process
    with world.wrapped(once(lambda _: "2.0" in tags(world), kill)):
        world.apply(code=KILLED)
    world.clock.sleep(LEASE_SECONDS)
    merge(world, "2.1")
    assert [c["address"] for c in world.plan().json["changes"] if c.get("wave") == 1] == [
        f"pipeline/{P1}"
    ]


def test_reverting_a_trigger_rolls_a_pipeline_that_was_restored_under_it(world):
    start(world, 1)
    world.edit("triggers/new-scan.yaml", "source_bucket: scans", "source_bucket: faxes")
    ship(world, "bad", "--rollback-on-failure", code=3)
    world.git("revert", "--no-edit", "HEAD")
    assert f"POST pipeline/{P1}/deploy" in world.apply().wrote


def record(world):
    [row] = [row for row in world.ui.rows("pipelines") if "-unverified" in row["name"]]
    return row


@pytest.mark.parametrize("damage", [lambda tag: tag[:-9], lambda tag: tag + "@@x", str.upper])
def test_a_damaged_tag_stops_no_command_and_frees_nothing(world, damage):
    start(world)
    ship(world, "fails", code=3)
    row = record(world)
    world.ui.edit(f"pipeline/{row['name']}", {"tags": [*map(damage, row["tags"])]}, deploy=False)
    world.plan()
    world.apply(code=3)
    assert ever_deployed(world)["fails"] == [P1]
    rolled_back(world)


def test_the_record_stays_small_when_many_pipelines_fail(world):
    world.url = None
    start(world, 40, traffic={}, rollout={"waves": []})
    release(world, "bad")
    world.apply("--parallelism 40", code=3)
    sizes = [len(r.body["tags"]) for r in world.requests if "-unverified" in str(r) and r.body]
    assert max(sizes) <= 4
    assert max(map(len, record(world)["tags"])) <= 128

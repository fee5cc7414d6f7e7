"""Deleting what is no longer declared, and everything that stops a delete."""

import pytest
from support.faults import once
from support.folder import REPOSITORY
from support.oracle import PIPELINE
from support.tenant import (
    FILES,
    assert_blocked,
    blocks,
    create_foreign_pipeline,
    declare_spares,
    every_flag_but,
    set_environment,
)
from support.world import World

SHARED = ["function/indexer", "trigger/nightly-reindex"]


@pytest.fixture
def world(world):
    world.establish()
    return world


def undeclare(world, *addresses):
    for address in addresses:
        world.remove(FILES[address])


def undeclare_everything(world):
    for folder in ("pipelines", "functions", "triggers"):
        world.remove(folder)


def test_an_undeclared_object_is_kept_with_a_warning(world):
    undeclare(world, PIPELINE)
    run = world.apply(every_flag_but("--prune"))
    assert "pipeline/thumbnails is no longer declared, but still runs" in run.stderr
    assert run.writes == []


@pytest.mark.parametrize(("options", "settings"), [("--prune", {}), ("", {"prune": True})])
def test_the_flag_or_the_setting_prunes(world, options, settings):
    set_environment(world, **settings)
    undeclare(world, PIPELINE)
    assert world.apply(options).wrote == ["DELETE pipelines/thumbnails"]
    assert world.ui.read(PIPELINE) is None
    world.assert_converged(options)


def test_a_pipeline_is_gone_before_what_it_used_is_deleted(world):
    undeclare(world, *FILES)
    seen = []

    def deletes_an_input(request):
        return request.method == "DELETE" and "/pipelines/" not in request.path

    with world.wrapped(once(deletes_an_input, lambda: seen.append(world.ui.read(PIPELINE)))):
        world.apply("--prune")
    assert seen == [None]
    assert [world.ui.read(address) for address in FILES] == [None] * 3


@pytest.mark.parametrize(
    ("owned", "deleted", "stopped"),
    [(9, 3, False), (9, 4, True), (13, 4, True), (14, 4, False), (20, 6, False), (20, 7, True)],
)
def test_the_mass_delete_threshold(world, owned, deleted, stopped):
    spares = owned - len(world.dectl("render -o json").json["objects"])
    declare_spares(world, spares)
    world.apply()
    declare_spares(world, spares - deleted)
    run = world.apply(f"-o json {every_flag_but('--allow-mass-delete')}", code=int(stopped))
    assert ("mass-delete" in run.codes, len(run.writes)) == (stopped, 0 if stopped else deleted)


def test_an_empty_project_prunes_nothing_until_allowed(world):
    undeclare_everything(world)
    run = world.apply(every_flag_but("--allow-mass-delete"), code=1)
    assert not any(request.is_write for request in run.requests)
    assert world.plan(f"--prune --target {PIPELINE}", code=1).codes == ["mass-delete"]
    assert len(world.apply("--prune --allow-mass-delete").writes) == 5


def test_objects_with_every_field_set_are_not_taken_for_edited():
    with World(None) as world:
        world.copy(REPOSITORY / "tests/acceptance/every-field")
        world.holds(secrets=["shared-keys"])
        world.establish()
        for name in ("function", "pipeline", "triggers"):
            world.remove(f"{name}.yaml")
        assert blocks(world, "--prune --allow-mass-delete") == {}


@pytest.mark.parametrize("address", FILES)
def test_protection_outlasts_the_file_and_the_setting(world, address):
    set_environment(world, protect=[address])
    world.establish()
    set_environment(world, protect=[])
    undeclare(world, *FILES)
    assert_blocked(world, address, "protected", every_flag_but())

    world.example("thumbnails")
    world.apply()
    undeclare(world, *FILES)
    world.apply("--prune")
    assert world.ui.read(address) is None


def test_protect_counts_before_it_has_been_stamped(world):
    set_environment(world, protect=[PIPELINE])
    undeclare(world, PIPELINE)
    assert_blocked(world, PIPELINE, "protected", every_flag_but())
    set_environment(world, protect=[])
    assert world.apply("--prune").wrote == ["DELETE pipelines/thumbnails"]


def test_an_edited_object_is_pruned_only_with_overwrite_drift(world):
    world.ui.edit(PIPELINE, {"description": "hotfix"})
    undeclare(world, PIPELINE)
    assert_blocked(world, PIPELINE, "drift", every_flag_but("--overwrite-drift"))
    assert world.apply("--prune --overwrite-drift").wrote == ["DELETE pipelines/thumbnails"]


def test_what_lost_its_stamps_is_never_pruned(world):
    world.ui.edit(PIPELINE, keep_tags=False)
    undeclare(world, PIPELINE)
    world.assert_converged(every_flag_but())


@pytest.mark.parametrize("deploy", [True, False], ids=["running", "draft"])
def test_what_another_team_uses_is_never_deleted(world, deploy):
    create_foreign_pipeline(world, deploy=deploy)
    undeclare(world, *FILES)
    for address in SHARED:
        run = assert_blocked(world, address, "in-use", every_flag_but())
        assert "used by pipeline/search" in run.stdout
    world.ui.delete("pipeline/search")
    assert len(world.apply("--prune").writes) == 2


def test_what_only_a_deployed_revision_uses_is_never_deleted(world):
    create_foreign_pipeline(world)
    function = "manifest.function_deployments.index.function_vrn"
    world.ui.edit(
        "pipeline/search", {function: "vast:dataengine:functions:thumbnailer"}, deploy=False
    )
    undeclare(world, *FILES)
    assert_blocked(world, "function/indexer", "in-use", every_flag_but())


@pytest.mark.parametrize("address", SHARED)
def test_what_our_own_pipeline_still_uses_is_never_deleted(world, address):
    undeclare(world, address)
    assert_blocked(world, address, "in-use", every_flag_but())


def test_a_use_that_begins_after_the_plan_still_blocks_the_delete(world):
    undeclare(world, *FILES)
    assert blocks(world, "--prune") == {}
    arrival = once(
        lambda request: request.method == "DELETE", lambda: create_foreign_pipeline(world)
    )
    with world.wrapped(arrival):
        run = world.apply("--prune", code=3)
    assert run.wrote == ["DELETE pipelines/thumbnails"]
    assert "used by pipeline/search" in run.output


def test_a_blocked_write_skips_every_delete(world):
    world.ui.edit("function/indexer", {"description": "hotfix"})
    undeclare(world, PIPELINE)
    assert world.apply("--prune", code=3).writes == []


@pytest.mark.parametrize("selection", ["--exclude pipeline/renamed", "--exclude function/indexer"])
def test_half_a_rename_does_not_delete_the_old_pipeline(world, selection):
    world.edit(FILES[PIPELINE], "name: thumbnails", "name: renamed")
    world.edit(FILES["function/indexer"], "1.0.0", "2.0.0")
    world.apply(f"--prune {selection}")
    assert world.ui.read(PIPELINE)["status"] == "Ready"
    assert world.apply(f"--prune --target {PIPELINE}").wrote == ["DELETE pipelines/thumbnails"]

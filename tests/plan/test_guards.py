"""Each guard on a write: it blocks, only its own way out lifts it, and that way works."""

import pytest
from support.oracle import PIPELINE
from support.tenant import FILES, assert_blocked, blocks, every_flag_but, set_environment

each_kind = pytest.mark.parametrize("address", FILES)
HOTFIX = {"description": "hotfix"}


@pytest.fixture
def world(world):
    world.establish()
    return world


def description(world, address):
    return world.ui.read(address)["description"]


@each_kind
def test_erased_stamps_need_adopt(world, address):
    world.ui.edit(address, keep_tags=False)
    run = assert_blocked(world, address, "unowned", every_flag_but("--adopt"))
    assert "--adopt" in run.stdout
    world.apply("--adopt")
    world.assert_converged()


@each_kind
def test_an_unowned_object_that_differs_needs_both_flags(world, address):
    world.ui.edit(address, HOTFIX, keep_tags=False)
    assert_blocked(world, address, "unowned", every_flag_but("--adopt"))
    assert_blocked(world, address, "drift", every_flag_but("--overwrite-drift"))
    world.apply("--adopt --overwrite-drift")
    assert description(world, address) != "hotfix"
    world.assert_converged()


def test_another_owners_objects_need_adopt_from_that_owner(world):
    world.edit("dectl.yaml", "project: thumbnails", "project: gallery")
    others = f"{every_flag_but('--adopt-from')} --adopt-from thumbnails/prod"
    assert list(blocks(world, others).values()) == ["other-owner"] * 5
    run = world.apply(others, code=3)
    assert run.writes == []
    assert "--adopt-from thumbnails/local" in run.stdout

    world.apply("--adopt-from thumbnails/local")
    world.assert_converged()
    world.edit("dectl.yaml", "project: gallery", "project: thumbnails")
    assert "owned by gallery/local" in assert_blocked(world, PIPELINE, "other-owner").stdout


def test_adopt_from_does_not_discard_an_edit(world):
    world.ui.edit(PIPELINE, HOTFIX)
    world.edit("dectl.yaml", "project: thumbnails", "project: gallery")
    assert_blocked(world, PIPELINE, "drift", "--adopt-from thumbnails/local")


@each_kind
def test_an_edit_on_the_cluster_needs_overwrite_drift(world, address):
    world.ui.edit(address, HOTFIX)
    run = assert_blocked(world, address, "drift", every_flag_but("--overwrite-drift"))
    assert f"dectl import {address}" in run.stdout
    world.apply("--overwrite-drift")
    assert description(world, address) != "hotfix"
    world.assert_converged()


@each_kind
def test_an_edit_that_git_has_too_needs_no_flag(world, address):
    world.ui.edit(address, HOTFIX)
    with world.document(FILES[address]) as document:
        document |= HOTFIX
    world.apply()
    world.assert_converged()


def test_an_edit_that_is_only_saved_is_neither_discarded_nor_deployed(world):
    world.ui.edit(PIPELINE, HOTFIX, deploy=False)
    assert_blocked(world, PIPELINE, "drift", f"--redeploy {PIPELINE}")


def test_the_rest_is_applied_around_a_blocked_object(world):
    world.ui.edit(PIPELINE, HOTFIX)
    world.edit(FILES["function/indexer"], "1.0.0", "2.0.0")
    assert assert_blocked(world, PIPELINE, "drift").wrote == ["PUT functions/indexer"]


@pytest.mark.parametrize(
    "place", [{"cluster": "sim", "namespace": "default"}, {"cluster": "east", "namespace": "dev"}]
)
def test_a_pipeline_moves_only_under_a_new_name(world, place):
    world.holds(clusters={"east": ["dev"]})
    set_environment(world, vars=place)
    assert_blocked(world, PIPELINE, "immutable", every_flag_but())
    world.edit(FILES[PIPELINE], "name: thumbnails", "name: moved")
    assert world.apply("--prune").wrote == [
        "POST pipelines moved",
        "POST pipeline/moved/deploy",
        "DELETE pipelines/thumbnails",
    ]
    world.assert_converged()


def test_a_copy_made_in_the_ui_is_not_ours(world):
    world.ui.create("pipeline/copy", world.ui.form(PIPELINE))
    assert world.ui.read("pipeline/copy")["tags"] == world.ui.read(PIPELINE)["tags"]
    world.assert_converged("--prune")
    world.write("copy.yaml", world.read(FILES[PIPELINE]).replace("name: thumbnails", "name: copy"))
    assert_blocked(world, "pipeline/copy", "unowned")


def test_a_pipeline_being_deleted_is_created_again_once_it_is_gone(world):
    old = world.ui.read(PIPELINE)["guid"]
    world.ui.request("DELETE", f"pipelines/{old}")
    assert world.ui.read(PIPELINE)["status"] == "Deleting"
    assert world.plan().actions == {PIPELINE: "create"}
    assert world.apply().wrote == ["POST pipelines thumbnails", "POST pipeline/thumbnails/deploy"]
    assert world.ui.read(PIPELINE)["guid"] != old
    world.assert_converged()


def test_redeploy_rolls_without_saving(world):
    assert world.apply(f"--redeploy {PIPELINE}").wrote == ["POST pipeline/thumbnails/deploy"]
    world.assert_converged()


@pytest.mark.parametrize("address", ["function/indexer", "trigger/*"])
def test_redeploy_refuses_what_cannot_be_deployed(world, address):
    run = world.apply(f"--redeploy {address}", code=1)
    assert "pipeline" in run.stderr
    assert run.writes == []


RELEASES = {
    PIPELINE: ('"256"', '"512"'),
    "function/indexer": ("1.0.0", "2.0.0"),
    "trigger/nightly-reindex": ("0 3", "0 4"),
}


def release_and_roll_back(world, address):
    good = world.commit()
    world.edit(FILES[address], *RELEASES[address])
    world.commit()
    world.establish()
    run = world.dectl(f"rollback --to {good} --yes")
    assert run.code == 0, run.output


@each_kind
def test_a_hold_needs_release_hold(world, address):
    release_and_roll_back(world, address)
    assert assert_blocked(world, address, "hold", every_flag_but("--release-hold")).writes == []
    world.apply("--release-hold")
    world.assert_converged()


@each_kind
def test_a_revert_clears_a_hold_and_only_an_image_is_remembered(world, address):
    release_and_roll_back(world, address)
    world.git("revert", "--no-edit", "HEAD")
    world.establish()
    world.assert_converged()
    world.edit(FILES[address], *RELEASES[address])
    is_image = address.startswith("function/")
    assert blocks(world) == ({address: "hold", PIPELINE: "hold"} if is_image else {})


def test_an_unrelated_edit_does_not_clear_a_hold(world):
    release_and_roll_back(world, "function/indexer")
    world.edit(FILES[PIPELINE], *RELEASES[PIPELINE])
    assert assert_blocked(world, PIPELINE, "hold").writes == []


def test_a_rollback_keeps_protection_that_the_old_commit_lacks(world):
    good = world.commit()
    set_environment(world, protect=[PIPELINE])
    world.edit(FILES[PIPELINE], *RELEASES[PIPELINE])
    world.commit()
    world.apply()
    assert world.dectl(f"rollback --to {good} --yes").code == 0
    assert "dectl.v1.protected:true" in str(world.ui.read(PIPELINE)["tags"])


def test_a_misspelt_protect_entry_gets_a_warning(world):
    world.edit("dectl.yaml", "    url:", "    protect: [pipeline/thumbnail]\n    url:")
    assert 'Did you mean "pipeline/thumbnails"?' in world.plan().stderr

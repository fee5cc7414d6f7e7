"""When the hold of a rollback clears."""

import pytest
from support.tenant import blocks

PIPELINE, FILE = "pipeline/thumbnails", "pipelines/thumbnails.yaml"
FUNCTION_FILE = "functions/thumbnailer.yaml"
RELEASES = [
    (FILE, "timeout: 60", "timeout: 1"),
    (FUNCTION_FILE, "1.0.0", "1.1.0"),
    ("triggers/new-photo.yaml", ".jpg", ".gif"),
]


def held(world):
    return [each for each in world.dectl("status -o json").json["objects"] if each["held"]]


def roll_back(world, commit):
    run = world.dectl(f"rollback --yes --to {commit}")
    assert run.code == 0, run.output
    world.settle()


def release(world, *edit):
    world.edit(*edit)
    commit = world.commit()
    world.establish()
    return commit


@pytest.fixture
def first(world):
    commit = world.commit()
    world.establish()
    return commit


@pytest.mark.parametrize(("file", "good", "bad"), RELEASES)
def test_a_revert_clears_it_after_unrelated_work(world, first, file, good, bad):
    release(world, file, good, bad)
    roll_back(world, first)
    world.edit(FILE, "512Mi", "1Gi")
    world.edit("functions/indexer.yaml", "1.0.0", "2.0.0")
    world.write(FUNCTION_FILE, world.read(FUNCTION_FILE) + "tags: [later]\n")
    world.commit()
    assert blocks(world)[PIPELINE] == "hold"
    release(world, file, bad, good)
    assert held(world) == []
    assert world.simulator.running("thumbnails")["indexer"].endswith("2.0.0")
    world.assert_converged()


def test_a_new_value_for_the_undone_field_is_a_fix(world, first):
    release(world, FILE, "timeout: 60", "timeout: 1")
    roll_back(world, first)
    assert blocks(world) == {PIPELINE: "hold"}
    release(world, FILE, "timeout: 1", "timeout: 2")
    assert held(world) == []
    world.assert_converged()


def test_two_rollbacks_need_two_reverts(world, first):
    second = release(world, FILE, "512Mi", "1Gi")
    release(world, FILE, "timeout: 60", "timeout: 1")
    roll_back(world, second)
    roll_back(world, first)
    world.edit(FILE, "1Gi", "512Mi")
    assert blocks(world) == {PIPELINE: "hold"}


def test_a_hold_that_names_no_fields_needs_the_whole_object_to_agree(world, first):
    release(world, FILE, "timeout: 60", "timeout: 1")
    roll_back(world, first)
    tags = [tag for tag in world.ui.read(PIPELINE)["tags"] if ".undone:" not in tag]
    world.ui.edit(PIPELINE, {"tags": tags})
    world.edit(FILE, "timeout: 1", "timeout: 60")
    assert blocks(world) == {}
    world.edit(FILE, "512Mi", "1Gi")
    assert blocks(world) == {PIPELINE: "hold"}

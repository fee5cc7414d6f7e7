"""`diff` and `graph`: review without a cluster."""

import pytest


def test_diff_ignores_what_the_base_gained_since_the_branch_left_it(world):
    world.commit()
    world.git("branch", "topic")
    world.edit("triggers/new-photo.yaml", ".jpg", ".png")
    world.commit()
    world.git("switch", "--quiet", "topic")
    assert world.dectl("diff --base main --detailed-exitcode").code == 0
    world.edit("functions/indexer.yaml", "1.0.0", "1.1.0")
    run = world.dectl("diff --base main --detailed-exitcode -o json")
    assert (run.code, run.requests) == (2, [])
    assert run.actions == {"function/indexer": "update", "pipeline/thumbnails": "update"}
    assert world.dectl("diff --base main").code == 0


@pytest.mark.parametrize("base", ["no project", "another environment"])
def test_everything_is_new_to_a_base_without_the_environment(world, base):
    config = world.read("dectl.yaml")
    world.remove("dectl.yaml")
    if base == "another environment":
        world.write("dectl.yaml", config.replace("local", "other"))
    world.commit()
    world.write("dectl.yaml", config)
    assert list(world.dectl("diff --base main -o json").actions.values()) == ["create"] * 5


def test_a_broken_base_is_not_taken_for_an_empty_one(world):
    world.write("pipelines/broken.yaml", "name: [")
    sha = world.commit()
    world.remove("pipelines/broken.yaml")
    run = world.dectl("diff --base main")
    assert run.code == 1
    assert f"at {sha[:12]}" in run.stderr


@pytest.mark.parametrize("address", ["", "pipeline/thumbnails", "function/indexer"])
def test_graph_needs_no_cluster(world, address):
    run = world.dectl(f"graph {address} -o json")
    assert (run.json["pipelines"], run.requests) == (["pipeline/thumbnails"], [])

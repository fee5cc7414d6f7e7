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


def ignore_the_suffix(world):
    with world.document("dectl.yaml") as config:
        config["ignore"] = [{"object": "trigger/*", "field": "name_suffix"}]


def protect_the_pipeline(world):
    with world.document("dectl.yaml") as config:
        config["protect"] = ["pipeline/*"]


def change_the_suffix(world):
    world.edit("triggers/new-photo.yaml", ".jpg", ".png")


@pytest.mark.parametrize(
    ("base", "branch", "actions"),
    [
        (ignore_the_suffix, change_the_suffix, {}),
        (change_the_suffix, protect_the_pipeline, {"pipeline/thumbnails": "update"}),
    ],
)
def test_diff_rolls_what_plan_rolls(world, base, branch, actions):
    base(world)
    world.commit()
    world.establish()
    branch(world)
    assert world.dectl("diff --base main -o json").actions == world.plan().actions == actions


def test_diff_says_what_a_pipeline_follows_and_invents_no_revision(world):
    world.commit()
    world.edit("functions/indexer.yaml", "1.0.0", "1.1.0")
    function, pipeline = world.dectl("diff --base main -o json").json["changes"]
    assert (function["reason_code"], pipeline["reason_code"]) == ("changed", "follows")
    assert (pipeline["reason"], pipeline["fields"]) == ("follows function/indexer", [])


@pytest.mark.parametrize("address", ["", "pipeline/thumbnails", "function/indexer"])
def test_graph_needs_no_cluster(world, address):
    run = world.dectl(f"graph {address} -o json")
    assert (run.json["pipelines"], run.requests) == (["pipeline/thumbnails"], [])

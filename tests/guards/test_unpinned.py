"""Adopting a tenant leaves each pipeline on the image that it runs."""

import pytest
from support.fleet import declare_fleet, declare_pipeline, running
from support.tenant import blocks

ONE = "pipeline/scans-01"


@pytest.fixture
def world(world):
    """A pipeline that was made by hand, unpinned, when its function was at 1.0."""
    declare_fleet(world, 1)
    world.apply("--exclude pipeline/*")
    assert world.dectl("forget '*' --yes").code == 0
    with world.document("pipelines/scans-01.yaml") as pipeline:
        world.ui.create(ONE, pipeline)
    for folder in ("pipelines", "functions", "triggers"):
        world.remove(folder)
    world.clock.sleep(3600)
    return world


def imported(world):
    assert world.dectl("import --all").code == 0


def test_a_function_that_has_one_image_is_adopted_with_no_pin(world):
    imported(world)
    world.apply("--adopt")


def test_an_image_that_was_registered_since_blocks_until_a_pin_says_which_one(world):
    world.ui.edit("function/ocr", {"image_tag": "2.0"})
    imported(world)
    assert blocks(world, "--adopt --overwrite-drift") == {ONE: "unpinned"}
    output = world.apply("--adopt", code=3).output
    assert (
        "acme/ocr:2.0 (revision 2, added 2026-01-01 13:00 UTC); acme/ocr:1.0 (revision 1" in output
    )
    declare_pipeline(world, "scans-01", image_tag="1.0")
    world.apply("--adopt")
    assert running(world) == {"scans-01": "1.0"}


def test_an_image_that_was_replaced_before_the_last_save_is_no_candidate(world):
    world.ui.edit("function/ocr", {"image_tag": "2.0"})
    world.clock.sleep(60)
    world.ui.edit(ONE, {"description": "Deployed again"})
    imported(world)
    world.apply("--adopt")


def test_a_newer_image_in_git_is_no_part_of_an_adoption(world):
    imported(world)
    world.edit("functions/ocr.yaml", "1.0", "3.0")
    assert blocks(world, "--adopt --overwrite-drift") == {ONE: "unpinned"}
    world.apply("--adopt --overwrite-drift --allow unpinned")
    assert running(world) == {"scans-01": "3.0"}


def test_a_deployment_that_has_another_name_in_git_is_known_by_its_function(world):
    imported(world)
    world.edit("functions/ocr.yaml", "1.0", "3.0")

    def declare(**pin):
        with world.document("pipelines/scans-01.yaml") as pipeline:
            pipeline["manifest"]["function_deployments"][0].update(name="reader", **pin)
            pipeline["manifest"]["links"][0]["destination"] = ["reader"]

    declare()
    assert blocks(world, "--adopt --overwrite-drift") == {ONE: "unpinned"}
    declare(image_tag="1.0")
    world.apply("--adopt --overwrite-drift")
    assert world.simulator.running("scans-01") == {"reader": "acme/ocr:1.0"}

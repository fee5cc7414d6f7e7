"""A preview does not get production's events."""

import pytest
from support.fleet import declare_fleet
from support.tenant import blocks

PREVIEW, TRIGGER = "-e preview --var pr=1", "trigger/pr-1-new-scan"


@pytest.fixture
def world(world):
    declare_fleet(world, 1, vars={"bucket": "scans", "folder": "in/"})
    with world.document("triggers/new-scan.yaml") as trigger:
        trigger.update(source_bucket="{{ bucket }}", name_prefix="{{ folder }}")
    with world.document("dectl.yaml") as project:
        project["environments"]["preview"] = {"extends": "local", "name_prefix": "pr-{{ pr }}-"}
    world.establish()
    return world


@pytest.mark.parametrize("folder", ["in/", "in/previews/", "i"])
def test_a_preview_that_extends_production_is_blocked(world, folder):
    options = f"{PREVIEW} --var folder={folder}"
    assert blocks(world, options) == {TRIGGER: "shared-events"}
    assert not any("pipeline" in write for write in world.apply(options, code=3).wrote)


@pytest.mark.parametrize("own", ["bucket=previews", "folder=previews/"])
def test_previews_may_share_a_bucket_or_a_prefix_of_their_own(world, own):
    for number in (1, 2):
        world.apply(f"-e preview --var pr={number} --var {own}")
    assert blocks(world, PREVIEW) == {TRIGGER: "shared-events"}


def test_events_that_are_shared_already_block_no_other_change(world):
    world.apply(f"{PREVIEW} --allow shared-events")
    with world.document("triggers/new-scan.yaml") as trigger:
        trigger["description"] = "A scan has arrived"
    world.apply(PREVIEW)
    world.apply()

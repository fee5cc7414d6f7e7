"""Stamps stay short, whatever the owner is called."""

import pytest
from support.tenant import blocks, set_environment

from dectl.model.stamp import MAX_TAG_LENGTH, Owner, Stamp

PROJECT, PREFIX = "p" * 150, "pr-1-"
FUNCTION = f"function/{PREFIX}indexer"


@pytest.fixture
def world(world):
    world.edit("dectl.yaml", "project: thumbnails", f"project: {PROJECT}")
    set_environment(world, name_prefix=PREFIX)
    world.establish()
    return world


def test_tags_are_capped_and_still_tell_owners_apart(world):
    world.configure("long-tags-refused")
    assert max(map(len, world.ui.read(FUNCTION)["tags"])) <= MAX_TAG_LENGTH
    world.assert_converged()
    world.edit("dectl.yaml", PROJECT, f"{PROJECT}2")
    assert blocks(world)[FUNCTION] == "other-owner"
    world.apply(f"--adopt-from {PROJECT}/local/{PREFIX}")
    world.assert_converged()


def test_a_long_stamp_that_exists_is_ours_and_stays(world):
    [long] = Stamp(Owner(PROJECT, "local", PREFIX)).to_tags(f"{PREFIX}indexer")
    others = [tag for tag in world.ui.read(FUNCTION)["tags"] if ".owner:" not in tag]
    world.ui.edit(FUNCTION, {"tags": [long, *others]})
    world.assert_converged()
    world.edit("functions/indexer.yaml", "1.0.0", "2.0.0")
    world.apply()
    assert long in world.ui.read(FUNCTION)["tags"]


def test_the_longest_names_fit():
    [tag] = Stamp(Owner("p" * 300, "e" * 300, "x" * 300).shortened()).to_tags("name")
    assert len(tag) <= MAX_TAG_LENGTH

"""Following what a block prints, as someone who pastes it."""

import re

import yaml


def way_out(world, address, guard, options=""):
    [change] = [c for c in world.plan(options).json["changes"] if c["address"] == address]
    assert change["blocked_by"] == guard, change
    return change["way_out"]


def paste_entry(world, text, key):
    """Put the first entry for `key` that the text quotes into dectl.yaml, in place of any other."""
    with world.document("dectl.yaml") as project:
        project.update(yaml.safe_load(re.search(rf"`({key}: \[.*?\])`", text)[1]))


def paste_command(world, text, name):
    run = world.dectl(re.search(rf"`dectl ({name} .*?)`", text)[1] + " --yes")
    assert run.code == 0, run.output
    world.settle()

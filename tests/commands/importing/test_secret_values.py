"""An import writes no value of a secret into a file."""

import pytest
from support import secrets

PIPELINE, FILE = "pipeline/first", "pipelines/first.yaml"
VALUE = "wJalrXUtnFEMI7MDENG"


def applied_with(world, value):
    secrets.set_up(world).environ["KEY"] = value
    world.commit()
    world.apply()
    world.settle()


def set_variable(world, name, value):
    variables = [{"name": name, "value": value}]
    world.ui.edit(PIPELINE, {"manifest.config.environment_variables": variables})


@pytest.mark.parametrize("is_new", [False, True])
@pytest.mark.parametrize("value", [VALUE, f"{VALUE}\n'é' {VALUE}", "4711"])
def test_a_value_on_the_cluster_stops_the_whole_import(world, is_new, value):
    applied_with(world, value)
    world.ui.edit("function/indexer", {"description": "Edited too"})
    set_variable(world, "EXTRA", value)
    if is_new:
        (world.root / FILE).unlink()
        world.commit()
    run = world.dectl("import --all")
    assert (run.code, world.git("status", "--porcelain")) == (1, "")
    assert f"{PIPELINE} holds the value of a secret" in run.output
    assert "EXTRA" in run.output
    assert VALUE not in run.output


def test_a_value_that_becomes_a_variable_stops_nothing(world):
    applied_with(world, VALUE)
    set_variable(world, "API_TOKEN", VALUE)
    assert world.dectl(f"import {PIPELINE}").code == 0
    text = (world.root / FILE).read_text()
    assert ("API_TOKEN" in text, VALUE in text) == (True, False)


def test_a_value_that_the_files_hold_already_stops_nothing(world):
    applied_with(world, "nightly-reindex")
    set_variable(world, "SCHEDULE", "nightly-reindex")
    assert world.dectl(f"import {PIPELINE}").code == 0
    assert "SCHEDULE" in (world.root / FILE).read_text()

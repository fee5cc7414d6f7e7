"""A `sim:` URL whose file is not there."""

import pytest


@pytest.fixture
def embedded(world):
    world.backends = {}
    return world


def test_reading_a_mistyped_path_warns_each_time_and_creates_nothing(embedded):
    embedded.edit("dectl.yaml", "sim:.dectl/local.db", "sim:../practise/live.db")
    for command in ("doctor", "import --all", "plan", "dead-letters"):
        assert embedded.dectl(command).stderr.count("[no-simulator-file]") == 1, command
    assert not (embedded.scratch / "practise").exists()
    assert "no-simulator-file" not in embedded.apply().stderr
    assert embedded.plan().json["diagnostics"] == []


def test_the_first_plan_of_a_new_project_is_quiet(embedded):
    assert embedded.plan().json["diagnostics"] == []

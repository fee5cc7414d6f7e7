"""Importing a second environment into files that the first one reads."""

import pytest
from support.fleet import declare_fleet
from support.world import World

TRIGGER, FILE = "trigger/new-scan", "triggers/new-scan.yaml"


@pytest.fixture
def world():
    """Staging's cluster has a namesake of production's trigger, made by hand."""
    with World(example=None) as world:
        environments = {name: {"url": f"sim:{name}.db"} for name in ("prod", "staging")}
        declare_fleet(world, 0, environments=environments, default_environment="staging")
        world.establish()
        assert world.dectl(f"forget {TRIGGER} --yes").code == 0
        world.edit(FILE, "source_bucket: scans", "source_bucket: real-scans")
        world.commit()
        yield world


def test_it_is_refused_with_the_values_to_make_a_variable_of(world):
    run = world.dectl("import --all -e staging")
    assert (run.code, world.git("status", "--porcelain")) == (1, "")
    assert '"scans" in staging and "real-scans" elsewhere' in run.stderr

    world.edit(FILE, "real-scans", '"{{ bucket }}"')
    with world.document("dectl.yaml") as project:
        project["vars"] = {"bucket": "real-scans"}
        project["environments"]["staging"]["vars"] = {"bucket": "scans"}
    assert world.dectl("import --all -e staging").code == 0


def test_a_file_that_no_other_environment_reads_is_edited(world):
    with world.document("dectl.yaml") as project:
        project["environments"]["prod"]["exclude"] = [FILE]
    assert world.dectl("import --all -e staging").code == 0
    assert "real-scans" not in world.read(FILE)

"""Importing a second environment into files that the first one reads."""

import re

import pytest
import yaml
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


def paste_exclude_lines(world, run):
    """Do what the warnings say, and return the environments that they gave a line for."""
    lines = re.findall(r"under (?:the environment )?(\w+).*:\n +(exclude: .*)", run.stderr)
    with world.document("dectl.yaml") as project:
        for name, line in lines:
            project["environments"][name] |= yaml.safe_load(line)
    return [name for name, _ in lines]


def rendered(world, name):
    run = world.dectl(f"render -e {name}")
    assert run.code == 0, run.output
    return run.stdout


@pytest.mark.parametrize("extends", [{}, {"extends": "prod"}])
def test_the_printed_exclude_keeps_a_new_file_from_the_others(world, extends):
    world.edit(FILE, "real-scans", "scans")
    world.write("old.yaml", "name: retired\nsource_bucket: old\nevents: ['ObjectCreated:*']\n")
    with world.document("dectl.yaml") as project:
        project["environments"]["prod"]["exclude"] = ["old.yaml"]
        project["environments"]["staging"] |= extends or {"exclude": ["old.yaml"]}
        project["environments"]["preview"] = {"extends": "prod", "name_prefix": "pr-{{ pr }}-"}
    world.ui.create("trigger/extra", world.ui.form(TRIGGER))
    before = rendered(world, "prod")

    run = world.dectl("import --all -e staging")
    assert "prod will read triggers/extra.yaml too" in run.stderr
    assert paste_exclude_lines(world, run) == ["prod", "staging"][: 1 + len(extends)]
    assert rendered(world, "prod") == before
    assert "name: extra" in rendered(world, "staging")


def test_the_printed_lines_adopt_everything_and_create_nothing(world):
    world.edit(FILE, "real-scans", "scans")
    world.write("[a].yaml", "name: nightly\nsource_bucket: b\nevents: ['ObjectCreated:*']\n")
    run = world.dectl("import --all -e staging")
    assert paste_exclude_lines(world, run) == ["staging"]
    [(entry, name)] = re.findall(
        r"put `(.*)` in dectl.yaml, under the environment (\w+)", run.stdout
    )
    with world.document("dectl.yaml") as project:
        project["environments"][name] |= yaml.safe_load(entry)
    assert world.plan("--fail-on-blocked").actions == {TRIGGER: "update"}
    assert "name: nightly" in rendered(world, "prod")

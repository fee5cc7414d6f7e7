"""The pages on project files and the Python API are true."""

import re
import subprocess
import sys
from dataclasses import fields
from typing import Protocol

import yaml
from support.manual import blocks, text
from support.world import World

import dectl
from dectl.backend import protocol


def test_the_python_example_runs(world):
    (code,) = blocks("python", "python")
    program = [sys.executable, "-c", code.replace("examples/thumbnails", ".")]
    assert subprocess.check_output(program, cwd=world.root, text=True) == "True\n"


def test_the_public_names_are_those_in_the_manual():
    public = text("python").partition("### Optional abilities")[0]
    assert set(re.findall(r"^\| `(\w+)", public, re.MULTILINE)) == set(dectl.__all__)
    assert all(callable(getattr(dectl, name)) for name in dectl.__all__)


def test_the_files_in_the_manual_are_valid():
    config, *objects = blocks("project-files", "yaml")
    with World(None) as world:
        world.write("dectl.yaml", config)
        world.write("envs/prod.yaml", yaml.safe_dump({"buckets": ["in", "out"]}))
        world.write("objects.yaml", "---\n".join(objects))
        assert world.dectl("validate").code == 0
        checked = world.dectl("validate -e prod -o json").json
    assert (checked["valid"], checked["objects"]) == (True, 7), checked


def test_the_lint_warning_in_the_manual_is_real(world):
    with world.document("pipelines/thumbnails.yaml") as pipeline:
        del pipeline["manifest"]["links"][-1]["config"]
    (shown,) = blocks("validation", "console")
    real = f"$ dectl validate\n{world.dectl('validate').output}"
    place = re.compile(r"\.yaml:.*")
    assert place.sub("", shown) == place.sub("", real)


def test_the_lint_settings_in_the_manual_hold(world):
    world.write("dectl.yaml", world.read("dectl.yaml") + "".join(blocks("validation", "yaml")))
    assert world.dectl("validate").code == 0
    world.edit("pipelines/thumbnails.yaml", "512Mi", "5Gi")
    assert world.dectl("validate -o json").codes == ["memory-cap"]


def test_the_manual_names_every_option_and_every_optional_protocol():
    options = {
        field.name for kind in (dectl.PlanOptions, dectl.ApplyOptions) for field in fields(kind)
    }
    classes = (value for value in vars(protocol).values() if isinstance(value, type))
    protocols = {kind.__name__ for kind in classes if Protocol in kind.__bases__}
    named = set(re.findall(r"`(\w+)`", text("python")))
    assert (options | protocols) - named == {"rollback"}  # only `plan_rollback` sets that

"""The pages on project files and the Python API are true."""

import re
import subprocess
import sys

import yaml
from support.manual import blocks, text
from support.world import World

import dectl


def test_the_python_example_runs(world):
    (code,) = blocks("python", "python")
    program = [sys.executable, "-c", code.replace("examples/thumbnails", ".")]
    assert subprocess.check_output(program, cwd=world.root, text=True) == "True\n"


def test_the_public_names_are_those_in_the_manual():
    assert set(re.findall(r"^\| `(\w+)", text("python"), re.MULTILINE)) == set(dectl.__all__)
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

"""Schemas for editors, the pre-commit hook, shell completion and the examples in `--help`."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml
from jsonschema import Draft202012Validator
from support.folder import REPOSITORY

from dectl.cli.app import COMMANDS, SIM_COMMANDS, build_app
from dectl.project.checks.schemas import KINDS
from dectl.project.objects.discovery import classify


def complaints(world, kind, document):
    schema = json.loads(world.dectl(f"schema {kind}").stdout)
    return [found.message for found in Draft202012Validator(schema).iter_errors(document)]


def kind_of(document):
    if "cases" in document:
        return "test"
    return "dectl" if {"project", "environments"} <= set(document) else classify(document)


def test_no_example_is_flagged(world):
    checked = set()
    for file in REPOSITORY.glob("examples/**/*.yaml"):
        for document in yaml.safe_load_all(file.read_text()):
            if kind := "dectl" if file.name == "dectl.yaml" else kind_of(document):
                assert complaints(world, kind, document) == [], file
                checked.add(kind)
    assert checked == set(KINDS) - {"registry"}  # the examples run on the built-in one


def test_no_example_in_the_manual_is_flagged(world):
    checked = set()
    for page in REPOSITORY.glob("docs/**/*.md"):
        for block in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
            for document in yaml.safe_load_all(block):
                is_ours = isinstance(document, dict) and "jobs" not in document  # not a workflow
                if is_ours and (kind := kind_of(document)):
                    assert complaints(world, kind, document) == [], page
                    checked.add(kind)
    assert checked == set(KINDS)


@pytest.mark.parametrize(
    ("time", "is_flagged"), [("90s", False), (90, False), ("{{ t }}", False), ("soon", True)]
)
def test_a_time_may_have_a_unit(world, time, is_flagged):
    case = {"name": "a", "steps": [{"advance": time}], "expect": {"metrics": {"share": "0.5"}}}
    assert bool(complaints(world, "test", {"pipeline": "p", "cases": [case]})) == is_flagged


@pytest.mark.parametrize(
    ("settings", "is_flagged"),
    [
        ({"revision": "{{ n }}", "resources": "{{ size }}", "config": None}, False),
        ({"name": 7, "revision": "2", "config": {"log_level": "{{ level }}"}}, False),
        ({"function_vrn": "{% if a %}b{% endif %}"}, False),
        ({"revison": 1}, True),
        ({"revision": "latest"}, True),
        ({"resources": {"max_memory": "lots"}}, True),
    ],
)
def test_mistakes_are_flagged_and_templates_are_not(world, settings, is_flagged):
    pipeline = yaml.safe_load(world.read("pipelines/thumbnails.yaml"))
    pipeline["manifest"]["function_deployments"][0] |= settings
    assert bool(complaints(world, "pipeline", pipeline)) == is_flagged


def test_other_spellings_are_not_flagged(world):
    trigger = {"name": "a", "type": "element", "event": "ElementCreated", "tags": {"team": "x"}}
    assert complaints(world, "trigger", trigger | {"for_each": "{{ buckets }}"}) == []


def test_init_maps_files_to_schemas_that_exist(world):
    world.dectl("init")
    schemas = json.loads(world.read(".vscode/settings.json"))["yaml.schemas"]
    [path] = [path for path, files in schemas.items() if "pipelines/thumbnails.yaml" in files]
    assert world.read(path) == world.dectl("schema pipeline").stdout


def test_the_hook_checks_a_subfolder_and_passes_over_look_alikes(world):
    [hook] = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    world.remove("dectl.yaml")
    (world.root / "deploy").mkdir()
    world.dectl("init -C deploy")
    world.write("deploy/event.yaml", {"specversion": "1.0", "type": "Element"})
    changed = ["deploy/event.yaml"] if hook["pass_filenames"] else []
    command = [*shlex.split(hook["entry"])[1:], "-C", "deploy", *changed]
    assert world.dectl(command).code == 0
    world.edit("deploy/functions/hello.yaml", "image_tag: 1", "image_tga: 1")
    assert world.dectl(command).code == 1


@pytest.mark.parametrize(("typed", "offered"), [("sch", "schema"), ("plan --det", "--detailed")])
def test_the_installed_program_completes(typed, offered):
    asked = {"COMP_WORDS": f"dectl {typed}", "COMP_CWORD": str(len(typed.split()))}
    program = Path(sys.executable).with_name("dectl")
    answer = subprocess.check_output([program], env=asked | {"_DECTL_COMPLETE": "complete_bash"})
    assert answer.decode().startswith(offered)


@pytest.mark.parametrize("name", ["", *COMMANDS, "sim", *(f"sim {name}" for name in SIM_COMMANDS)])
def test_every_help_has_an_example_that_parses(world, capsys, name):
    shown = world.dectl(f"{name} --help").stdout + capsys.readouterr().out
    [example] = re.findall(r"Example: (?:\w+=\w+ )*dectl (.+?)(?: > \S+)?\n\n", shown, re.DOTALL)
    assert example.startswith(name)
    command, words = typer.main.get_command(build_app()), shlex.split(example)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context(name, words)

"""A function file with only `name` and `source` says where the code is, and owns nothing."""

import jsonschema
import pytest
import yaml
from support.world import World

from dectl.project.checks.schemas import schema

FILE = "functions/indexer.yaml"
CODE_ONLY = "name: indexer\nsource: indexer\n"


@pytest.fixture
def world():
    with World() as world:
        yield world


def changed(world, options=""):
    run = world.dectl(f"plan -o json {options}")
    return {change["address"] for change in run.json["changes"] if change["action"] != "none"}


def test_it_is_not_created_even_if_defaults_hold_an_image(world):
    world.write("functions/extra.yaml", "name: extra\nsource: indexer\n")
    image = {"container_registry": "sim", "artifact_source": "acme/x", "image_tag": "1"}
    with world.document("dectl.yaml") as config:
        config["defaults"] = {"function": image}
    assert "extra.yaml" not in world.dectl("validate -v").output
    addresses = changed(world)
    assert "function/indexer" in addresses
    assert "function/extra" not in addresses


def test_references_to_it_take_no_prefix(world):
    world.write(FILE, CODE_ONLY)
    with world.document("dectl.yaml") as config:
        for environment in config["environments"].values():
            environment["name_prefix"] = "pr-1-"
    rendered = world.dectl("render").stdout
    assert "functions:pr-1-thumbnailer" in rendered
    assert "functions:indexer" in rendered
    assert "pr-1-indexer" not in rendered


def test_a_file_that_lost_its_image_leaves_the_function_owned_and_says_so(world):
    image = "container_registry: sim\nartifact_source: a/b\nimage_tag: v1\n"
    whole = f"name: extra\nsource: indexer\n{image}"
    world.write("functions/extra.yaml", whole)
    world.apply()
    world.write("functions/extra.yaml", "name: extra\nsource: indexer\n")
    assert "functions/extra.yaml has only its code" in world.dectl("apply --yes --prune").output
    world.write("functions/extra.yaml", whole)
    assert changed(world) == set()
    world.remove("functions/extra.yaml")
    assert changed(world, "--prune") == {"function/extra"}


def test_import_adds_the_image_to_the_file(world):
    world.apply()
    world.write(FILE, CODE_ONLY)
    world.commit()
    run = world.dectl("import function/indexer")
    assert run.code == 0, run.output
    assert world.read(FILE).count("source: indexer\n") == 1
    assert "image_tag" in yaml.safe_load(world.read(FILE))
    assert changed(world) == set()


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("name: extra\nsource: indexer\nimage_tag: v1\n", "container_registry is missing"),
        ("name: extra\nsource: ../../elsewhere\n", "source leads outside the project"),
        ("name: extra\nsource: indexer\nbuild: {includes: [a]}\n", 'Did you mean "include"?'),
        (CODE_ONLY, "function/indexer is declared twice"),
    ],
)
def test_mistakes_are_errors(world, text, problem):
    world.write("functions/extra.yaml", text)
    run = world.dectl("validate")
    assert run.code == 1
    assert problem in run.output


@pytest.mark.parametrize(
    "text", ["- {name: a, source: /opt/a}\n", "name: indexer\nsource: https://example.com/a\n"]
)
def test_other_tools_files_with_these_keys_are_still_skipped(world, text):
    world.write("downloads.yaml", text)
    assert world.dectl("validate").code == 0


@pytest.mark.parametrize("keys", ["name: extra\nruntime: python-3.12\n", "nmae: extra\n"])
def test_one_with_other_keys_is_not_skipped_in_silence(world, keys):
    world.write("functions/extra.yaml", f"{keys}source: indexer\n")
    assert "is not a function's file" in world.dectl("validate").output


def test_the_published_schema_takes_no_image_or_a_whole_one():
    is_valid = jsonschema.Draft202012Validator(schema("function")).is_valid
    assert is_valid({"name": "a", "source": "a", "build": {"include": ["b"]}})
    assert not is_valid({"name": "a", "source": "a", "image_tag": "1"})
    assert not is_valid({"name": "a"})

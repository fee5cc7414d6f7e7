"""What holds for any input. Set DECTL_TEST_DEPTH=20 to try twenty times as many."""

import json
from functools import reduce
from operator import getitem

import pytest
import yaml
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from support.depth import CHARACTERS, DEPTH
from support.world import World

from dectl.model.masking import MASK

PIPELINE = "pipelines/thumbnails.yaml"
FILES = st.sampled_from(
    ["dectl.yaml", PIPELINE, "functions/indexer.yaml", "triggers/new-photo.yaml"]
)
SIGNS = st.sampled_from(
    [
        *("{{", "}}", "{%", "%}", "{#", "{% endraw %}", "{{ bucket }}", "{{ [1] }}", "no", "1e3"),
        *("<<", "---", "&a", "*a", ": ", "- ", "null", "1.10", *"\n\r\t #'\"\\[{!\0\x85\u202e"),
    ]
)
TEXTS = st.lists(SIGNS | st.text(CHARACTERS, max_size=3), max_size=5).map("".join)
KEYS = TEXTS | st.sampled_from(
    ["name", "for_each", "vars", "var_files", "fixture", "secrets", "ignore", "tags", "config"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


def examples(count):
    return settings(
        max_examples=count * DEPTH,
        derandomize=True,
        deadline=None,
        phases=[Phase.explicit, Phase.generate],  # shrinking through the CLI takes minutes
        suppress_health_check=[HealthCheck.too_slow],
    )


@pytest.fixture(scope="module")
def project():
    with World() as world:
        yield world


def assert_objects_or_diagnostics(world, path, data):
    file = world.root / path
    original = file.read_bytes()
    file.write_bytes(data)
    try:
        run = world.dectl("validate -o json")
        assert run.code in (0, 1), run.output
        if run.code:
            assert any(found["severity"] == "error" for found in run.json["diagnostics"])
        else:
            assert world.dectl("render").code == 0
        assert "Traceback" not in run.output
    finally:
        file.write_bytes(original)


def places(value, path=()):
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield (*path, step)
            yield from places(value[step], (*path, step))


def rendered(world):
    return world.dectl("render -o json").json["objects"]


@examples(30)
@given(FILES, st.binary() | TEXTS.map(str.encode))
def test_any_bytes_give_objects_or_diagnostics(project, path, data):
    assert_objects_or_diagnostics(project, path, data)


@examples(30)
@given(FILES, st.integers(0, 1500), st.integers(0, 20), TEXTS)
def test_any_slip_in_the_text_gives_objects_or_diagnostics(project, path, at, cut, typed):
    text = project.read(path)
    at %= len(text)
    assert_objects_or_diagnostics(project, path, (text[:at] + typed + text[at + cut :]).encode())


@examples(50)
@given(FILES, VALUES, st.data())
def test_any_value_anywhere_gives_objects_or_diagnostics(project, path, value, data):
    document = yaml.safe_load(project.read(path))
    *parents, last = data.draw(st.sampled_from(list(places(document))))
    holder = reduce(getitem, parents, document)
    holder[data.draw(st.just(last) | KEYS) if isinstance(holder, dict) else last] = value
    assert_objects_or_diagnostics(project, path, yaml.safe_dump(document).encode())


@examples(20)
@given(TEXTS)
@example("{{ x }}\r\n{% endraw %}")
@example("\u202e")
def test_what_render_writes_reads_back_equal(text):
    with World(example=None) as world:
        trigger = {"name": "t", "cron_schedule": "5m", "description": f"{{{{ {'.' + text!r} }}}}"}
        world.write("t.yaml", yaml.safe_dump(trigger))
        objects = rendered(world)
        assert objects[0]["document"]["description"] in (f".{text}", MASK)
        world.write("t.yaml", world.dectl("render").stdout)
        assert rendered(world) == objects


@examples(4)
@given(st.lists(TEXTS, min_size=3, max_size=6), st.booleans())
def test_what_import_writes_reads_back_equal(texts, into_new_file):
    variables = [{"name": f"V{index}", "value": text} for index, text in enumerate(texts)]
    with World() as world:
        world.establish()
        field = "manifest.function_deployments.thumbnailer.config.environment_variables"
        world.ui.edit("pipeline/thumbnails", {field: variables})
        if into_new_file:
            (world.root / PIPELINE).unlink()
        world.commit()
        run = world.dectl("import pipeline/thumbnails")
        assert run.code == 0, run.output
        assert json.dumps(variables) in json.dumps(rendered(world))

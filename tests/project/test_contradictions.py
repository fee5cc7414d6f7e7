"""Entries of `moved`, `adopt` and `removed` that cannot be meant."""

import pytest
from support.fleet import declare_fleet
from support.world import World

HERE = "pipeline/scans-01"
HEAD = "project: fleet\nenvironments: {local: {url: 'sim:x.db'}}\n"


def move(old, new):
    return f"\n- {{from: {old}, to: {new}}}"


@pytest.fixture(scope="module")
def findings():
    with World(example=None) as world:
        declare_fleet(world, 1)

        def validate(text):
            world.write("dectl.yaml", HEAD + text)
            found = world.dectl("validate -o json").json["diagnostics"]
            return [each for each in found if each["file"] == "dectl.yaml"]

        yield validate


A, B = "pipeline/a", "pipeline/b"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("moved:" + move(A, A), 4, "onto itself"),
        ("moved:" + move(A, B) + move(B, A), 5, "in a circle"),
        ("moved:" + move("function/a", HERE), 4, "cannot become a pipeline"),
        ("moved:" + move(A, B) + move(B, HERE) + move(A, HERE), 6, "moved to both"),
        ("moved:" + move(HERE, A), 4, "pipelines/scans-01.yaml:1 still declares it"),
        ("moved:" + move(A, "pipeline/scans-1"), 4, f'Did you mean "{HERE}"'),
        ("moved:" + move(A, "pipeline/scans-2"), 4, "`removed: [pipeline/scans-2]`"),
        ("moved:" + move("pipeline/a*", HERE), 4, "one pipeline"),
        ("moved:" + move("secret/a", "secret/b"), 4, "cannot be"),
        (f"moved:\n- from: {A}", 4, "to is missing"),
        (f"moved: {{from: {A}, to: {HERE}}}", 3, "must be a list"),
        (f"removed: [{HERE}]", 3, "still declares it"),
        (f"removed: [{A}]\nmoved:" + move(A, HERE), 3, "both removed and moved"),
        (f"removed:\n- {A}\n- {{object: {A}, keep: true}}", 5, "with and without `keep`"),
        ("removed: [pipeline/*]", 3, "one address"),
        (f"adopt: [{{object: {HERE}, from: fleet/local}}]", 3, "this environment"),
        ("adopt: [pipeline/legacy-*]", 3, "matches nothing"),
    ],
)
def test_a_contradiction_names_its_line(findings, text, line, words):
    last = findings(text)[-1]
    assert last["line"] == line
    assert words in f"{last['message']} {last['hint']}"


@pytest.mark.parametrize(
    "text",
    [
        "moved:" + move(A, B) + move(B, HERE),
        "moved:" + move(A, HERE) + move(B, HERE) + move(B, HERE),
        f"adopt: [{A}]\nremoved: [{B}]\nmoved:" + move(A, B),
    ],
)
def test_entries_may_pile_up(findings, text):
    assert findings(text) == []

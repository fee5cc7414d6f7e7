"""A reference to something that does not exist fails the plan before any write."""

import pytest

PIPELINE = "pipelines/thumbnails.yaml"
FUNCTION = "functions/indexer.yaml"
INDEXER = "function_vrn: vast:dataengine:functions:indexer"
LINK = "destination: [thumbnailer]"
DEAD_LETTERS = "vast:dataengine:topics:sim/dead-letter"

MISTAKES = [
    ("unknown-function", PIPELINE, "functions:indexer", "functions:indexr"),
    ("unknown-trigger", PIPELINE, "triggers:new-photo", "triggers:uploads"),
    ("unknown-revision", PIPELINE, INDEXER, f"{INDEXER}\n      revision: 2"),
    ("unknown-revision", FUNCTION, "1.0.0", "1.0.0\ndefault_revision_number: 2"),
    ("unknown-cluster", PIPELINE, "{{ cluster }}", "west"),
    ("unknown-namespace", PIPELINE, "{{ namespace }}", "prod"),
    ("unknown-registry", FUNCTION, "{{ registry }}", "quay"),
    ("dead-letter-topic", PIPELINE, LINK, f"{LINK}\n      topic: {DEAD_LETTERS}"),
    (
        "dead-letter-topic",
        "triggers/new-photo.yaml",
        ".jpg",
        ".jpg\nbroker_name: sim\ntopic: dead-letter",
    ),
]


def refusal(world):
    """The one error that stops both plan and apply."""
    [error] = [d for d in world.plan(code=1).json["diagnostics"] if d["severity"] == "error"]
    assert not any(request.is_write for request in world.apply(code=1).requests)
    return error


@pytest.mark.parametrize(("code", "file", "old", "new"), MISTAKES, ids=[m[0] for m in MISTAKES])
def test_the_error_points_at_the_reference(each_world, code, file, old, new):
    each_world.edit(file, old, new)
    error = refusal(each_world)
    assert (error["code"], error["file"]) == (code, file)
    assert new.splitlines()[-1] in each_world.read(file).splitlines()[error["line"] - 1]


def test_a_registry_must_be_linked_to_the_namespace(each_world):
    each_world.holds(registries={"hub": ["default"]})
    each_world.edit(FUNCTION, "{{ registry }}", "hub")
    assert refusal(each_world)["code"] == "registry-not-linked"


def test_an_undeclared_function_is_used_but_never_written(world):
    world.holds(functions={"indexer": 3})
    world.remove(FUNCTION)
    world.edit(PIPELINE, INDEXER, f"{INDEXER}\n      revision: 4")
    assert refusal(world)["code"] == "unknown-revision"
    world.edit(PIPELINE, "revision: 4", "revision: 2")
    assert not any("indexer" in write for write in world.apply().wrote)
    assert world.simulator.running("thumbnails")["indexer"] == "indexer:v2"
    world.assert_converged()


def test_a_revision_that_the_same_plan_adds_may_be_pinned(world):
    world.establish()
    world.edit(FUNCTION, "1.0.0", "2.0.0")
    world.edit(PIPELINE, INDEXER, f"{INDEXER}\n      revision: 2")
    world.apply()
    assert world.simulator.running("thumbnails")["indexer"] == "media/indexer:2.0.0"

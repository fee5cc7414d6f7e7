"""A pin means an image: what rolls, and which revisions are added."""

import pytest
from support.planning import EMPTY, applied, function, git, pipeline, plan

from dectl.model.files.desired import IgnoreRule


def project(canary=None, settings=None, **fields):
    """Pipelines `a` and `b` use function `f`, and `a` may have a tag of its own."""
    a, b = pipeline("a", "function/f"), pipeline("b", "function/f")
    if canary:
        a.document["manifest"]["function_deployments"][0]["image_tag"] = canary
    return git(function("f", **fields), a, b, **settings or {})


def changed(history, **options):
    """Names of what the last project changes, with `+TAG` for each revision that it adds.

    A `?` follows one whose events are only looked at.
    """
    *earlier, last = history
    cluster = EMPTY
    for each in earlier:
        cluster = applied(each, cluster)
    return [
        "+".join([change.address.name, *(pin.image.image_tag for pin in change.new_images)])
        + "?" * (change.action == "verify")
        for change in plan(last, cluster, **options).changes
    ]


START, SECOND = project(), project(image_tag="2")
BEHIND = [START, SECOND, project("1", image_tag="2")]


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        pytest.param([START, project("2")], ["a+2"], id="start"),
        pytest.param([START, project("1")], [], id="the function's own tag"),
        pytest.param(BEHIND, ["a"], id="a tag that a revision holds"),
        pytest.param([*BEHIND, SECOND], ["a", "b?"], id="abort"),
        pytest.param([*BEHIND, project("1")], ["f", "a?", "b"], id="promote"),
        pytest.param([*BEHIND, START], ["f", "a?", "b"], id="promote and remove the line"),
        pytest.param([*BEHIND, project("1"), START], [], id="remove the line afterwards"),
        pytest.param([*BEHIND, project("1", image_tag="3")], ["f", "b"], id="release past it"),
        pytest.param(
            [*BEHIND, project("1", image_tag="2", artifact_source="moved")],
            ["f", "a+1", "b"],
            id="the source is part of the image",
        ),
        pytest.param([START, project(architecture="arm")], ["f", "a", "b"], id="so is the CPU"),
        pytest.param([project(architecture="arm"), START], ["f", "a", "b"], id="even if dropped"),
        pytest.param([project(publish=False), START], ["f"], id="publishing rolls nothing"),
        pytest.param(
            [project(publish=False), *BEHIND[1:]], ["a+1"], id="an unpublished one is not reused"
        ),
        pytest.param(
            [START, project("2", image_tag="2", default_revision_number=1)],
            ["f", "a"],
            id="a tag wins over the default",
        ),
        pytest.param(
            [START, SECOND, START, project(default_revision_number=1)],
            ["f"],
            id="a default with the image that runs",
        ),
    ],
)
def test_what_changes(history, expected):
    assert changed(history) == expected


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        (("pipeline/a",), ["a"]),
        (("pipeline/a", "function/f"), ["f", "a"]),
        ((), ["f", "a", "b"]),
    ],
)
def test_a_rollback_of_pipelines_moves_a_function_only_if_it_is_named(targets, expected):
    assert changed([START, SECOND, START], rollback=True, targets=targets) == expected


def test_a_canary_is_refused_where_the_cluster_decides_the_tag():
    ignoring = project("2", {"ignore": (IgnoreRule("function/f", "image_*"),)})
    assert [found.code for found in plan(ignoring).diagnostics] == ["ignored-image-tag"]

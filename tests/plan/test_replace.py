"""`--replace` and `destroy --target`."""

import pytest
from support import planning
from support.faults import KILLED, Fault, FaultyWrite
from support.planning import applied, edited, function, git, pipeline, schedule, unstamped
from support.tenant import assert_blocked, create_foreign_pipeline

P, F, T = "pipeline/p", "function/f", "trigger/t"
PIPELINE, INDEXER, NIGHTLY = "pipeline/thumbnails", "function/indexer", "trigger/nightly-reindex"


def ours(*more, **settings):
    return git(function("f"), schedule("t"), pipeline("p", F, T), *more, **settings)


LIVE = applied(ours())
SHARED = applied(git(pipeline("theirs", F), owner=planning.THEM), LIVE)
GUARDED = ours(protect=(P,))


@pytest.mark.parametrize(
    ("desired", "cluster", "asked", "options", "expected"),
    [
        (ours(), LIVE, P, {}, {P: "replace"}),
        (ours(), LIVE, F, {}, {F: "replace", P: "replace"}),
        (ours(pipeline("q", F)), LIVE, "pipeline/q", {}, {"pipeline/q": "create"}),
        (ours(), SHARED, F, {}, {F: "in-use", P: "skipped"}),
        (ours(), LIVE, T, {"targets": (T,)}, {T: "in-use"}),
        (GUARDED, LIVE, P, {}, {P: "protected"}),
        (ours(), applied(GUARDED), P, {}, {P: "protected"}),
        (GUARDED, applied(GUARDED), T, {}, {T: "in-use", P: "protected"}),
        (ours(), edited(LIVE, P), P, {}, {P: "drift"}),
        (ours(), edited(LIVE, P), P, {"overwrite_drift": True}, {P: "replace"}),
        (ours(), unstamped(LIVE, P), P, {}, {P: "unowned"}),
        (ours(), edited(LIVE, F), T, {}, {T: "skipped", F: "drift", P: "skipped"}),
    ],
)
def test_what_a_replacement_takes_along_and_what_stops_it(
    desired, cluster, asked, options, expected
):
    made = planning.plan(desired, cluster, replace=(asked,), **options)
    stopped = made.stopped_by()
    assert expected == {
        str(c.address): c.block.guard
        if c.block
        else "skipped"
        if c.address in stopped
        else c.action
        for c in made.changes
    }


def test_a_pin_shows_the_image_that_it_had_before_its_function_was_replaced():
    desired = git(function("f", image_tag="2"), schedule("t"), pipeline("p", F, T))
    *_, user = planning.plan(desired, LIVE, replace=(F,)).changes
    (pin,) = (field for field in user.fields if field.after_note)
    assert (pin.before_note, pin.after_note) == ("1", "2")


def test_it_is_the_way_through_immutable_also_from_a_saved_plan(world):
    world.holds(clusters={"sim": ["dev", "other"]})
    world.establish()
    path = world.root / "pipelines/thumbnails.yaml"
    lines = path.read_text().splitlines()
    path.write_text(
        "\n".join("namespace: other" if s.startswith("namespace:") else s for s in lines)
    )
    assert f"--replace {PIPELINE}" in assert_blocked(world, PIPELINE, "immutable").output
    page = world.dectl(f"plan --replace {PIPELINE} --out saved.plan -o markdown").stdout
    assert "Deletions (1)" in page
    assert world.dectl("apply saved.plan").code == 0
    assert world.ui.read(PIPELINE)["namespace"] == "other"
    world.assert_converged()


def test_a_pipeline_is_gone_before_what_it_uses_is_replaced(world):
    world.establish()
    world.configure("delete-in-use-refused")
    before = {each: world.ui.read(each)["guid"] for each in (PIPELINE, INDEXER, NIGHTLY)}
    run = world.apply(f"--replace {INDEXER} --replace {NIGHTLY}")
    assert next(w for w in run.wrote if "dectl-trial" not in w) == "DELETE pipelines/thumbnails"
    assert all(world.ui.read(each)["guid"] != guid for each, guid in before.items())
    world.assert_converged()


@pytest.mark.parametrize("write", range(2, 6))
def test_a_plain_apply_finishes_a_killed_replacement(world, write):
    world.establish()
    with world.wrapped(FaultyWrite(Fault.KILL, write)):
        world.apply(f"--replace {NIGHTLY}", code=KILLED)
    world.dectl("unlock --yes")
    world.apply()
    assert world.ui.read(PIPELINE)["status"] == "Ready"
    assert world.plan().json["changes"] == []


def test_a_misspelt_address_is_an_error(world):
    run = world.apply("--replace pipeline/thumbnail", code=1)
    assert PIPELINE in run.stderr


def test_destroy_takes_only_its_targets(world):
    world.establish()
    assert world.dectl(f"destroy --yes --target {INDEXER}").code == 3
    assert world.dectl("destroy --yes --target pipeline/nothing").code == 1
    run = world.dectl(f"destroy --yes --target {PIPELINE}")
    assert (run.code, run.wrote) == (0, ["DELETE pipelines/thumbnails"])
    assert "the next apply creates it again" in run.stderr


def test_a_pipeline_stays_up_if_what_it_uses_cannot_be_replaced(world):
    world.establish()
    create_foreign_pipeline(world)
    assert assert_blocked(world, INDEXER, "in-use", f"--replace {INDEXER}").wrote == []

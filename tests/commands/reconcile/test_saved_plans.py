"""`plan --out` and `apply PLANFILE`."""

import pytest

PIPELINE = "pipeline/thumbnails"
TIMEOUT = "manifest.function_deployments.thumbnailer.resources.timeout"


@pytest.fixture
def saved(world):
    """A running project, and a saved plan that releases a new thumbnailer."""
    world.establish()
    world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    world.plan("--out review.plan")
    return world


def test_a_saved_plan_applies_without_asking(saved):
    assert saved.dectl("apply review.plan").code == 0
    assert saved.simulator.running("thumbnails")["thumbnailer"] == "media/thumbnailer:1.1.0"
    saved.assert_converged()


def test_it_holds_no_bodies(saved):
    assert "1.1.0" not in saved.read("review.plan")


@pytest.mark.parametrize(
    ("move", "named"),
    [
        (
            lambda w: w.edit("functions/thumbnailer.yaml", "1.1.0", "1.2.0"),
            "function/thumbnailer is now",
        ),
        (
            lambda w: w.edit("triggers/nightly-reindex.yaml", "0 3", "0 4"),
            "trigger/nightly-reindex now",
        ),
        (lambda w: w.ui.edit(PIPELINE, {TIMEOUT: 5}), f"{PIPELINE} changed on the cluster"),
        (
            lambda w: w.ui.edit("function/indexer", {"image_tag": "9"}),
            "function/indexer changed on",
        ),
        (lambda w: w.edit("dectl.yaml", "local.db", "other.db"), "its url was sim:.dectl/local.db"),
        (lambda w: w.apply(), "function/thumbnailer changed on the cluster"),
    ],
)
def test_a_stale_plan_is_refused_naming_what_moved(saved, move, named):
    move(saved)
    run = saved.dectl("apply review.plan")
    assert (run.code, run.writes) == (1, [])
    assert named in run.stderr


def test_a_comment_does_not_make_it_stale(saved):
    saved.edit("functions/indexer.yaml", "name: indexer", "name: indexer # search")
    assert saved.dectl("apply review.plan").code == 0


def test_it_brings_its_own_flags_and_variables(world):
    world.plan("--out review.plan --target trigger/new-photo --var bucket=scans")
    assert world.dectl("apply review.plan --prune").code == 1
    run = world.dectl("apply review.plan")
    assert [write.body["config"]["source_bucket_name"] for write in run.writes] == ["scans"]


def test_a_variable_that_becomes_a_credential_is_not_saved(world):
    world.edit("pipelines/thumbnails.yaml", "THUMBNAIL_SIZE", "DB_PASSWORD")
    world.edit("pipelines/thumbnails.yaml", '"256"', '"x{{ word }}"')
    world.plan("--out review.plan --var word=hunter2")
    assert "hunter2" not in world.read("review.plan")
    assert "--var word=VALUE" in world.dectl("apply review.plan").stderr
    assert world.dectl("apply review.plan --var word=other").code == 1
    assert world.dectl("apply review.plan --var word=hunter2").code == 0


def test_a_digit_inside_a_credential_masks_only_that_credential(world):
    world.edit("pipelines/thumbnails.yaml", "THUMBNAIL_SIZE", "DB_PASSWORD")
    world.edit("pipelines/thumbnails.yaml", '"256"', '"hunter-{{ n }}"')
    run = world.plan("--out review.plan --var n=7 --var bucket=7")
    assert "hunter" not in run.output + world.read("review.plan")
    assert world.dectl("apply review.plan").code == 0


def test_a_plan_saved_as_json_is_not_taken_for_a_project_file(saved):
    saved.plan("--out plan.json")
    assert saved.dectl("apply plan.json").code == 0


@pytest.mark.parametrize(
    "text", ["", "[]", "name: x", '{"format": "dectl-plan", "format_version": 1}']
)
def test_another_file_is_not_a_plan(world, text):
    world.write("review.plan", text)
    run = world.dectl("apply review.plan")
    assert (run.code, run.requests) == (1, [])
    assert "this is not a plan file" in run.stderr


def test_a_newer_format_asks_for_an_upgrade(saved):
    saved.edit("review.plan", '"format_version": 1', '"format_version": 2')
    assert "Upgrade dectl" in saved.dectl("apply review.plan").stderr


def test_out_never_overwrites_another_file(world):
    before = world.read("functions/indexer.yaml")
    world.plan("--out functions/indexer.yaml", code=1)
    assert world.read("functions/indexer.yaml") == before


def test_a_plan_file_does_not_make_the_commit_dirty(world):
    sha = world.commit()
    world.plan("--out plan.json")
    assert world.dectl("apply plan.json").code == 0
    assert f"dectl.v1.commit:{sha[:12]}" in world.ui.read(PIPELINE)["tags"]


@pytest.mark.parametrize(
    "damage", ['"prune": "no"', '"purge": true', '"targets": [5]', '"prune": false, "targets": 5']
)
def test_damaged_options_are_refused(saved, damage):
    saved.edit("review.plan", '"prune": false', damage)
    assert "this is not a plan file" in saved.dectl("apply review.plan").stderr

"""`rollback`, `plan --ref`, `--rollback-on-failure` and `history`."""

import shlex

import pytest

PIPELINE = "pipeline/thumbnails"
FUNCTION_FILE = "functions/thumbnailer.yaml"


def image(world):
    return world.simulator.running("thumbnails")["thumbnailer"].partition(":")[2]


def release(world, old, new, options="", code=0):
    world.edit(FUNCTION_FILE, old, new)
    sha = world.commit(f"Release {new}")
    run = world.apply(options, code=code)
    world.settle()
    return sha, run


def roll_back(world, arguments, code=0):
    run = world.dectl(f"rollback --yes {arguments}")
    assert run.code == code, run.output
    world.settle()
    return run


@pytest.fixture
def first(world):
    """The sha of a first release, which runs."""
    world.holds(images={"media/thumbnailer:bad": "crashes", "media/thumbnailer:slow": "hangs"})
    world.write(".gitignore", ".dectl/\n")
    sha = world.commit("Start")
    world.establish()
    return sha


def test_a_pipeline_returns_to_its_previous_ready_commit_not_the_previous_commit(world, first):
    release(world, "1.0.0", "1.1.0")
    release(world, "1.1.0", "bad", code=3)
    release(world, "bad", "slow", "--timeout 20", code=3)
    head = world.git("rev-parse", "HEAD")
    roll_back(world, PIPELINE)
    assert image(world) == "1.1.0"
    assert (world.git("rev-parse", "HEAD"), world.git("status", "--porcelain")) == (head, "")
    assert "already rolled back" in roll_back(world, PIPELINE, code=1).stderr


def test_the_printed_command_makes_the_branch_agree(world, first):
    world.edit("dectl.yaml", "bucket: photos", "bucket: scans")
    world.edit("dectl.yaml", "environments:", "environments:\n  added: {url: 'sim:added.db'}")
    release(world, "1.0.0", "1.1.0")
    step = roll_back(world, f"--to {first} -o json").json["next_step"]
    blocked = {change["blocked_by"] for change in world.plan().json["changes"]}
    assert blocked == {"hold"}
    assert "held by a rollback" in world.dectl("status").stdout
    restore, set_back = (shlex.split(command)[1:] for command in step.split(" && "))
    world.git(*restore)
    assert world.dectl(set_back).code == 0
    assert "added.db" in world.read("dectl.yaml")
    world.commit("Revert")
    world.apply()
    assert image(world) == "1.0.0"
    assert not any(each["held"] for each in world.dectl("status -o json").json["objects"])
    world.assert_converged()


def test_it_never_deletes_and_takes_the_connection_from_today(world, first):
    world.write("triggers/hourly.yaml", {"name": "hourly", "cron_schedule": "0 * * * *"})
    world.edit("dectl.yaml", "    url: sim:.dectl/local.db", "    prune: true\n    url: sim:new.db")
    release(world, "1.0.0", "1.1.0")
    run = roll_back(world, f"--to {first}")
    assert "sim:new.db" in run.stderr
    assert "A rollback never deletes" in run.stderr
    assert world.ui.read("trigger/hourly")


def test_it_works_while_the_working_tree_is_broken(world, first):
    release(world, "1.0.0", "1.1.0")
    world.write(FUNCTION_FILE, "artifact_source: [")
    roll_back(world, PIPELINE)
    assert image(world) == "1.0.0"


def test_from_a_monorepo_subfolder_on_a_detached_head(world):
    names = [path.name for path in world.root.iterdir()]
    (world.root / "teams/media").mkdir(parents=True)
    for name in names:
        (world.root / name).rename(world.root / "teams/media" / name)
    for old, new in (("1.0.0", "1.0.1"), ("1.0.1", "1.1.0")):
        world.edit(f"teams/media/{FUNCTION_FILE}", old, new)
        world.commit()
        world.apply("-C teams/media")
    world.git("checkout", "--quiet", "--detach")
    run = roll_back(world, f"{PIPELINE} -C teams/media/pipelines")
    assert image(world) == "1.0.1"
    assert f"-- teams/media/{FUNCTION_FILE}" in run.stdout


def test_a_shallow_clone_applies_but_must_fetch_to_roll_back(world, first):
    world.edit(FUNCTION_FILE, "1.0.0", "1.1.0")
    world.commit()
    clone = world.scratch / "clone"
    world.git("clone", "--quiet", "--depth=1", world.root.as_uri(), str(clone))
    world.apply(f"-C {clone}")
    run = roll_back(world, f"{PIPELINE} -C {clone}", code=1)
    assert "git fetch --unshallow" in run.stderr
    assert "git fetch --unshallow" in world.dectl(f"history -C {clone}").stderr


@pytest.mark.parametrize("arguments", [PIPELINE, "--to HEAD~1"])
def test_outside_git_it_says_so(world, arguments):
    world.establish()
    run = roll_back(world, arguments, code=1)
    assert "Git repository" in run.stderr
    assert run.writes == []


def test_plan_ref_reads_a_commit_and_can_be_saved(world, first):
    release(world, "1.0.0", "1.1.0")
    assert world.plan("--ref HEAD").actions == {}
    assert world.plan("--ref HEAD~1").json["changes"][0]["blocked_by"] == "older-commit"
    assert set(world.plan("--ref HEAD~1 --allow older-commit --out old.plan").actions) == {
        "function/thumbnailer",
        PIPELINE,
    }
    assert world.dectl("apply old.plan").code == 0
    assert image(world) == "1.0.0"


@pytest.mark.parametrize("tag", ["bad", "slow"])
def test_rollback_on_failure_restores_what_was_ready(world, first, tag):
    world.configure("failed-deploy-stops-old")
    _, run = release(world, "1.0.0", tag, "--rollback-on-failure --timeout 30", code=3)
    assert "rolled back to the manifest of revision 1" in run.stdout
    assert (image(world), world.ui.read(PIPELINE)["status"]) == ("1.0.0", "Ready")
    assert f"dectl.v1.commit:{first[:12]}" in world.ui.read(PIPELINE)["tags"]
    blocked = {change["address"]: change["blocked_by"] for change in world.plan().json["changes"]}
    assert blocked == {"function/thumbnailer": "hold", PIPELINE: "hold"}


def test_rollback_on_failure_passes_over_a_revision_that_was_not_ready(world, first):
    release(world, "1.0.0", "bad", code=3)
    _, run = release(world, "bad", "slow", "--rollback-on-failure --timeout 30", code=3)
    assert "rolled back to the manifest of revision 1" in run.stdout
    assert image(world) == "1.0.0"


def test_rollback_on_failure_restores_nothing_if_no_revision_was_ready(world):
    world.holds(images={"media/thumbnailer:bad": "crashes"})
    _, run = release(world, "1.0.0", "bad", "--rollback-on-failure --timeout 30", code=3)
    assert "no earlier good revision" in run.stdout
    assert "PUT pipelines/thumbnails" not in run.wrote


def test_history_lists_the_commits_that_changed_an_object_or_what_it_follows(world, first):
    world.edit(FUNCTION_FILE, "1.0.0", "1.1.0")
    world.commit("Release")
    world.edit(FUNCTION_FILE, "Resizes a photo", "Shrinks a photo")
    world.commit("Reword")
    world.edit("pipelines/thumbnails.yaml", "timeout: 60", "timeuot: 90")
    world.commit("Break")
    world.edit("pipelines/thumbnails.yaml", "timeuot", "timeout")
    world.commit("Mend")
    run = world.dectl(f"history {PIPELINE} -o json")
    assert run.requests == []
    assert [
        (commit["subject"], commit["changes"] and [c["address"] for c in commit["changes"]])
        for commit in run.json["commits"]
    ] == [
        ("Mend", [PIPELINE]),
        ("Break", None),
        ("Release", ["function/thumbnailer", PIPELINE]),
        ("Start", [PIPELINE]),
    ]
    assert 'image_tag: "1.0.0" -> "1.1.0"' in world.dectl("history").stdout


def test_a_pattern_rolls_back_the_pipelines_that_have_a_past(world, first):
    text = world.read("pipelines/thumbnails.yaml")
    world.write("pipelines/new.yaml", text.replace("name: thumbnails", "name: new"))
    release(world, "1.0.0", "1.1.0")
    assert "matches no pipeline" in roll_back(world, "pipeline/x*", code=1).stderr
    run = roll_back(world, "pipeline/*")
    assert image(world) == "1.0.0"
    assert "pipeline/new has no previous commit" in run.stderr


def test_a_second_rollback_says_how_to_go_further_back(world, first):
    release(world, "1.0.0", "1.1.0")
    release(world, "1.1.0", "1.2.0")
    roll_back(world, PIPELINE)
    hint = roll_back(world, PIPELINE, code=1).stderr.split("`dectl rollback ")[1].split("`")[0]
    roll_back(world, hint.replace("COMMIT", first))
    assert image(world) == "1.0.0"

"""`require`, the older-commit guard, and what plans and drift say of them."""

import pytest
from git import Git
from support.team import Team

import dectl
from dectl.workspace.host import Host

PIPELINE, FILE = "pipeline/thumbnails", "pipelines/thumbnails.yaml"


def start(world, **require):
    if require:
        with world.document("dectl.yaml") as config:
            config["environments"]["local"]["require"] = require
    first = world.commit()
    world.establish()
    return first


def describe(world, text):
    with world.document(FILE) as pipeline:
        pipeline["description"] = text


def release(world, text):
    describe(world, text)
    sha = world.commit(text)
    world.apply()
    return sha


def refused(run):
    assert (run.code, [each for each in run.requests if each.is_write]) == (1, []), run.output
    return run.output


def blocked(world, options=""):
    changes = world.plan(options).json["changes"]
    return {each["address"]: each["blocked_by"] for each in changes if each["blocked_by"]}


def lose_unreachable_commits(world):
    world.git("reflog", "expire", "--expire=now", "--all")
    world.git("prune", "--expire=now")


def test_a_branch_can_be_planned_but_applied_only_once_it_is_the_required_tip(world):
    start(world, branch="main")
    world.git("checkout", "-b", "topic/main")
    describe(world, "proposed")
    world.commit()
    assert world.plan("--fail-on-blocked --detailed-exitcode", code=2).json["diagnostics"] == []
    assert "apply would refuse" in world.plan("--out review.plan").output
    world.git("update-ref", "refs/remotes/origin/topic/main", "HEAD")
    for command in ("apply", "apply --yes", "apply review.plan"):
        assert "takes only the tip of main" in refused(world.dectl(command))
    world.git("checkout", "--detach")
    world.git("branch", "-D", "main")
    assert "no such branch" in refused(world.dectl("apply --yes"))
    world.git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert world.dectl("apply review.plan").code == 0
    world.assert_converged()


def test_the_api_applies_the_required_ref_whatever_is_checked_out(world):
    first = start(world, branch="main", clean=True)
    describe(world, "merged")
    world.commit()
    world.git("checkout", "--detach", first)
    describe(world, "scribbled")
    host = Host(environ={}, cwd=world.root, clock=world.clock, backends=world.backends)
    with dectl.Workspace(host=host) as workspace:
        with pytest.raises(dectl.DectlError) as failure:
            dectl.apply_plan(workspace, dectl.make_plan(workspace))
        codes = [found.code for found in failure.value.diagnostics]
        assert codes == ["require-branch", "require-clean"]
        assert dectl.apply_plan(workspace, dectl.make_plan(workspace, ref="main")).succeeded
    assert world.plan("--ref main").json["changes"] == []


def test_clean_refuses_what_no_commit_holds_but_not_a_rollback_or_a_destroy(world):
    first = start(world, clean=True)
    release(world, "second")
    assert "--var sets bucket" in refused(world.dectl("apply --yes --var bucket=other"))
    describe(world, "scribbled")
    assert "uncommitted" in refused(world.dectl("apply --yes"))
    assert world.dectl(f"rollback --yes --to {first}").code == 0
    assert world.dectl("destroy --yes --release-hold").code == 0
    world.remove(".git")
    assert "takes only commits" in refused(world.dectl("apply --yes"))


def test_an_older_commit_is_blocked_without_require(world):
    first = start(world)
    second = release(world, "second")
    world.git("checkout", "--detach", first)
    run = world.apply(code=3)
    assert f"applied from {second[:12]}, which is newer than {first[:12]}" in run.output
    assert run.writes == []
    world.apply("--allow older-commit")
    world.assert_converged()


def test_a_stale_clone_neither_prunes_a_renamed_pipeline_nor_brings_back_its_twin(world):
    first = start(world, branch="main")
    with world.document(FILE) as pipeline:
        pipeline["name"] = "previews"
    Team(world).commit()
    world.apply("--prune")
    world.git("reset", "--hard", first)
    lose_unreachable_commits(world)
    assert blocked(world) == {PIPELINE: "older-commit"}
    world.plan("--fail-on-blocked --detailed-exitcode", code=3)
    run = world.apply("--prune", code=3)
    assert (run.writes, "which this clone lacks" in run.output) == ([], True)


@pytest.mark.parametrize(
    ("entry", "way_out"),
    [
        ({"removed": [{"object": PIPELINE, "keep": True}]}, f"dectl forget {PIPELINE} -e local"),
        ({"moved": [{"from": PIPELINE, "to": "pipeline/previews"}]}, "must stay until"),
    ],
)
def test_a_stale_clone_is_never_told_to_destroy_what_should_run(world, entry, way_out):
    first = start(world, branch="main")
    describe(world, "second")
    Team(world).commit()
    world.apply()
    world.git("reset", "--hard", first)
    with world.document(FILE) as pipeline, world.document("dectl.yaml") as config:
        pipeline["name"] = "previews"
        config.update(entry)
    world.commit()
    run = world.apply(code=3)
    assert (run.writes, way_out in run.output, "destroy" in run.output) == ([], True, False)


def test_a_squash_merge_and_a_force_push_pass(world):
    first = start(world, clean=True)
    release(world, "second")
    world.git("commit", "--amend", "-m", "Squashed")
    release(world, "third")
    world.git("reset", "--hard", first)
    describe(world, "rewritten")
    Team(world).commit()
    world.apply()
    assert world.ui.form(PIPELINE)["description"] == "rewritten"
    world.assert_converged()


def test_a_hold_from_a_side_branch_ends_once_git_agrees(world):
    start(world, branch="main")
    world.git("checkout", "-b", "hotfix")
    describe(world, "fixed")
    world.commit("Hotfix")
    assert world.dectl("rollback --yes --to hotfix").code == 0
    world.git("checkout", "main")
    world.write("notes.txt", "so that no commit here has the hotfix's files")
    release(world, "fixed")
    world.assert_converged()


@pytest.mark.parametrize("require", [{}, {"branch": "main"}])
def test_a_shallow_clone_of_the_tip_passes(world, require):
    start(world, **require)
    describe(world, "second")
    world.write(".git/shallow", world.commit() + "\n")
    run = world.plan("--fail-on-blocked")
    assert ("--unshallow" in run.output, run.json["diagnostics"]) == (False, [])
    world.remove(".git/shallow")
    assert blocked(world) == {}


def test_history_is_read_only_for_a_change_and_once_for_all_objects(world, monkeypatch):
    start(world, branch="main")
    release(world, "second")
    commands, execute = [], Git.execute

    def recorded(self, command, **options):
        if not options.get("as_process") or "cat-file" not in command:  # not the reading of a ref
            commands.extend(command)
        return execute(self, command, **options)

    world.commit()
    monkeypatch.setattr(Git, "execute", recorded)
    world.plan()
    history = {"cat-file", "rev-list", "for-each-ref", "merge-base"}
    assert not history.intersection(commands)
    describe(world, "third")
    world.edit("dectl.yaml", "bucket: photos", "bucket: pictures")
    assert blocked(world) == {}
    assert [word for word in commands if word in history] == ["merge-base"]


def test_drift_lists_an_uncommitted_apply_until_a_commit_holds_it(world):
    first = start(world)
    describe(world, "scribbled")
    world.apply()
    listed = [{"address": PIPELINE, "commit": f"{first[:12]}-dirty"}]
    assert world.dectl("drift -o json").json["uncommitted"] == listed
    world.git("restore", ".")
    run = world.dectl("drift")
    assert (run.code, "Applied from uncommitted files" in run.output) == (0, True)
    describe(world, "scribbled")
    world.commit()
    assert world.dectl("drift -o json").json["uncommitted"] == []

"""One `Workspace`, used again and again, sees the project as it is."""

import gc
import subprocess
import sys
import weakref
from pathlib import Path

import pytest

import dectl


@pytest.fixture(autouse=True)
def applied(workspace):
    assert dectl.apply_plan(workspace, dectl.make_plan(workspace)).succeeded


def test_each_plan_reads_the_files_variables_and_commit_afresh(world, workspace):
    world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    world.edit("dectl.yaml", "bucket: photos", "bucket: scans")
    sha = world.commit()
    plan = dectl.make_plan(workspace)
    assert plan.desired.commit == (sha, False)
    assert {change.address.kind for change in plan.changes} >= {"function", "trigger"}
    assert dectl.apply_plan(workspace, plan).succeeded
    world.assert_converged()

    world.write("pipelines/broken.yaml", "function_deployments: [")
    assert "yaml-syntax" in [found.code for found in dectl.validate(workspace).diagnostics]


def test_the_connection_lasts_as_long_as_the_settings(world, workspace):
    backend = workspace.backend
    assert dectl.make_plan(workspace).changes == ()
    assert workspace.backend is backend
    world.edit("dectl.yaml", "sim:.dectl/local.db", "nowhere:else")
    with pytest.raises(dectl.DectlError, match="nowhere"):
        dectl.make_plan(workspace)


def test_a_clone_is_not_applied_without_git(world):
    command = [sys.executable, "-m", "dectl", "apply", "--yes"]
    done = subprocess.run(command, cwd=world.root, env={"PATH": ""}, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "git is not on PATH" in done.stderr


def test_drift_and_status_read_the_files_afresh(world, workspace):
    assert dectl.check_drift(workspace).not_applied == {}
    world.edit("dectl.yaml", "bucket: photos", "bucket: scans")
    assert "trigger/new-photo" in map(str, dectl.check_drift(workspace).not_applied)
    world.edit("dectl.yaml", "bucket: scans", "bucket: photos")
    assert [each for each in dectl.get_status(workspace) if each.pending] == []
    world.ui.edit("pipeline/thumbnails", {"description": "By hand"})
    [finding] = dectl.check_drift(workspace).findings
    assert (str(finding.address), finding.problem) == ("pipeline/thumbnails", "edited")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_rounds_leave_no_plan_file_or_process_behind(world, workspace):
    def one_round(number):
        world.edit("functions/thumbnailer.yaml", f"1.{number}.0", f"1.{number + 1}.0")
        plan = dectl.make_plan(workspace, ref=world.commit())
        assert dectl.apply_plan(workspace, plan).succeeded
        assert dectl.check_drift(workspace).findings == ()
        assert dectl.plan_rollback(workspace, ["pipeline/thumbnails"]).has_work
        return weakref.ref(plan.desired), weakref.ref(plan.observed), weakref.ref(workspace.project)

    def held():
        children = Path("/proc/thread-self/children").read_text().split()
        files = (str(each.resolve()) for each in Path("/proc/self/fd").iterdir())
        return {*children, *(each for each in files if "pipe:" in each or str(world.root) in each)}

    gc.collect()
    before = held()
    earlier = [*one_round(0), *one_round(1)]
    one_round(2)
    assert held() <= before
    gc.collect()
    assert [each() for each in earlier] == [None] * len(earlier)

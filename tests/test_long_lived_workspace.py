"""One `Workspace`, used again and again, sees the project as it is."""

import subprocess
import sys

import pytest

import dectl
from dectl.workspace.host import Host


@pytest.fixture
def workspace(world):
    world.commit()
    host = Host(environ={}, cwd=world.root, clock=world.clock, backends=world.backends)
    with dectl.Workspace(host=host) as workspace:
        assert dectl.apply_plan(workspace, dectl.make_plan(workspace)).succeeded
        yield workspace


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


def test_a_missing_git_says_what_is_lost(world):
    world.commit()
    command = [sys.executable, "-m", "dectl", "apply", "--yes"]
    done = subprocess.run(command, cwd=world.root, env={"PATH": ""}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "no commit is stamped" in done.stderr

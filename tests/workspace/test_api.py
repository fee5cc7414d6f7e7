"""The public names, and applies that a program watches, cancels or aims at the wrong place."""

import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.faults import KILLED, Fault, FaultyWrite, is_write, once

import dectl
from dectl.backend.clock import Clock


def leases(world):
    return [row for row in world.ui.rows("pipelines") if row["name"].startswith("dectl-lease-")]


def writes(world):
    return [request for request in world.requests if request.is_write]


def test_importing_dectl_imports_nothing_else_of_it():
    program = "import sys, dectl; print([name for name in sys.modules if 'dectl.' in name])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


def test_only_the_listed_names_exist():
    assert set(dectl.__all__) <= set(dir(dectl))
    with pytest.raises(AttributeError, match="'dectl' has no attribute 'make_plans'"):
        _ = dectl.make_plans


def test_progress_ends_each_change_once(workspace):
    plan, steps = dectl.make_plan(workspace), []
    assert dectl.apply_plan(workspace, plan, on_progress=steps.append).succeeded
    ended = [step for step in steps if step.result]
    assert sorted(step.address for step in ended) == sorted(each.address for each in plan.changes)
    assert (ended[-1].finished, ended[-1].total) == (len(plan.changes), len(plan.changes))


@pytest.mark.parametrize("during", ["pipelines", "functions", "triggers", "deploy"])
def test_a_cancelled_apply_releases_its_lease_and_a_rerun_finishes(world, workspace, during):
    cancel, options = threading.Event(), dectl.ApplyOptions(parallelism=1)
    plan, earlier = dectl.make_plan(workspace), []

    def stop():
        earlier.extend(writes(world))
        cancel.set()

    watch = once(lambda request: is_write(request) and during in request.path.split("/"), stop)
    with world.wrapped(watch), ThreadPoolExecutor(1) as pool:
        applied = pool.submit(dectl.apply_plan, workspace, plan, options, cancel=cancel).result()
    assert (applied.interrupted, applied.succeeded) == (True, False)
    _in_flight, *later = writes(world)[len(earlier) :]
    assert [request.method for request in later] == ["DELETE"]
    world.settle()
    assert leases(world) == []
    assert dectl.apply_plan(workspace, dectl.make_plan(workspace)).succeeded
    world.assert_converged()


def test_an_apply_that_is_cancelled_beforehand_writes_nothing(world, workspace):
    cancel = threading.Event()
    cancel.set()
    applied = dectl.apply_plan(workspace, dectl.make_plan(workspace), cancel=cancel)
    assert {outcome.result for outcome in applied.outcomes} == {"not started"}
    assert (applied.interrupted, writes(world)) == (True, [])


@pytest.mark.parametrize("has_work", [True, False])
def test_cancelling_wakes_the_wait_for_a_lease(world, workspace, monkeypatch, has_work):
    world.apply()
    world.settle()
    world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    with world.wrapped(FaultyWrite(Fault.KILL, 1)):
        world.apply(code=KILLED)
    if not has_work:  # then it waits to see whether that run has started a rollout
        world.git("checkout", ".")
    plan, earlier, cancel = dectl.make_plan(workspace), writes(world), threading.Event()

    def sleep_until_woken(_, wake):
        threading.Thread(target=cancel.set).start()
        Clock().sleep(3600, wake)

    monkeypatch.setattr(world.clock, "sleep", sleep_until_woken)
    assert plan.has_work == has_work
    assert dectl.apply_plan(workspace, plan, cancel=cancel).interrupted
    assert (writes(world), len(leases(world))) == (earlier, 1)


@pytest.mark.parametrize(
    ("folder", "environment"), [("../copy", "local"), (".", "twin"), (".", "local")]
)
def test_another_workspace_refuses_a_plan(world, workspace, host, folder, environment):
    plan = dectl.make_plan(workspace)
    shutil.copytree(world.root, world.scratch / "copy")
    with world.document("dectl.yaml") as settings:
        local = settings["environments"]["local"]
        settings["environments"] = {"twin": dict(local), "local": local | {"tenant": "other"}}
    other = dectl.Workspace(folder, environment, host=host)
    with other, pytest.raises(dectl.DectlError) as refusal:
        dectl.apply_plan(other, plan)
    assert [found.code for found in refusal.value.diagnostics] == ["other-workspace"]
    assert writes(world) == []


def test_the_same_workspace_opened_again_takes_a_plan(workspace, host):
    with dectl.Workspace(host=host) as again:
        assert dectl.apply_plan(again, dectl.make_plan(workspace)).succeeded

"""Applies exclude each other, and none overwrites an edit that it has not seen."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.faults import KILLED, Fault, FaultyWrite, is_write, once
from support.run import Stream

from dectl.apply.lease import LEASE_SECONDS

PIPELINE = "pipeline/thumbnails"
HOUR = 3600


def leases(world):
    return [row for row in world.ui.rows("pipelines") if row["name"].startswith("dectl-lease-")]


def leave_a_lease(world):
    with world.wrapped(FaultyWrite(Fault.KILL, 1)):
        world.apply(code=KILLED, env={"CI_JOB_URL": "job-41"})


def writes_to(collection):
    return lambda request: is_write(request) and collection in request.path.split("/")


@pytest.mark.usefixtures("every_core")
def test_three_applies_started_together_deploy_once(world, monkeypatch):
    sleep, all_three = world.clock.sleep, threading.Barrier(3, timeout=30)
    arrived = set()

    def sleep_a_little(seconds, wake=None):
        """Or the two that wait would run the shared clock past the holder's lease."""
        time.sleep(0.01)
        sleep(min(seconds, 0.05), wake)

    def level_start(app):
        def held_back(environ, start_response):
            takes_lease = (
                environ["REQUEST_METHOD"] == "POST" and "pipelines" in environ["PATH_INFO"]
            )
            if takes_lease and len(arrived) < 3:
                arrived.add(threading.get_ident())
                all_three.wait()
            return app(environ, start_response)

        return held_back

    monkeypatch.setattr(world.clock, "sleep", sleep_a_little)
    with world.wrapped(level_start), ThreadPoolExecutor(3) as pool:
        list(pool.map(world.apply, [""] * 3))
    writes = [request for request in world.requests if request.is_write]
    assert sorted(write.status for write in writes[:3])[1:] == [409, 409]
    assert sum(write.path.endswith("/deploy") for write in writes) == 1
    assert sum(write.path.startswith("function") for write in writes) == 2
    assert len(world.ui.revisions(PIPELINE)) == 1
    world.assert_converged()


@pytest.mark.parametrize("skew", [-5 * HOUR, 5 * HOUR])
def test_a_lease_is_waited_for_until_the_servers_clock_expires_it(world, monkeypatch, skew):
    wall = world.clock.wall
    leave_a_lease(world)
    monkeypatch.setattr(world.clock, "wall", lambda: wall() + skew)
    monkeypatch.setattr(time, "time", world.clock.wall)
    run = world.apply()
    assert LEASE_SECONDS <= world.clock.now() < LEASE_SECONDS + 30
    assert "clearing the expired lease of job-41" in run.stderr
    world.assert_converged()


def test_a_second_apply_names_the_holder_and_gives_up_at_its_limit(world):
    leave_a_lease(world)
    run = world.apply("--lock-timeout 20", code=1)
    assert "waiting for the lease, held by job-41" in run.stderr
    assert "timed out after 20s" in run.stderr
    assert "dectl unlock" in run.stderr
    assert [request for request in run.requests if request.is_write] == []
    assert len(leases(world)) == 1


def test_a_long_rollout_keeps_its_lease(world):
    world.configure(rollout_seconds=3 * LEASE_SECONDS)
    rivals = []

    def rival():
        rivals.append(world.dectl("apply --yes --lock-timeout 0"))

    with world.wrapped(once(lambda _: world.clock.now() > 2 * LEASE_SECONDS, rival)):
        world.apply(env={"CI_JOB_URL": "job-41"})
    [run] = rivals
    assert (run.code, run.wrote) == (1, [])
    assert "held by job-41" in run.stderr


def test_a_run_whose_lease_is_cleared_stops_writing(world):
    def clear():
        world.ui.delete(f"pipeline/{leases(world)[0]['name']}")

    with world.wrapped(once(writes_to("functions"), clear)):
        run = world.apply("--parallelism 1", code=3)
    assert run.wrote == ["POST functions indexer"]
    assert "no longer holds the lease" in run.output
    world.apply()
    world.assert_converged()


def test_lock_false_neither_takes_a_lease_nor_waits_for_one(world):
    leave_a_lease(world)
    with world.document("dectl.yaml") as config:
        config["environments"]["local"]["lock"] = False
    run = world.apply("--lock-timeout 0")
    assert [request for request in run.requests if request.is_lease] == []
    world.assert_converged()


@pytest.fixture(params=["function/thumbnailer", "trigger/new-photo", PIPELINE])
def contested(world, request):
    """An object that the next apply updates, after it has updated function/indexer."""
    world.establish()
    world.edit("functions/indexer.yaml", "1.0.0", "2.0.0")
    with world.document(request.param.replace("/", "s/") + ".yaml") as document:
        document["description"] = "From Git"
    return request.param


@pytest.mark.parametrize(
    ("moment", "said"),
    [("pipelines", "edited on the cluster"), ("functions", "changed on the cluster after")],
    ids=["before the lease", "under the lease"],
)
def test_an_edit_between_plan_and_write_is_kept(world, contested, moment, said):
    def edit():
        world.ui.edit(contested, {"description": "By hand"})

    with world.wrapped(once(writes_to(moment), edit)):
        run = world.apply("--parallelism 1", code=3)
    assert said in run.output
    assert world.ui.read(contested)["description"] == "By hand"


def test_an_edit_while_the_prompt_is_open_is_kept(world, contested):
    class SlowAnswer(Stream):
        def readline(self, *size):
            world.ui.edit(contested, {"description": "By hand"})
            return super().readline(*size)

    run = world.dectl("apply --overwrite-drift", stdin=SlowAnswer("yes\n", tty=True), tty=True)
    assert (run.code, run.wrote) == (1, [])
    assert f"the plan is stale: {contested}" in run.stderr
    assert world.ui.read(contested)["description"] == "By hand"

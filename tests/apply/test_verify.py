"""`rollout.verify`: done means Ready, and handling events."""

import json
import re
import threading
from itertools import count

import pytest
from support.faults import KILLED, Fault, FaultyWrite, unreadable
from support.fleet import declare_fleet, release, running
from support.tenant import blocks
from support.world import World
from werkzeug.wrappers import Request, Response

from dectl import Backend, Workspace, apply_plan, make_plan
from dectl.workspace.host import Host

IMAGES = {"acme/ocr:bad": "fails", "acme/ocr:flaky": "fails 5%", "acme/ocr:init": "fails init"}


@pytest.fixture
def world():
    with World(example=None) as world:
        yield world


def fleet(world, count, tag, *, rate=2, verify=None, **rollout):
    """Run 1.0 everywhere, then set `verify` and put `tag` in Git."""
    declare_fleet(world, count)
    world.establish()
    world.settle()
    world.holds(traffic={"*": rate}, images=IMAGES)
    declare_fleet(
        world, count, tag=tag, rollout={"verify": {"for": "20s", **(verify or {})}, **rollout}
    )


def results(run):
    found = run.json["results"]
    return {each["address"][9:]: each for each in found if each["address"].startswith("pipeline/")}


def actions(world):
    return {each["address"]: each["action"] for each in world.plan().json["changes"]}


def drafts(world):
    world.settle()
    return [row["name"] for row in world.ui.rows("pipelines") if "dectl-lease-" in row["name"]]


def recorded(world):
    """What the owner's record holds: how many holds, and how many unverified pipelines."""
    world.settle()
    host = Host(environ={}, cwd=world.root, clock=world.clock, backends=world.backends)
    with Workspace(host=host) as workspace:
        record = make_plan(workspace).facts.record
    assert record.unverified_from is None
    return {"holds": len(record.holds), "unverified": len(record.unverified)}


def is_traces(request):
    return request.path.endswith("/traces")


def test_a_healthy_release_is_verified_and_leaves_nothing_behind(world):
    fleet(world, 2, "2.0", verify={"min_events": 30})
    assert "verified for 20s" in world.dectl("plan").stdout

    done = results(world.apply("-o json"))

    assert [each["verified"] for each in done.values()] == [True, True]
    assert done["scans-01"]["message"] == "Ready, verified: 40 events, 0 failed (revision 2)"
    world.assert_converged()
    assert drafts(world) == []


def test_without_verify_a_quiet_pipeline_is_not_called_verified(world):
    declare_fleet(world, 1)

    result = results(world.apply("-o json"))["scans-01"]

    assert result["verified"] is False
    assert result["message"] == "Ready, not verified: no events (revision 1)"


def test_with_verification_off_nothing_is_claimed_or_read(world):
    declare_fleet(world, 1, rollout={"verify": {"for": 0}})

    run = world.apply("-o json")

    assert results(run)["scans-01"]["verified"] is None
    assert not any(map(is_traces, run.requests))


def test_twelve_pipelines_over_http_and_an_image_that_fails_its_events():
    with World(example=None, http=True) as world:
        fleet(world, 12, "bad", verify={"for": "1h"})
        for others in ("skipped", "blocked"):
            began = world.clock.now()
            done = results(world.apply("-o json", code=3))

            assert list(running(world).values()) == ["bad", *["1.0"] * 11]
            first = done.pop("scans-01")
            assert (first["verified"], first["code"]) == (False, "verify")
            assert first["message"].startswith("in verification, ")
            assert first["error_logs"]
            assert {each["result"] for each in done.values()} == {others}
            assert world.clock.now() - began < 60


@pytest.mark.parametrize(
    ("options", "rollout"), [("--rollback-on-failure", {}), ("", {"on_failure": "rollback"})]
)
def test_a_failed_verification_is_rolled_back(world, options, rollout):
    fleet(world, 3, "bad", **rollout)

    world.apply(options, code=3)

    assert set(running(world).values()) == {"1.0"}
    assert recorded(world) == {"holds": 1, "unverified": 0}


@pytest.mark.parametrize(
    ("tag", "verify", "rate", "code", "said"),
    [
        ("flaky", {"max_failed": "10%"}, 10, 0, "Ready, verified: 200 events, 10 failed"),
        ("flaky", {"max_failed": "4%"}, 10, 3, "200 events, 10 failed; max_failed is 4%"),
        ("flaky", {"max_failed": 10}, 10, 0, "Ready, verified"),
        ("flaky", {"max_failed": 3}, 10, 3, "4 failed; max_failed is 3"),
        ("init", {}, 0, 3, "0 events, 0 failed, 1 failed in init"),
        ("2.0", {}, 0, 0, "Ready, not verified: no events"),
        ("2.0", {"min_events": 1}, 0, 3, "0 events, 0 failed in 20s; min_events is 1"),
        ("2.0", {"min_events": 41}, 2, 3, "40 events, 0 failed in 20s; min_events is 41"),
    ],
)
def test_the_verdict(world, tag, verify, rate, code, said):
    fleet(world, 1, tag, rate=rate, verify=verify)

    result = results(world.apply("-o json", code=code))["scans-01"]

    assert said in result["message"]
    assert result["verified"] is said.startswith("Ready, verified")
    is_held = bool(code) and "min_events" not in verify  # too few events say nothing of the image
    again = {"pipeline/scans-01": "deploy" if tag == "init" else "verify"} if code else {}
    assert actions(world) == again | ({"function/ocr": "update"} if is_held else {})
    assert blocks(world) == ({"function/ocr": "hold"} if is_held else {})


def test_the_old_images_failures_do_not_count_against_the_fix(world):
    fleet(world, 1, "bad", rate=50)
    world.apply(code=3)
    world.configure(rollout_seconds=7.5)
    release(world, "2.0")

    assert results(world.apply("-o json"))["scans-01"]["verified"] is True
    assert recorded(world) == {"holds": 1, "unverified": 0}


def test_unreadable_telemetry_fails_until_it_can_be_read(world):
    fleet(world, 2, "2.0")
    with world.wrapped(unreadable("telemetries")):
        assert "its telemetry cannot be read" in world.apply(code=3).output
    assert running(world) == {"scans-01": "2.0", "scans-02": "1.0"}

    run = world.apply()

    assert len([each for each in run.requests if each.path.endswith("/deploy")]) == 1
    world.assert_converged()


def test_a_quiet_rerun_does_not_walk_past_failures_but_a_healthy_one_does(world):
    fleet(world, 2, "bad")
    world.apply(code=3)
    world.holds(traffic={"*": 0})

    assert "no events in 20s, and since its deploy" in world.apply(code=3).output
    assert running(world)["scans-02"] == "1.0"

    world.holds(traffic={"*": 2}, images={})
    world.apply()
    world.assert_converged()


def with_traces(change):
    """Pass each trace that the cluster lists through `change`."""

    def middleware(app):
        @Request.application
        def changing(request):
            if not is_traces(request):
                return app
            answer = Response.from_app(app, request.environ, buffered=True)
            answer.data = json.dumps(answer.json | {"data": list(map(change, answer.json["data"]))})
            return answer

        return changing

    return middleware


def test_events_that_never_finish_are_awaited_and_then_fail(world):
    fleet(world, 1, "2.0")
    world.wrap(with_traces(lambda trace: trace | {"status": "UNSET"}))
    began = world.clock.now()

    assert "0 events, 0 failed, 40 unfinished" in world.apply("--timeout 60", code=3).output
    assert world.clock.now() - began >= 80


def test_a_wave_shares_one_window_however_small_the_parallelism(world):
    fleet(world, 5, "2.0", waves=[], verify={"for": "60s"})
    began = world.clock.now()

    done = results(world.apply("-o json --parallelism 2"))

    assert [each["verified"] for each in done.values()] == [True] * 5
    assert world.clock.now() - began < 90


def test_a_long_verification_keeps_the_lease_outlasts_the_timeout_and_says_little(world):
    fleet(world, 1, "2.0", rate=0.1, verify={"for": "10m"})

    run = world.apply("--timeout 30")

    reports = [line for line in run.output.splitlines() if "verifying: " in line]
    assert 5 <= len(reports) <= 10
    assert re.search(r"verifying: \d+ events, 0 failed; \d+s left", reports[0])
    assert "Ready, verified: 60 events" in run.output


def test_a_flood_is_sampled_in_a_bounded_number_of_requests(world):
    fleet(world, 1, "2.0", rate=5000)
    world.configure(max_page=50)

    run = world.apply()

    reads = [each for each in run.requests if is_traces(each)]
    assert len(reads) <= 6 * (12 + 2) + 2  # two reads of one page: the traffic, and late rows
    assert "Ready, verified: a sample of" in run.output


def test_an_interrupted_verification_is_finished_by_the_rerun(world):
    fleet(world, 1, "2.0")
    cancel = threading.Event()
    host = Host(environ={}, cwd=world.root, clock=world.clock, backends=world.backends)

    def on_progress(progress):
        if progress.message.startswith("verifying"):
            cancel.set()

    with Workspace(host=host) as workspace:
        plan = make_plan(workspace)
        applied = apply_plan(workspace, plan, on_progress=on_progress, cancel=cancel)

    assert applied.interrupted
    assert applied.outcomes[-1].message == "Ready, but not verified yet"
    assert actions(world) == {"pipeline/scans-01": "verify"}
    assert results(world.apply("-o json"))["scans-01"]["verified"] is True


@pytest.mark.parametrize("fault", [Fault.KILL, Fault.LOSE_ANSWER])
@pytest.mark.parametrize("tag", ["2.0", "bad"])
def test_a_fault_at_any_write_never_skips_verification(tag, fault):
    for number in count(1):
        with World(example=None) as world:
            fleet(world, 2, tag, verify={"for": "3s"})
            with world.wrapped(faulty := FaultyWrite(fault, number)):
                first = world.dectl("apply --yes")
            if not faulty.struck:
                assert number > 6
                return
            ending = 3 if tag == "bad" else 0
            assert first.code == (KILLED if fault is Fault.KILL else ending), first.output
            world.clock.sleep(130)
            second = world.apply(code=ending)
            if tag == "bad":
                assert running(world) == {"scans-01": "bad", "scans-02": "1.0"}
                continue
            assert set(running(world).values()) == {"2.0"}
            for name in running(world):
                watched = [r for r in first.requests + second.requests if is_traces(r)]
                assert any(
                    name[-2:] in r.query["pipeline_name"] and "start_time_before" in r.query
                    for r in watched
                ), number
            assert actions(world) == {}


class ReleasedPlugIn:
    """A backend with the methods of the first release alone."""

    def __init__(self, backend):
        for name in (name for name in vars(Backend) if not name.startswith("_")):
            setattr(self, name, getattr(backend, name))


def test_a_backend_that_cannot_verify_works_until_it_is_asked_to(world):
    connect = world.backends["sim"]
    world.backends["sim"] = lambda connection: ReleasedPlugIn(connect(connection))
    fleet(world, 1, "2.0")

    run = world.apply(code=1)

    assert "this backend cannot verify" in run.output
    assert not any(request.is_write for request in run.requests)


class TestAfterAFailure:
    @pytest.fixture
    def world(self, world):
        declare_fleet(world, 1, rollout={"verify": {"for": "5s"}})
        world.holds(traffic={"*": 2}, images=IMAGES)
        world.commit("Release 1.0")
        world.apply()
        release(world, "bad")
        world.commit("Release a bad image")
        world.apply(code=3)
        assert len(drafts(world)) == 1
        return world

    def test_status_and_drift_say_so(self, world):
        assert "not verified" in world.dectl("status").stdout
        drift = world.dectl("drift")
        assert drift.code == 2
        assert "its events failed, and it still runs that release" in drift.stdout

    @pytest.mark.parametrize(
        "command", ["rollback pipeline/scans-01", "destroy", "forget pipeline/scans-01"]
    )
    def test_other_commands_do_not_verify_and_clear_the_mark(self, world, command):
        run = world.dectl(f"{command} --yes")

        assert run.code == 0, run.output
        assert not any(map(is_traces, run.requests))
        assert recorded(world) == {"holds": 0 if command == "destroy" else 1, "unverified": 0}
        assert len(drafts(world)) == (command != "destroy")

    def test_a_rollback_passes_over_a_release_that_was_never_verified(self, world):
        release(world, "flaky")
        world.commit("Release another")
        world.holds(traffic={"*": 20})
        world.apply(code=3)

        assert world.dectl("rollback pipeline/scans-01 --yes").code == 0
        assert running(world) == {"scans-01": "1.0"}

    def test_removing_verify_does_not_accept_what_runs(self, world):
        declare_fleet(world, 1, tag="bad")
        assert results(world.apply("-o json", code=3))["scans-01"]["code"] == "verify"

        release(world, "2.0")
        world.apply()
        assert recorded(world) == {"holds": 1, "unverified": 0}

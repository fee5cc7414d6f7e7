"""`status --check`, and `stuck` in `drift`."""

import shlex

import pytest
from support.advice import paste
from support.faults import once, unreadable
from support.fleet import declare_fleet, declare_pipeline, release
from support.world import World

import dectl
from dectl.workspace.host import Host

VERIFY = {"for": "1m", "max_failed": "10%"}


@pytest.fixture
def fleet():
    with World(example=None) as world:
        declare_fleet(world, 2, rollout={"waves": []})
        faults = {"acme/ocr:crash": "crashes", "acme/ocr:hang": "hangs", "acme/ocr:bad": "fails"}
        world.holds(traffic={"*": 1}, images=faults)
        world.commit()
        world.establish()
        yield world


def ship(world, tag, *, code=0):
    release(world, tag)
    world.commit()
    world.apply("--timeout 30", code=code)


def verify(world, **settings):
    with world.document("dectl.yaml") as project:
        project["rollout"]["verify"] = VERIFY | settings


def check(world, options=""):
    run = world.dectl(f"status --check -o json {options}")
    assert run.code == (0 if run.json["healthy"] else 2), run.output
    assert [request for request in run.requests if request.is_write] == []
    return run.json


def problems(world, options=""):
    return [each["condition"] for each in check(world, options)["problems"]]


def test_healthy_is_said_only_where_traces_were_read(fleet):
    assert check(fleet)["summary"] == "Healthy: 2 pipelines (2 Ready)."
    fleet.holds(images={"acme/ocr:1.0": "fails"})
    fleet.clock.sleep(60)
    assert problems(fleet) == ["failing"] * 2
    with fleet.wrapped(unreadable("telemetries")):
        assert problems(fleet) == ["unknown"] * 2
        with fleet.document("dectl.yaml") as project:
            project["rollout"]["verify"] = {"for": 0}
        assert check(fleet)["summary"] == "No fault seen, events not read: 2 pipelines (2 Ready)."


def test_what_was_not_checked_is_not_called_healthy_and_does_not_pass_by_name(fleet):
    declare_pipeline(fleet, "later")
    summary = "Healthy: 2 pipelines (2 Ready). Not checked: 1 pipeline (1 absent)."
    assert check(fleet)["summary"] == summary
    assert problems(fleet, "pipeline/scans-01") == []
    (absent,) = check(fleet, "pipeline/later pipeline/scans-01")["problems"]
    assert (absent["address"], absent["condition"]) == ("pipeline/later", "absent")
    assert "pipeline/later" in fleet.dectl(shlex.split(absent["next"][0])[1:]).stdout
    assert not check(fleet, "pipeline/later --all-envs")["healthy"]
    for options in ("", "--all-envs"):
        run = fleet.dectl(f"status --check pipeline/scans-01 function/ocr {options}")
        assert (run.code, "function/ocr names none" in run.stderr) == (1, True)

    with fleet.document("dectl.yaml") as project:
        project["project"] = "another"
    assert check(fleet)["summary"] == "Not checked: 3 pipelines (2 not owned, 1 absent)."
    assert problems(fleet, "pipeline/scans-01") == ["not-owned"]


def test_a_deleted_pipeline_fails_the_check_until_the_command_shown_recreates_it(fleet):
    fleet.ui.delete("pipeline/scans-01")
    declare_pipeline(fleet, "later")
    fleet.commit()
    fleet.settle()
    report = check(fleet)
    assert report["summary"].startswith("Unhealthy: 1 of 2 pipelines")
    assert report["summary"].endswith("Not checked: 1 pipeline (1 absent).")
    assert not check(fleet, "--all-envs")["healthy"]
    (problem,) = report["problems"]
    assert (problem["address"], problem["condition"]) == ("pipeline/scans-01", "absent")
    (recreate,) = problem["next"]
    assert f"Recreate: {recreate}" in fleet.dectl("drift").stdout
    paste(fleet, recreate)
    assert "pipeline/scans-01" not in str(check(fleet)["problems"])


def test_a_pipeline_that_loses_some_events_is_not_called_healthy(fleet):
    fleet.holds(traffic={"scans-01": 1, "scans-02": 0}, images={"acme/ocr:1.0": "fails 50%"})
    fleet.clock.sleep(600)
    run = fleet.dectl("status --check pipeline/scans-01")
    assert run.code == 0
    assert "20 events, 10 failed" in run.stdout
    assert "dectl dead-letters scans-01" in run.stdout
    assert "Some events failed: 1 pipeline" in run.stdout
    assert "Healthy" not in run.stdout


def test_an_error_fails_only_the_check_and_the_commands_shown_mend_it(fleet):
    ship(fleet, "crash", code=3)
    assert fleet.dectl("status").code == 0
    first, _ = check(fleet)["problems"]
    assert (first["condition"], first["detail"]) == ("error", "Error: RevisionMissing")
    look, back = (shlex.split(command)[1:] for command in first["next"])
    assert "exited before it became ready" in fleet.dectl(look).stdout
    assert fleet.dectl([*back, "--yes"]).code == 0
    assert [each["address"] for each in check(fleet)["problems"]] == ["pipeline/scans-02"]
    assert "Unhealthy: 1 of 2 pipelines" in fleet.dectl("status --check").stdout


def test_a_rollout_is_stuck_once_the_timeout_has_passed(fleet):
    ship(fleet, "hang", code=3)
    assert check(fleet)["summary"] == "No fault seen, events not read: 2 pipelines (2 rolling out)."
    assert fleet.dectl("drift").code == 0
    assert problems(fleet, "--timeout 20") == ["stuck"] * 2
    assert fleet.dectl("drift --timeout 20").code == 2
    fleet.clock.sleep(600)
    assert problems(fleet) == ["stuck"] * 2
    findings = fleet.dectl("drift -o json").json["findings"]
    assert [each["kind"] for each in findings] == ["stuck"] * 2
    fleet.holds(images={})
    paste(fleet, findings[0]["repair"])
    assert problems(fleet) == ["stuck"]


@pytest.mark.parametrize("switches", [(), ("deploy-dates-revision",)])
def test_the_clusters_clock_decides(fleet, switches):
    fleet.configure(*switches)
    ship(fleet, "hang", code=3)
    fleet.simulator.now = lambda: fleet.clock.wall() + 3000
    assert problems(fleet) == ["stuck"] * 2


def test_an_apply_that_deploys_an_old_save_again_is_not_stuck(fleet):
    ship(fleet, "hang", code=3)
    fleet.clock.sleep(3000)
    seen = []

    def look():
        fleet.wrap(None)
        seen.append(problems(fleet))

    fleet.wrap(once(lambda request: request.path.endswith("/deploy"), look))
    fleet.apply("--timeout 30 --target pipeline/scans-01", code=3)
    assert seen == [[]]


@pytest.mark.parametrize(
    ("fault", "allowed", "found"),
    [
        ("fails 20%", "10%", ["failing"] * 2),
        ("fails 5%", "10%", []),
        ("fails 5%", 2, ["failing"] * 2),
        ("fails 5%", 3, []),
    ],
)
def test_failed_traces_in_the_window_are_held_against_max_failed(fleet, fault, allowed, found):
    verify(fleet, max_failed=allowed)
    fleet.clock.sleep(600)
    fleet.holds(images={"acme/ocr:1.0": fault})
    fleet.clock.sleep(90.5)  # the newest failures may yet succeed on a retry
    assert problems(fleet) == found
    fleet.holds(images={})
    fleet.clock.sleep(62)
    assert problems(fleet) == []


def test_the_failures_of_the_image_before_do_not_count(fleet):
    ship(fleet, "bad")
    fleet.clock.sleep(30)
    fleet.configure(rollout_seconds=20)
    ship(fleet, "good")
    fleet.clock.sleep(5)
    verify(fleet, max_failed=0)
    health = check(fleet)["objects"][0]["health"]
    assert health["condition"] == "ready"
    assert health["detail"].endswith("events, 0 failed since its deploy")


def test_a_busy_pipeline_is_judged_from_a_sample(fleet):
    verify(fleet)
    fleet.holds(traffic={"scans-01": 2000}, images={"acme/ocr:1.0": "fails 20%"})
    fleet.configure(max_page=50)
    fleet.clock.sleep(100)
    (problem,) = check(fleet)["problems"]
    assert problem["detail"].startswith("a sample of 250 events, 50 failed in the last 1m")


def test_unreadable_telemetry_is_not_healthy(fleet):
    verify(fleet)
    with fleet.wrapped(unreadable("telemetries")):
        assert problems(fleet) == ["unknown"] * 2


def test_python_gets_health_when_it_asks(fleet):
    ship(fleet, "crash", code=3)
    host = Host(environ={}, cwd=fleet.root, clock=fleet.clock, backends=fleet.backends)
    with dectl.Workspace(host=host) as workspace:
        assert {each.health for each in dectl.get_status(workspace)} == {None}
        checked = dectl.get_status(workspace, check=True)
    assert [each.health and each.health.ok for each in checked] == [False, False, None, None]

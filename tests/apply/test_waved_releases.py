"""A shared image goes to a fleet: how far it gets, whatever happens to the run."""

from collections import Counter
from itertools import count

import pytest
from support.faults import KILLED, Fault, FaultyWrite, unreadable
from support.fleet import declare_fleet, declare_pipeline, release, running
from support.world import World

from dectl.apply.lease import LEASE_SECONDS


def start(world, size, **rollout):
    world.holds(images={"acme/ocr:bad": "crashes"})
    declare_fleet(world, size, **({"rollout": rollout} if rollout else {}))
    world.commit()
    world.establish()
    world.settle()


def commit_release(world, tag):
    release(world, tag)
    world.commit()


def tags(world):
    return Counter(running(world).values())


def saved(run):
    return {write.split("/")[1] for write in run.wrote if write.startswith("PUT pipelines/")}


def failing_alone(world, name):
    """Its file names a canary that crashes, so the release fails only once it gets there."""
    declare_pipeline(world, name, image_tag="bad")


@pytest.fixture
def fleet():
    with World(example=None) as world:
        yield world


def test_by_default_a_crashing_image_reaches_one_of_twelve_and_a_rerun_no_more():
    with World(example=None, http=True) as world:
        start(world, 12)
        commit_release(world, "bad")
        assert [c["wave"] for c in world.plan().json["changes"]] == [None, 1, *[2] * 11]
        assert "Wave 1 of 2: pipeline/scans-01" in world.dectl("plan -o markdown").stdout
        first = world.apply(code=3)
        assert saved(first) == {"scans-01"}
        assert "wave 1 of 2: pipeline/scans-01; 11 more will follow" in first.output
        assert "and 8 more: skipped: wave 2 waits for pipeline/scans-01 (failed)" in first.stdout
        assert "Error  acme/ocr:bad  pipeline/scans-01\n" in first.stdout
        again = world.apply("-o json", code=3)
        assert again.wrote == ["POST pipeline/scans-01/deploy"]
        assert [(each["images"], len(each["pipelines"])) for each in again.json["running"]] == [
            (["acme/ocr:bad"], 1),
            (["acme/ocr:1.0"], 11),
        ]
        command = again.json["next_step"].removeprefix("dectl ")
        assert world.dectl(f"{command} --yes").code == 0
        assert tags(world) == {"1.0": 12}


def test_on_failure_rollback_leaves_all_twelve_on_the_old_image():
    with World(example=None, http=True) as world:
        start(world, 12, waves=[1, "25%"], on_failure="rollback")
        failing_alone(world, "scans-03")
        commit_release(world, "2.0")
        run = world.apply("-o json", code=3)
        results = Counter(each["result"] for each in run.json["results"])
        assert results == {"done": 1, "rolled back": 3, "failed": 1, "skipped": 8}
        assert saved(run) == {f"scans-0{number}" for number in range(1, 5)}
        assert tags(world) == {"1.0": 12}


def test_a_release_is_undone_even_if_the_functions_revisions_cannot_be_read(fleet):
    def once_scans_02_is_deployed(app):
        def either(environ, respond):
            is_deployed = any("scans-02/deploy" in r.path for r in fleet.requests[earlier:])
            return (unreadable("revisions")(app) if is_deployed else app)(environ, respond)

        return either

    start(fleet, 2, waves=["pipeline/scans-01"], on_failure="rollback")
    failing_alone(fleet, "scans-02")
    commit_release(fleet, "2.0")
    earlier = len(fleet.requests)
    with fleet.wrapped(once_scans_02_is_deployed):
        results = fleet.apply("-o json", code=3).json["results"]
    assert [row["result"] for row in results] == ["done", "rolled back", "failed"]
    assert tags(fleet) == {"1.0": 2}


def test_a_promoted_canary_takes_no_place_and_is_not_rolled_back(fleet):
    """It is only looked at. The second run does not make the failed attempt again."""
    start(fleet, 4, waves=["pipeline/scans-02", 1], on_failure="rollback")
    declare_pipeline(fleet, "scans-01", image_tag="2.0")
    fleet.apply()
    declare_pipeline(fleet, "scans-01")
    release(fleet, "2.0")
    assert [c["wave"] for c in fleet.plan().json["changes"]] == [None, 1, 2, 3, 4]
    failing_alone(fleet, "scans-03")
    for expected in ({"scans-02", "scans-03"}, set()):
        assert saved(fleet.apply(code=3)) == expected
        assert list(running(fleet).values()) == ["2.0", "1.0", "1.0", "1.0"]


def test_the_way_back_is_still_given_after_an_unrelated_commit(fleet):
    start(fleet, 2)
    commit_release(fleet, "bad")
    assert "To take the release back for everyone" in fleet.apply(code=3).stdout
    fleet.write("README.md", "Scans.")
    fleet.commit()
    command = fleet.apply("-o json", code=3).json["next_step"].removeprefix("dectl ")
    assert fleet.dectl(f"{command} --yes").code == 0
    assert tags(fleet) == {"1.0": 2}


def test_no_waves_sends_everything_at_once(fleet):
    start(fleet, 3, waves=[])
    commit_release(fleet, "bad")
    assert len(saved(fleet.apply(code=3))) == 3


def test_patterns_take_the_names_of_the_files_and_a_saved_plan_keeps_its_waves(fleet):
    declare_fleet(fleet, 3, rollout={"waves": ["pipeline/scans-03"]})
    with fleet.document("dectl.yaml") as project:
        project["environments"]["local"]["name_prefix"] = "pr-"
    fleet.apply()
    release(fleet, "2.0")
    assert [c["wave"] for c in fleet.plan("--out ../plan").json["changes"]] == [None, 2, 2, 1]
    with fleet.document("dectl.yaml") as project:
        project["environments"]["local"]["rollout"] = {"waves": []}
    assert "is now in another wave" in fleet.apply("../plan", code=1).stderr


@pytest.mark.parametrize(
    ("rollout", "said"),
    [
        ("{waves: [0]}", "a count of 1 or more"),
        ("{waves: [120%]}", "a percentage such as 25%"),
        ("{waves: [function/ocr]}", "pipeline/*-canary"),
        ("{verify: {min_events: 1}}", "Add `for: 2m`"),
        ("{verify: 2m}", "Write it as {for: 2m}"),
        ("{verify: {for: 2 min}}", "such as 90s"),
        ("{verify: {for: 2m, max_failed: -1}}", "a count such as 3"),
        ("{on_failure: undo}", "stop, rollback"),
        ("{waves: [pipeline/none]}", "warning: pipeline/none in `waves` matches no pipeline"),
    ],
)
def test_bad_settings_are_found_offline(fleet, rollout, said):
    fleet.write(
        "dectl.yaml", f"project: a\nenvironments: {{a: {{url: sim:a}}}}\nrollout: {rollout}"
    )
    run = fleet.dectl("validate")
    assert (run.code, run.requests) == (0 if "warning" in said else 1, [])
    assert said in run.output
    assert "dectl.yaml:3" in run.output


def test_a_rerun_does_not_take_a_stale_ready_for_a_passed_wave(fleet):
    start(fleet, 3)
    with fleet.document("dectl.yaml") as project:
        project["environments"]["local"]["lock"] = False
    fleet.configure("stale-status")
    commit_release(fleet, "bad")
    with fleet.wrapped(FaultyWrite(Fault.KILL, 4)):
        assert fleet.apply(code=KILLED).wrote[-1] == "POST pipeline/scans-01/deploy"
    assert saved(fleet.apply(code=3)) == set()


@pytest.mark.parametrize(
    ("fault", "ending"),
    [
        (Fault.KILL, "good"),
        (Fault.KILL, "stop"),
        (Fault.KILL, "rollback"),
        (Fault.LOSE_ANSWER, "good"),
        (Fault.LOSE_ANSWER, "stop"),
    ],
)
def test_a_fault_at_any_write_and_a_rerun(fault, ending):
    """Of three waves, the second fails."""
    for number in count(1):
        with World(example=None) as world:
            start(world, 3, waves=[1, 1], on_failure=ending.replace("good", "stop"))
            if ending != "good":
                failing_alone(world, "scans-02")
            commit_release(world, "2.0")
            with world.wrapped(faulty := FaultyWrite(fault, number)):
                world.dectl("apply --yes")
            if not faulty.struck:
                break
            world.clock.sleep(LEASE_SECONDS)
            world.apply(code=0 if ending == "good" else 3)
            if ending == "good":
                assert tags(world) == {"2.0": 3}
            else:
                assert len(world.ui.revisions("pipeline/scans-03")) == 1, number
            if ending == "rollback":
                assert tags(world) == {"1.0": 3}, number
    assert number > 8

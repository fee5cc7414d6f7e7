"""Rule 1: a new image goes to one pipeline first, however it arrives, and to one with traffic."""

import pytest
from support.fleet import declare_pipeline, release
from support.releases import ever_deployed, latest_tag, merge, ship, start, stop_traffic, tags

P1, P2, P3, P4 = (f"scans-0{number}" for number in range(1, 5))


def waves(world, options=""):
    changes = world.plan(options).json["changes"]
    return {c["address"][9:]: c["wave"] for c in changes if c["address"].startswith("pipeline/")}


@pytest.mark.parametrize("tag", ["bad", "fails", "init"])
def test_with_no_settings_a_bad_image_stops_at_one_and_every_check_says_so(world, tag):
    start(world)
    ship(world, tag, code=3)
    assert ever_deployed(world)[tag] == [P1]
    assert latest_tag(world) == "1.0"
    assert world.dectl("status --check").code == 2
    assert world.dectl("drift").code == 2
    world.apply(code=3)
    assert ever_deployed(world)[tag] == [P1]


def test_a_good_image_is_verified_everywhere_and_leaves_nothing_behind(world):
    start(world)
    run = ship(world, "2.0", "-o json", code=0)
    assert [each["verified"] for each in run.json["results"][1:]] == [True] * 4
    assert "waiting for 20 events: 0 events, 0 failed; before, 0% of 200 failed" in run.stderr
    world.assert_converged()
    world.settle()
    assert len(world.ui.rows("pipelines")) == 4


def test_quiet_pipelines_add_no_wait(world):
    start(world, traffic={})
    began = world.clock.now()
    run = ship(world, "2.0", code=0)
    assert world.clock.now() - began < 3
    assert "Ready, not verified: no events" in run.output


@pytest.mark.parametrize("rollout", [{}, {"verify": {"for": "20s"}}, {"waves": [1, "50%"]}])
def test_a_busy_pipeline_goes_before_a_quiet_one(world, rollout):
    start(world, traffic={P3: 2}, rollout=rollout)
    ship(world, "fails", code=3)
    assert ever_deployed(world)["fails"] == [P3]


def test_quiet_pipelines_can_be_exempt_from_min_events(world):
    verify = {"for": "20s", "min_events": 5, "quiet": ["pipeline/scans-0[12]"]}
    start(world, traffic={"*": 2, "scans-0[12]": 0}, rollout={"verify": verify})
    ship(world, "2.0", code=0)


def test_a_saved_plan_keeps_its_first_pipeline(world):
    start(world, traffic={P3: 2})
    merge(world, "2.0")
    assert waves(world, "--out ../plan") == {P1: 2, P2: 2, P3: 1, P4: 2}
    stop_traffic(world)
    world.apply("../plan")
    assert ever_deployed(world)["2.0"][0] == P3


@pytest.mark.parametrize(
    "listed", [["pipeline/*-canary"], ["pipeline/scans-04"], [1], ["75%"], ["pipeline/*"], [99]]
)
def test_no_list_of_waves_is_less_safe_than_none(world, listed):
    start(world, rollout={"waves": listed})
    for name in (P1, P4):  # these take another change, and not the image
        declare_pipeline(world, name, image_tag="1.0", resources={"timeout": 7})
    ship(world, "bad", code=3)
    assert ever_deployed(world)["bad"] == [P2]


@pytest.mark.parametrize(("busy", "expected"), [(P4, [2, 2, 2, 1]), (P2, [3, 2, 3, 1])])
def test_a_canary_goes_first_and_takes_the_first_place_if_it_has_traffic(world, busy, expected):
    start(world, traffic={busy: 2}, rollout={"waves": [f"pipeline/{P4}"]})
    merge(world, "2.0")
    assert list(waves(world).values()) == expected


@pytest.mark.parametrize("replaced", ["trigger/new-scan", "pipeline/*", "function/ocr"])
def test_replaced_pipelines_go_one_first_and_the_others_run_on(world, replaced):
    start(world)
    ship(world, "bad", f"--replace {replaced}", code=3)
    assert ever_deployed(world)["bad"] == [P1]
    assert tags(world)[1:] == ["1.0"] * 3


@pytest.mark.parametrize("options", ["", "--rollback-on-failure"])
def test_moved_pipelines_go_one_first_and_an_undone_move_deletes_what_it_made(world, options):
    start(world)
    world.remove("pipelines")
    for name in (P1, P2, P3, P4):
        declare_pipeline(world, f"new-{name}")
    with world.document("dectl.yaml") as project:
        moves = ((f"pipeline/{name}", f"pipeline/new-{name}") for name in (P1, P2, P3, P4))
        project["moved"] = [{"from": old, "to": new} for old, new in moves]
    merge(world, "bad")
    for _ in range(2):
        world.apply(options, code=3)
        world.settle()
        assert ever_deployed(world)["bad"] == [f"new-{P1}"]
        names = {row["name"] for row in world.ui.rows("pipelines") if "scans" in row["name"]}
        assert names == {P1, P2, P3, P4} | (set() if options else {f"new-{P1}"})


def test_an_image_that_arrives_by_the_revision_of_an_undeclared_function(world):
    start(world)
    release(world, "bad")
    world.apply("--target function/ocr")
    assert world.dectl("forget function/ocr --yes").code == 0
    world.remove("functions")
    for name in (P1, P2, P3, P4):
        declare_pipeline(world, name, revision=2)
    for _ in range(2):
        world.apply(code=3)
        assert ever_deployed(world)["bad"] == [P1]


def test_a_pipeline_that_deploys_the_function_twice_waits_too(world):
    start(world)
    with world.document(f"pipelines/{P3}.yaml") as pipeline:
        deployments = pipeline["manifest"]["function_deployments"]
        deployments.append(deployments[0] | {"name": "old", "image_tag": "0.9"})
        pipeline["manifest"]["links"].append({"source": ["ocr"], "destination": ["old"]})
    world.apply()
    ship(world, "bad", code=3)
    assert ever_deployed(world)["bad"] == [P1]

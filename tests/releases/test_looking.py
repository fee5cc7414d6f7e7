"""Rule 2: the others follow only once dectl has looked at the events of one that has the image."""

from functools import partial

import pytest
from support.faults import once, unreadable
from support.fleet import declare_pipeline
from support.releases import (
    RATE,
    delete_record,
    ever_deployed,
    merge,
    ship,
    start,
    stop_traffic,
    tags,
)

P1 = "scans-01"
BOTH_WAYS = pytest.mark.parametrize("rollout", [{}, {"verify": {"for": "6s"}}])


def edit_description(world):
    with world.document(f"pipelines/{P1}.yaml") as pipeline:
        pipeline["description"] = "Edited"


def apply_another_object_without_verify(world):
    with world.document("dectl.yaml") as project:
        project["rollout"] = {}
    world.write("triggers/daily.yaml", {"name": "daily", "cron_schedule": "0 3 * * *"})
    world.apply("--target trigger/daily")
    world.git("restore", "dectl.yaml")


def lose_the_record_and_edit(world):
    delete_record(world)
    edit_description(world)
    world.dectl(f"apply --yes --target pipeline/{P1}")


@BOTH_WAYS
@pytest.mark.parametrize(
    "then",
    [
        edit_description,
        delete_record,
        apply_another_object_without_verify,
        lose_the_record_and_edit,
    ],
)
def test_no_quiet_hour_edit_or_lost_record_clears_a_failure(world, rollout, then):
    start(world, rollout=rollout)
    ship(world, "fails", code=3)
    stop_traffic(world)
    then(world)
    for _ in range(2):
        world.apply(code=3)
        assert ever_deployed(world)["fails"] == [P1]


@BOTH_WAYS
@pytest.mark.parametrize("quiet_again", [False, True])
def test_a_canary_that_passed_in_a_quiet_hour_is_looked_at_again(world, rollout, quiet_again):
    start(world, rollout=rollout)
    stop_traffic(world)
    declare_pipeline(world, P1, image_tag="fails")
    world.apply()
    world.holds(traffic={"*": RATE})
    world.clock.sleep(60)
    if quiet_again:
        stop_traffic(world)
    declare_pipeline(world, P1)
    ship(world, "fails", code=3)
    assert ever_deployed(world)["fails"] == [P1]


def test_a_good_canary_is_promoted_without_another_wait(world):
    start(world)
    declare_pipeline(world, P1, image_tag="2.0")
    world.apply()
    declare_pipeline(world, P1)
    run = ship(world, "2.0", code=0)
    assert f"pipeline/{P1}  Ready; waiting" not in run.output
    assert not any(P1 in write for write in run.wrote)


def test_leaving_the_failed_pipeline_out_takes_the_image_no_further(world):
    start(world)
    ship(world, "fails", code=3)
    delete_record(world)
    world.apply(f"--exclude pipeline/{P1}", code=3)
    assert ever_deployed(world)["fails"] == [P1]


def test_a_pipeline_that_always_fails_some_events_can_take_a_release(world):
    world.holds(failures={"*": "10%"})
    start(world)
    ship(world, "2.0", code=0)
    ship(world, "fails", code=3)


def test_a_release_in_an_outage_is_not_verified_and_holds_nothing(world):
    start(world)
    world.holds(failures={"*": "100%"})
    world.clock.sleep(60)
    run = ship(world, "2.0", code=0)
    assert run.output.count("but its events failed before, too") == 4


def test_a_second_bad_image_is_not_excused_by_the_first(world):
    start(world, images={"fails2": "fails"})
    ship(world, "fails", "--rollback-on-failure", code=3)
    ship(world, "fails2", code=3)
    assert len(ever_deployed(world)["fails2"]) == 1


def test_unreadable_traces_verify_nothing_and_stop_nothing(world):
    start(world)
    merge(world, "2.0")
    with world.wrapped(unreadable("telemetries")):
        assert "not verified: its traces cannot be read" in world.apply().output
    assert tags(world) == ["2.0"] * 4


def test_for_zero_reads_no_traces(world):
    start(world, rollout={"verify": {"for": 0}})
    run = ship(world, "fails", code=0)
    assert not any("telemetries" in request.path for request in run.requests)


@BOTH_WAYS
@pytest.mark.parametrize(
    ("switch", "tag"),
    [
        ("trace-dated-ahead", "fails"),
        ("late-trace-rows", "fails"),
        ("no-trace-type", "init"),
        ("trace-type-capitalised", "init"),
        ("pipeline-name-literal", "fails"),
    ],
)
def test_a_failure_is_seen_however_the_cluster_gives_its_traces(world, rollout, switch, tag):
    world.configure(switch)
    start(world, 2, rollout=rollout)
    assert [each["verified"] for each in ship(world, "2.0", "-o json", code=0).json["results"]] == [
        None,
        True,
        True,
    ]
    ship(world, tag, code=3)
    assert ever_deployed(world)[tag] == [P1]
    assert world.dectl("status --check").code == 2


@BOTH_WAYS
@pytest.mark.parametrize("switches", [(), ("retried-trace-stays-error",)])
@pytest.mark.parametrize("fault", ["fails once", "fails once 30%"])
def test_an_event_that_succeeds_on_a_retry_is_no_failure(world, rollout, switches, fault):
    world.configure(*switches)
    start(world, 2, images={"2.0": fault}, rollout=rollout | {"on_failure": "rollback"})
    ship(world, "2.0", code=0)
    assert tags(world) == ["2.0"] * 2
    world.clock.sleep(60)
    assert world.dectl("status --check").code == 0


def test_a_pipeline_is_not_drowned_out_by_one_with_a_longer_name(world):
    start(world, 1, traffic={P1: 2, f"{P1}-bulk": 5000})
    declare_pipeline(world, f"{P1}-bulk", image_tag="1.0")
    world.apply()
    world.clock.sleep(60)
    ship(world, "fails", code=3)


@pytest.mark.parametrize("undo", ["--rollback-on-failure", "rollback"])
def test_a_retry_is_compared_with_the_time_before_the_failure(world, undo):
    start(world, images={"2.0": "fails 40%"})
    ship(world, "2.0", "" if undo == "rollback" else undo, code=3)
    if undo == "rollback":
        assert world.dectl(f"rollback pipeline/{P1} --yes").code == 0
    for timeout in (7, 8):
        declare_pipeline(world, P1, resources={"timeout": timeout})
        world.apply("--rollback-on-failure", code=3)
        assert ever_deployed(world)["2.0"] == [P1]


def test_a_release_in_a_quiet_spell_does_not_shorten_the_past(world):
    start(world, images={"3.0": "fails 40%"})
    stop_traffic(world)
    ship(world, "2.0", code=0)
    world.holds(traffic={"*": RATE})
    world.clock.sleep(3)
    ship(world, "3.0", code=3)
    assert ever_deployed(world)["3.0"] == [P1]


def test_a_canary_in_an_outage_does_not_stand_in_for_the_first_pipeline(world):
    start(world, rollout={"waves": [f"pipeline/{P1}"]})
    world.holds(failures={P1: "100%"})
    world.clock.sleep(60)
    ship(world, "fails", code=3)
    assert ever_deployed(world)["fails"] == [P1, "scans-02"]


def test_if_the_first_pipelines_traffic_stops_another_one_goes_alone(world):
    start(world)
    merge(world, "fails")
    stop = partial(world.holds, traffic={"*": RATE, P1: 0})
    with world.wrapped(once(lambda request: request.path.endswith("/deploy"), stop)):
        world.apply(code=3)
    assert ever_deployed(world)["fails"] == [P1, "scans-02"]

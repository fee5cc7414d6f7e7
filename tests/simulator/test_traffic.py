"""The fixture's steady traffic and failing images, as the telemetry routes show them."""

import pytest
from support.fleet import declare_fleet, release, running
from support.world import World

from dectl.simulator import SimulatorError


@pytest.fixture
def fleet():
    with World(example=None) as world:
        declare_fleet(world, 2)
        yield world


def read(world, path, **query):
    return world.ui.request("GET", f"telemetries/{path}", **query)


def window(world, seconds, path="traces", **query):
    """Let the time pass, and read the rows of just that time."""
    start = round(world.clock.wall() * 1e6)
    world.clock.sleep(seconds + 1)
    end = start + seconds * 10**6
    bounds = {"start_time_after": start, "start_time_before": end}
    if path == "logs":
        bounds = {"time_after": start + 1, "time_before": end}
    return read(world, path, limit=1000, **bounds, **query)["data"]


def test_without_traffic_nothing_is_traced(fleet):
    fleet.holds(images={"acme/ocr:1.0": "fails"})
    fleet.apply()
    fleet.clock.sleep(60)
    assert read(fleet, "traces")["data"] == read(fleet, "logs")["data"] == []


def test_the_longest_pattern_gives_the_rate_and_each_pod_has_an_init_trace(fleet):
    fleet.holds(traffic={"*": 2, "scans-02": 0})
    fleet.apply()
    events = window(fleet, 10)
    seen = [(e["resource"]["pipeline_name"], e["trace_type"], e["status"]) for e in events]
    assert seen == [("scans-01", "event", "OK")] * 20
    inits = read(fleet, "traces", trace_type="init")["data"]
    assert sorted(e["resource"]["pipeline_name"] for e in inits) == ["scans-01", "scans-02"]


@pytest.mark.parametrize(
    ("fault", "failed"), [("fails", 200), ("fails 20%", 40), ("fails 0.5%", 1)]
)
def test_an_image_fails_its_share_with_a_log_and_a_tree(fleet, fault, failed):
    fleet.holds(traffic={"*": 10}, images={"acme/ocr:1.0": fault})
    fleet.apply()
    events = window(fleet, 20, pipeline_name="^scans-01$")
    failures = [each["trace_id"] for each in events if each["status"] == "ERROR"]
    assert (len(events), len(failures)) == (200, failed)
    (span,) = read(fleet, "trace-tree", trace_id=failures[0])["functions"]
    (log,) = read(fleet, "span-logs", trace_id=failures[0])["data"]
    assert span["value"]["error"]["error_type"] == "RuntimeError"
    assert (log["severity"], log["span_id"]) == ("ERROR", span["value"]["span_id"])
    assert len(window(fleet, 20, "logs", pipeline_name="^scans-01$")) == failed


def test_a_failed_init_leaves_the_pipeline_ready(fleet):
    fleet.holds(images={"acme/ocr:1.0": "fails init"})
    fleet.apply()
    (trace,) = read(fleet, "traces", pipeline_name="01")["data"]
    assert (trace["trace_type"], trace["status"]) == ("init", "ERROR")


def test_events_are_handled_by_what_runs_and_end_with_it(fleet):
    fleet.holds(traffic={"scans-01": 1}, images={"acme/ocr:1.0": "fails", "acme/ocr:2": "crashes"})
    fleet.apply()
    release(fleet, "2")
    fleet.apply(code=3)
    assert [each["status"] for each in window(fleet, 3)] == ["ERROR"] * 3
    release(fleet, "3")
    fleet.apply()
    assert running(fleet) == {"scans-01": "3", "scans-02": "3"}
    assert [each["status"] for each in window(fleet, 3)] == ["OK"] * 3
    assert fleet.dectl("destroy --yes").code == 0
    assert window(fleet, 3) == []


@pytest.mark.parametrize("order", ["asc", "desc"])
def test_pages_hold_each_stored_and_steady_row_once_and_in_order(fleet, order):
    fleet.holds(traffic={"*": 1})
    fleet.apply()
    release(fleet, "2")
    fleet.apply()
    fleet.clock.sleep(5)
    whole = read(fleet, "traces", order_by=order)["data"]
    times = [each["start_time"] for each in whole]
    assert times == sorted(times, reverse=order == "desc")
    assert {each["trace_type"] for each in whole} == {"init", "event"}
    paged, cursor = [], ""
    while cursor is not None:
        page = read(fleet, "traces", order_by=order, limit=3, cursor=cursor)
        paged, cursor = paged + page["data"], page["pagination"]["next_cursor"]
    assert paged == whole


def test_a_billion_events_are_not_stored(fleet):
    fleet.holds(traffic={"*": 10000}, images={"acme/ocr:1.0": "fails 0.0001%"})
    fleet.apply()
    fleet.clock.sleep(100_001)
    assert len(read(fleet, "traces", order_by="desc")["data"]) == 100
    assert len(read(fleet, "logs", pipeline_name="02", limit=1000)["data"]) == 1000
    assert read(fleet, "traces", trace_type="batch")["data"] == []


@pytest.mark.parametrize(
    ("section", "problem"),
    [
        ({"traffic": {"a": "fast"}}, "events a second"),
        ({"traffic": {"a": -1}}, "events a second"),
        ({"images": {"a:1": "fails 120%"}}, "up to 100%"),
        ({"images": {"a:1": "fails 0%"}}, "above 0%"),
        ({"images": {"a:1": "fail"}}, "Did you mean 'fails'"),
    ],
)
def test_a_bad_value_is_refused_with_its_line(fleet, section, problem):
    with pytest.raises(SimulatorError, match=f"fixture.yaml:2: .*{problem}"):
        fleet.holds(**section)

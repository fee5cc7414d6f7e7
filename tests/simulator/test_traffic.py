"""The fixture's steady traffic and failing images, as the telemetry routes show them."""

from itertools import pairwise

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
    fleet.apply(code=3)
    assert fleet.ui.request("GET", "pipelines", name="scans-01")["data"][0]["status"] == "Ready"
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


@pytest.mark.parametrize("switches", [[], ["trace-dated-ahead"], ["late-trace-rows"]])
@pytest.mark.parametrize("order", ["asc", "desc"])
def test_pages_hold_each_stored_and_steady_row_once_and_in_order(fleet, order, switches):
    fleet.holds(traffic={"*": 1})
    fleet.apply()
    release(fleet, "2")
    fleet.apply()
    fleet.configure(*switches)
    fleet.clock.sleep(15)
    whole = read(fleet, "traces", order_by=order, limit=1000)["data"]
    times = [each["start_time"] for each in whole]
    assert times == sorted(times, reverse=order == "desc")
    assert {each["trace_type"] for each in whole} == {"init", "event"}
    paged, cursor = [], ""
    while cursor is not None:
        page = read(fleet, "traces", order_by=order, limit=3, cursor=cursor)
        paged, cursor = paged + page["data"], page["pagination"]["next_cursor"]
    assert paged == whole


def start_traffic(world, *switches, **sections):
    """Deploy first, so that what dectl makes of the failures plays no part."""
    world.holds(traffic={"*": 0})
    world.apply()
    world.holds(**{"traffic": {"scans-01": 1}} | sections)
    world.configure(*switches)


def attempts(world, trace):
    tree = read(world, "trace-tree", trace_id=trace["trace_id"])
    spans = [node["value"] for node in tree["functions"]]
    assert {span["parent_span_id"] for span in spans} == {""}
    times = [(span["start_time"] - trace["start_time"]) / 1e6 for span in spans]
    statuses = [span["span_status"] for span in spans]
    return tree["root_trace"]["status"], list(zip(times, statuses, strict=True))


@pytest.mark.parametrize(
    ("switches", "in_the_end"), [([], "OK"), (["retried-trace-stays-error"], "ERROR")]
)
def test_an_event_that_fails_once_succeeds_five_seconds_later(fleet, switches, in_the_end):
    start_traffic(fleet, *switches, images={"acme/ocr:1.0": "fails once"})
    (trace,) = window(fleet, 1)
    assert trace["status"] == "ERROR"
    assert attempts(fleet, trace) == ("ERROR", [(0, "ERROR")])
    fleet.clock.sleep(5)
    assert read(fleet, "traces", trace_id=trace["trace_id"])["data"][0]["status"] == in_the_end
    assert attempts(fleet, trace) == (in_the_end, [(0, "ERROR"), (5, "OK")])


def test_a_share_of_events_fails_once(fleet):
    start_traffic(fleet, images={"acme/ocr:1.0": "fails once 20%"})
    assert sorted(len(attempts(fleet, e)[1]) for e in window(fleet, 7)) == [1] * 7
    assert len(window(fleet, 100, "logs")) == 20
    first = read(fleet, "traces", trace_type="event", limit=10)["data"]
    assert sorted(len(attempts(fleet, trace)[1]) for trace in first) == [1] * 8 + [2] * 2


def test_late_rows_appear_after_ten_seconds(fleet):
    fleet.holds(traffic={"*": 0})
    fleet.apply()
    fleet.holds(traffic={"scans-01": 1})
    fleet.clock.sleep(1.5)
    rows = read(fleet, "traces")["data"]
    assert [row["trace_type"] for row in rows] == ["init", "init", "event"]
    fleet.configure("late-trace-rows", "unknown-trace-empty")
    assert read(fleet, "traces", trace_type="event")["data"] == []
    assert read(fleet, "trace-tree", trace_id=rows[-1]["trace_id"])["functions"] == []
    fleet.clock.sleep(10)
    assert read(fleet, "traces")["data"] == rows
    assert attempts(fleet, rows[-1]) == ("OK", [(0, "OK")])


def test_one_trace_of_a_busy_pipeline_is_dated_ahead(fleet):
    start_traffic(fleet, "trace-dated-ahead", failures={"*": "100%"})
    assert [event["status"] for event in window(fleet, 3)] == ["ERROR"] * 3
    now = round(fleet.clock.wall() * 1e6)
    (ahead,) = read(fleet, "traces", start_time_after=now)["data"]
    assert (ahead["start_time"] - now, ahead["resource"]["pipeline_name"]) == (3600e6, "scans-01")
    assert attempts(fleet, ahead) == ("OK", [(0, "OK")])


@pytest.mark.parametrize(
    ("switch", "types"), [("no-trace-type", {None}), ("trace-type-capitalised", {"Init", "Event"})]
)
def test_trace_types_may_be_missing_or_capitalised(fleet, switch, types):
    start_traffic(fleet, switch)
    fleet.clock.sleep(2)
    rows = read(fleet, "traces")["data"]
    roots = [read(fleet, "trace-tree", trace_id=row["trace_id"])["root_trace"] for row in rows]
    assert {row.get("trace_type") for row in rows + roots} == types


@pytest.mark.parametrize("path", ["traces", "logs"])
def test_the_pipeline_name_is_an_expression_or_a_literal(fleet, path):
    def found(name):
        rows = read(fleet, path, pipeline_name=name)["data"]
        return {row["resource"]["pipeline_name"][-1] for row in rows}

    start_traffic(fleet, traffic={"*": 1}, failures={"*": "100%"})
    fleet.clock.sleep(2)
    names = ["scans-01", r"^scans\-01$", "scans", "0[2-9]"]
    assert list(map(found, names)) == [{"1"}, {"1"}, {"1", "2"}, {"2"}]
    fleet.configure("pipeline-name-literal")
    assert list(map(found, names)) == [{"1"}, set(), set(), set()]


def test_background_failures_come_by_chance_and_add_to_those_of_the_image(fleet):
    def failed():
        events = window(fleet, 1000)
        failures = [event["trace_id"] for event in events if event["status"] == "ERROR"]
        times = {"time_after": events[0]["start_time"], "time_before": events[-1]["start_time"]}
        logs = read(fleet, "logs", limit=1000, order_by="desc", **times)["data"]
        assert [log["trace_id"] for log in reversed(logs)] == failures
        return [at for at, event in enumerate(events) if event["status"] == "ERROR"]

    start_traffic(fleet, failures={"*": "100%", "scans-01": "10%"})
    alone = failed()
    assert 70 < len(alone) < 130
    assert len({later - earlier for earlier, later in pairwise(alone)}) > 10
    fleet.holds(images={"acme/ocr:1.0": "fails 50%"})
    assert 520 < len(failed()) < 580


def test_a_changed_fixture_leaves_the_past_as_it_was(fleet):
    start_traffic(fleet)
    for change in ({"failures": {"*": "100%"}}, {"failures": {}}, {"traffic": {"*": 0}}):
        fleet.clock.sleep(2.5)
        fleet.holds(**change)
    fleet.clock.sleep(60)
    events = read(fleet, "traces", trace_type="event")["data"]
    assert [event["status"] for event in events] == ["OK", "OK", "ERROR", "ERROR", "OK", "OK"]


@pytest.mark.parametrize(("fault", "code"), [("needs 256Mi", 0), ("needs 1Gi", 3)])
def test_an_image_crashes_with_less_memory_than_it_needs(fleet, fault, code):
    fleet.holds(images={"acme/ocr:1.0": fault})
    fleet.apply(code=code)
    crashes = [log for log in read(fleet, "logs")["data"] if "exited" in log["message"]]
    assert bool(crashes) == bool(code)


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
        ({"images": {"a:1": "fails once 120%"}}, "up to 100%"),
        ({"images": {"a:1": "needs more"}}, "an amount of memory"),
        ({"failures": {"a": 10}}, "from 0% to 100%"),
        ({"failures": {"a": "101%"}}, "from 0% to 100%"),
    ],
)
def test_a_bad_value_is_refused_with_its_line(fleet, section, problem):
    with pytest.raises(SimulatorError, match=f"fixture.yaml:2: .*{problem}"):
        fleet.holds(**section)

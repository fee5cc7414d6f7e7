"""Logs, traces and metrics, as events leave them and the API shows them."""

import pytest
from support.flows import Handlers, calls, failing, flow, link

from dectl.simulator.events.code import Attempt, Log, Measurement, Output, Span

LOGS, TRACES, TREE = (f"telemetries/{name}" for name in ("logs", "traces", "trace-tree"))
CREATED = "vastdata.com:Element.ElementCreated"


def talkative(events):
    return Attempt(
        (Output("done"),),
        logs=(Log("INFO", "reading"), Log("WARN", "blurred", span=1)),
        spans=(Span("read", None, 0, 0.5), Span("page", 0, 0.1, 0.2)),
        measurements=(Measurement("pages", "Counter", 2), Measurement("ink", "Gauge", 7)),
    )


@pytest.fixture
def plane(api):
    code = Handlers(a=talkative, b=failing)
    plane = flow(api, link("scans", "a"), link("a", "b", retries=1), code=code)
    plane.put("scans", "x")
    plane.drain()
    return plane


def test_a_chain_with_its_retries_is_one_trace(api, plane):
    (trace,) = api.rows(TRACES, event_type=CREATED, pipeline_name="^invoices$")
    assert {call.trace_id for call in calls(plane)} == {trace["trace_id"]}
    assert (trace["status"], trace["end_time"] - trace["start_time"]) == ("ERROR", 2_000_000)
    spans = api.rows(TREE, trace_id=trace["trace_id"])
    names = {span["span_id"]: span["name"] for span in spans}
    assert [
        (span["name"], names.get(span["parent_span_id"]), span["status"]) for span in spans
    ] == [
        ("a", None, "OK"),
        ("read", "a", "UNSET"),
        ("b", "a", "ERROR"),
        ("page", "read", "UNSET"),
        ("b", "a", "ERROR"),
    ]
    assert api.column(LOGS, "message", span_id=spans[3]["span_id"]) == ["blurred"]
    assert [row["status"] for row in api.rows(TRACES) if not row["event"]] == ["OK", "OK"]


@pytest.mark.usefixtures("plane")
def test_log_filters(api):
    def messages(**filters):
        return api.column(LOGS, "message", **filters)

    failure, start = "Error in handler execution: no ink", int(api.now) * 10**6
    (pipeline_id,) = api.column("pipelines", "id")
    assert messages(scope="user", pipeline_id=pipeline_id) == ["reading", "blurred"]
    assert messages(min_severity="WARN", function_name="^oc") == ["blurred", failure, failure]
    assert messages(severity="ERROR", time_after=start) == [failure]
    assert messages(time_before=start) == messages(pipeline_name="^voices") == []


@pytest.mark.usefixtures("plane")
@pytest.mark.parametrize(("order", "step"), [("asc", 1), ("desc", -1)])
def test_logs_are_paged(api, order, step):
    rows, cursor = [], ""
    while cursor is not None:
        page = api.read(LOGS, limit=1, order_by=order, cursor=cursor)
        rows, cursor = rows + page["data"], page["pagination"]["next_cursor"]
    assert len(rows) == 4
    assert rows == api.rows(LOGS)[::step]


@pytest.mark.parametrize(
    "query", [f"{LOGS}?pipeline_name=(", f"{LOGS}?severity=LOUD", f"{LOGS}?time_after=x", TREE]
)
def test_a_bad_query_is_refused(api, query):
    assert api.get(query).status_code == 422


def test_metrics_add_up_and_gauges_do_not(plane):
    plane.put("scans", "y")
    plane.drain()
    values = {(metric.deployment, metric.name): metric.value for metric in plane.metrics()}
    assert (values["a", "pages"], values["a", "ink"]) == (4, 7)
    assert [values[name, "dataengine.function.invocations"] for name in "ab"] == [2, 4]


def test_secrets_are_masked(api):
    secret = "hunter2\\x"
    entries = [{"key": "long", "value": secret}, {"key": "short", "value": "ink"}]
    api.secret(entries=entries).raise_for_status()
    spans = (Span(secret, None, 0, 0, attributes={"keys": [secret]}),)
    code = Handlers(
        a=lambda _: Attempt((Output({"key": secret}),), logs=(Log("INFO", secret),), spans=spans),
        b=lambda events: Attempt(error=f"no ink for {events[0].data['key']}", traceback=secret),
    )
    links = link("scans", "a"), link("a", "b", retries=0)
    plane = flow(api, *links, code=code, a={"config": {"secrets": ["keys"]}})
    plane.put("scans", "x")
    plane.drain()
    assert plane.dead_letters()[0].error == "no ink for ***"
    assert plane.dead_letters()[0].value == '{"key": "***"}'
    assert "hunter2" not in str([api.rows(LOGS), api.rows(TREE, trace_id=calls(plane)[0].trace_id)])


@pytest.mark.usefixtures("trigger")
def test_a_crashed_rollout_leaves_an_error_log(api):
    api.function(image_tag="bad")
    api.deploy(api.pipeline(manifest=api.manifest()).json()["guid"])
    assert api.column(LOGS, "message", pipeline_name="invoices", min_severity="ERROR") == [
        "Container ocr:bad exited before it became ready"
    ]

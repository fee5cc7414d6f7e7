"""Logs, traces and metrics, as events leave them and the API shows them."""

import pytest
from support.flows import Handlers, calls, failing, flow, link

from dectl.simulator.events.code import Attempt, Log, Measurement, Output, Span

LOGS, TRACES, TREE = (f"telemetries/{name}" for name in ("logs", "traces", "trace-tree"))
CREATED = "vastdata.com:Element.ElementCreated"


def spans_of(api, trace_id):
    return [node["value"] for node in api.read(TREE, trace_id=trace_id)["functions"]]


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
    spans = spans_of(api, trace["trace_id"])
    names = {span["span_id"]: span["span_name"] for span in spans}
    assert [
        (span["span_name"], names.get(span["parent_span_id"]), span["span_status"])
        for span in spans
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
    assert messages(severity="ERROR", time_after=start) == [failure, failure]
    assert messages(severity="ERROR", time_after=start + 1) == [failure]
    assert messages(severity="ERROR", time_before=start) == [failure]
    assert (
        messages(message="BLUR__istartswith") == messages(message="URR__icontains") == ["blurred"]
    )
    assert messages(message="blur") == []
    assert messages(time_before=start - 1) == messages(pipeline_name="^voices") == []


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
    assert "hunter2" not in str([api.rows(LOGS), spans_of(api, calls(plane)[0].trace_id)])


@pytest.mark.usefixtures("trigger")
def test_a_crashed_rollout_leaves_an_error_log(api):
    api.function(image_tag="bad")
    api.deploy(api.pipeline(manifest=api.manifest()).json()["guid"])
    assert api.column(LOGS, "message", pipeline_name="invoices", min_severity="ERROR") == [
        "Container ocr:bad exited before it became ready"
    ]


def test_the_keys_of_a_trace_tree(api, plane):
    trace_id = calls(plane)[0].trace_id
    root = api.read(TREE, trace_id=trace_id)["root_trace"]
    assert (root["trace_type"], root["event"]["event_type"]) == ("event", CREATED)
    assert set(root["event"]) == {"event_id", "event_type", "event_source", "event_subject"}
    assert root["resource"]["pipeline_id"] == str(api.column("pipelines", "id")[0])
    first, *_, last = spans_of(api, trace_id)
    assert (first["parent_span_id"], first["error"]) == ("", None)
    assert last["error"]["error_message"] == "no ink"


@pytest.mark.usefixtures("plane")
def test_trace_filters(api):
    def types(**filters):
        return sorted(api.column(TRACES, "trace_type", **filters))

    start = int(api.now) * 10**6
    assert types(trace_type="init,batch") == ["init", "init"]
    assert types(start_time_before=start) == types(start_time_after=start - 1) == types() != []
    assert types(start_time_after=start) == []


def test_span_logs(api, plane):
    path, trace_id = "telemetries/span-logs", calls(plane)[0].trace_id
    page = next(span for span in spans_of(api, trace_id) if span["span_name"] == "page")
    assert len(api.rows(path, trace_id=trace_id, limit=1)) == 4
    assert api.column(path, "message", trace_id=trace_id, span_id=page["span_id"]) == ["blurred"]
    assert api.get(path).status_code == 400


@pytest.mark.usefixtures("plane")
def test_metrics_are_named_and_aggregated(api):
    def names(**filters):
        return [item["name"] for item in api.read("telemetries/metrics/names", **filters)["items"]]

    assert names(search="INK") == names(metric_type="Gauge") == ["ink"]
    assert "dataengine.function.errors" not in names()
    api.now += 10
    asked = {"metric_names": "dataengine.function.invocations", "aggregation": "sum"}
    answer = api.read("telemetries/metrics", **asked, group_by="function_deployment_name", top_k=1)
    assert answer["query"]["bucket_size_seconds"] == 60
    (result,) = answer["results"]
    (group,) = result["groups"]
    assert (result["groups_found"], group["group"], group["data"][0][1]) == (2, "b", 2)
    assert api.read("telemetries/metrics", **asked, timeframe="5s")["results"][0]["groups"] == []
    for refused in ("", "pages,ink", "ink&max_points=101", "ink&timeframe=soon"):
        assert api.get(f"telemetries/metrics?metric_names={refused}").status_code == 422


def test_a_state_file_without_samples_opens_whole(api, plane, open_api):
    trace_id = calls(plane)[0].trace_id
    before = api.rows(LOGS), api.rows(TRACES), [s["span_id"] for s in spans_of(api, trace_id)]
    with api.sim.database.transaction(write=True) as store:
        store.connection.execute("DROP TABLE samples")
        store.connection.execute(
            "UPDATE spans SET fields = json_remove(fields, '$.scope', '$.traceback')"
        )
    api = open_api("{}")
    after = api.rows(LOGS), api.rows(TRACES), [s["span_id"] for s in spans_of(api, trace_id)]
    assert after == before
    assert api.read("telemetries/metrics/names") == {"items": []}

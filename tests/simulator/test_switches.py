"""Each switch has a probe, which gives one result by default and another with the switch on."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.flows import Handlers, calls, produce

from dectl.simulator import Switch
from dectl.simulator.cluster.telemetry import SECOND
from dectl.simulator.events import binary_form
from dectl.simulator.events.code import Attempt, Output, Span
from dectl.simulator.events.plane import EventPlane
from dectl.simulator.state.fixture import Fixture

PROBES = {}
V1, V2 = {"ocr": "ocr:v1"}, {"ocr": "ocr:v2"}


def probe(default, flipped):
    def register(run):
        PROBES[Switch(run.__name__.replace("_", "-"))] = run, default, flipped
        return run

    return register


@probe([2], [1, 2])
def revision_filters_ignored(api, guids):
    api.pipeline(guids.pipeline)
    return api.column("pipeline-revisions", "revision_number", is_latest=True)


@probe(([], []), (["ocr"], ["invoices"]))
def list_filters_ignored(api, guids):
    return api.column("functions", "name", name="oc"), api.column("pipelines", "name", name="x")


@probe(False, True)
def long_tags_refused(api, guids):
    return api.pipeline(name="tagged", tags=["x" * 129]).status_code == 422


@probe(["sim", "east"], ["east", "sim"])
def newest_first(api, guids):
    return api.column("kubernetes-clusters", "name")


@probe(None, [])
def trailing_cursor(api, guids):
    cursor = api.read("pipelines")["pagination"]["next_cursor"]
    return cursor and api.rows("pipelines", cursor=cursor)


@probe((201, True), (204, False))
def empty_write_answers(api, guids):
    response = api.function(name="other")
    return response.status_code, bool(response.content)


@probe(200, 401)
def api_tokens_refused(api, guids):
    return api.get("pipelines").status_code


def stored_resources(api, guids, **resources):
    api.pipeline(guids.pipeline, manifest=api.manifest(resources=resources))
    return api.saved()["function_deployments"][0]["resources"]


@probe("100m", None)
def partial_resources_kept(api, guids):
    return stored_resources(api, guids, timeout=5).get("min_cpu")


@probe(["0.5", "2000m", "1.5Gi", "2048Mi"], ["500m", "2", "1536Mi", "2Gi"])
def quantities_normalised(api, guids):
    sent = {"min_cpu": "0.5", "max_cpu": "2000m", "min_memory": "1.5Gi", "max_memory": "2048Mi"}
    stored = stored_resources(api, guids, **sent)
    return [stored[key] for key in sent]


@probe(["a", "b"], ["b", "a"])
def lists_reordered(api, guids):
    api.pipeline(guids.pipeline, manifest={"config": {"secrets": ["a", "b"]}})
    return api.saved()["config"]["secrets"]


@probe((False, False), (True, True))
def nulls_and_extra_fields(api, guids):
    return "topic" in api.saved()["links"][0], "stack_guid" in api.rows("pipelines")[0]


@probe({}, {"secrets": ["a"]})
def empty_config_ignored(api, guids):
    for config in {"secrets": ["a"]}, {}:
        api.pipeline(guids.pipeline, manifest={"config": config})
    return api.saved()["config"]


def roll(api, guids, tag="v2", wait=10):
    api.function(guids.function, image_tag=tag)
    api.pipeline(guids.pipeline)
    api.deploy(guids.pipeline, wait)


@probe([False, True], [True, True])
def deployed_never_cleared(api, guids):
    roll(api, guids)
    return api.column("pipeline-revisions", "deployed")


@probe(([False, True], [False, True, False]), ([True, False], [False, True, False]))
def deployed_once_ready(api, guids):
    roll(api, guids, wait=1)
    during = api.column("pipeline-revisions", "deployed")
    api.pipeline(guids.pipeline)
    api.now += 9
    return during, api.column("pipeline-revisions", "deployed")


@probe(False, True)
def deploy_dates_revision(api, guids):
    roll(api, guids)
    created, updated = (api.column("pipeline-revisions", f"{x}_at") for x in ("created", "updated"))
    return updated[-1] > created[-1]


@probe(V1, None)
def failed_deploy_stops_old(api, guids):
    roll(api, guids, "bad")
    return api.sim.running("invoices")


@probe(V2, V1)
def unpinned_skips_unpublished(api, guids):
    api.function(guids.function, is_published=True)
    roll(api, guids)
    return api.sim.running("invoices")


def statuses(api, guids, *seconds):
    start, seen = api.now, []
    for offset in seconds:
        api.now = start + offset
        seen.append(api.status(guids.pipeline)[0])
    return seen


@probe(
    ["InProgress", "InProgress", "Ready", "Ready"], ["Ready", "InProgress", "InProgress", "Ready"]
)
def stale_status(api, guids):
    roll(api, guids, wait=0)
    return statuses(api, guids, 4, 5, 14, 15)


@probe((False, V2, V2), (True, V1, V2))
def transient_error(api, guids):
    roll(api, guids, wait=100)
    first = "address not set" in api.status(guids.pipeline)[1], api.sim.running("invoices")
    api.deploy(guids.pipeline)
    return *first, api.sim.running("invoices")


@probe((False, "InProgress", "InProgress", "Ready"), (True, "Error", "InProgress", "Ready"))
def false_error(api, guids):
    roll(api, guids, wait=0)
    return "deployed" in api.status(guids.pipeline)[1], *statuses(api, guids, 4, 5, 10)


@probe([None, None, None], ["d", None, 1])
def function_put_keeps_omitted(api, guids):
    fields = {"description": "d", "tags": ["t"], "default_revision_number": 1}
    api.function(guids.function, **fields)
    shown = api.function(guids.function, tags=[]).json()
    return [shown[key] for key in fields]


@probe((1, True), (None, True))
def function_put_does_not_publish(api, guids):
    shown = api.function(guids.function, is_published=True).json()
    published = api.post(f"functions/{guids.function}/revisions/1/publish").json()
    return shown["last_published_revision_number"], published["is_published"]


@probe((2, [2]), (1, [2]))
def function_put_shows_old_revision(api, guids):
    shown = api.function(guids.function, image_tag="v2").json()
    return shown["last_revision_number"], api.column("functions", "last_revision_number")


@probe(200, 404)
def no_flat_function_revisions(api, guids):
    return api.get("function-revisions").status_code


@probe(dict, str)
def trigger_config_as_string(api, guids):
    return type(api.rows("triggers")[0]["config"])


@probe((True, True), (False, True))
def trigger_source_at_top_level(api, guids):
    trigger = api.rows("triggers")[0]
    return "events" in trigger["config"], "events" in trigger


@probe(200, 400)
def trigger_source_immutable(api, guids):
    config = {"source_bucket_name": "other", "events": ["ObjectCreated:*"]}
    return api.trigger(guids.trigger, config=config).status_code


@probe({"B": "1"}, {"A": "1", "B": "1"})
def secret_keys_merged(api, guids):
    for key in "AB":
        api.secret(entries=[{"key": key, "value": "1"}])
    return api.sim.secret("sim", "dev", "keys")


@probe((204, 204, "Error", None), (409, 409, "Ready", V1))
def delete_in_use_refused(api, guids):
    paths = f"functions/{guids.function}", f"triggers/{guids.trigger}"
    codes = [api.delete(path).status_code for path in paths]
    return *codes, api.status(guids.pipeline)[0], api.sim.running("invoices")


@probe(True, False)
def no_registry_patch(api, guids):
    guid = api.column("container-registries", "guid")[0]
    return api.patch(f"container-registries/{guid}", json={"url": "other"}).is_success


@probe(True, False)
def registry_patch_refuses_name(api, guids):
    row = api.rows("container-registries")[0]
    return api.patch(f"container-registries/{row['guid']}", json={"name": row["name"]}).is_success


@probe(False, True)
def reason_quotes_secrets(api, guids):
    api.secret(entries=[{"key": "KEY", "value": "hunter2"}])
    api.function(guids.function, image_tag="bad")
    api.pipeline(guids.pipeline, manifest=api.manifest(config={"secrets": ["keys"]}))
    api.deploy(guids.pipeline)
    return "hunter2" in api.status(guids.pipeline)[1]


@probe(None, ["NFS4"])
def trigger_put_keeps_omitted(api, guids):
    api.trigger(guids.trigger, source_types=["NFS4"])
    return api.trigger(guids.trigger).json()["source_types"]


@probe([True, False, False], [False, False, False])
def source_types_never_listed(api, guids):
    rows = *api.rows("triggers/all"), *api.rows("triggers"), api.read(f"triggers/{guids.trigger}")
    return ["source_types" in row for row in rows]


@probe(200, 404)
def no_linked(api, guids):
    return api.get(f"functions/{guids.function}/linked").status_code


@probe((2, 200, False, 409), (1, 404, True, 409))
def colleagues_objects_hidden(api, guids):
    theirs = api.pipeline(name="theirs", tags=["sim:colleague"], manifest=api.manifest()).json()
    return (
        len(api.rows("pipelines")),
        api.get(f"pipelines/{theirs['guid']}").status_code,
        api.read(f"triggers/{guids.trigger}/linked")["linked_to_unknown"],
        api.pipeline(name="theirs").status_code,
    )


def tree_of_one_event(api):
    plane = EventPlane(
        api.sim, Handlers(ocr=lambda _: Attempt((Output(None),), spans=(Span("read", None, 0, 0),)))
    )
    plane.put("scans", "x")
    plane.drain()
    return api.read("telemetries/trace-tree", trace_id=calls(plane)[0].trace_id)


@probe(2, 1)
def trace_tree_nested(api, guids):
    return len(tree_of_one_event(api)["functions"])


@probe(True, False)
def no_span_attributes(api, guids):
    return "attributes" in tree_of_one_event(api)["functions"][0]["value"]


@probe(404, 200)
def unknown_trace_empty(api, guids):
    return api.get("telemetries/trace-tree?trace_id=0").status_code


def traces_after(api, seconds, fault=None, **query):
    """Give the pipeline an event a second, and read its traces some seconds later."""
    fixture = Fixture(traffic={"*": "1"}, images={"ocr:v1": fault} if fault else {})
    api.sim.load(fixture)
    api.now += seconds + 0.5
    return api.rows("telemetries/traces", **query)


@probe("OK", "ERROR")
def retried_trace_stays_error(api, guids):
    return traces_after(api, 6, "fails once", trace_type="event")[0]["status"]


@probe(12, 2)
def late_trace_rows(api, guids):
    return len(traces_after(api, 12, trace_type="event"))


@probe(-0.5, 3600)
def trace_dated_ahead(api, guids):
    return traces_after(api, 1)[-1]["start_time"] / 1e6 - api.now


@probe(True, False)
def no_trace_type(api, guids):
    return "trace_type" in traces_after(api, 1)[-1]


@probe("event", "Event")
def trace_type_capitalised(api, guids):
    return traces_after(api, 1)[-1]["trace_type"]


@probe(True, False)
def pipeline_name_literal(api, guids):
    return bool(traces_after(api, 1, pipeline_name="^invoices$"))


def one_metric(api):
    with api.sim.database.transaction(write=True) as store:
        row = (round((api.now - 1) * SECOND), "invoices", "ocr", "ocr", "made", "Counter", 2, "")
        store.connection.execute("INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
    (result,) = api.read("telemetries/metrics", metric_names="made")["results"]
    return result["groups"][0]


@probe(2, 3)
def metric_rows_with_count(api, guids):
    return len(one_metric(api)["data"][0])


@probe(["timestamp", "value"], ["time", "avg"])
def metric_columns_renamed(api, guids):
    return one_metric(api)["prop_list"]


@probe(200, 422)
def odd_metric_names_refused(api, guids):
    return api.get("telemetries/metrics?metric_names=a-b").status_code


def first_and_second_delivery(api):
    plane = EventPlane(api.sim, Handlers())
    plane.put("scans", "x")
    plane.drain()
    produce(plane, *binary_form.encode(calls(plane)[0].events[0]))
    return calls(plane)


@probe(2, 1)
def client_records_ignored(api, guids):
    return len(first_and_second_delivery(api))


@probe(1, 2)
def redelivery_has_own_trace(api, guids):
    return len({call.trace_id for call in first_and_second_delivery(api)})


@pytest.mark.parametrize("on", [False, True])
@pytest.mark.parametrize("switch", Switch)
def test_a_switch_has_its_effect(api, ready, function, trigger, switch, on):
    run, default, flipped = PROBES[switch]
    if on:
        api.flip(switch)
    guids = SimpleNamespace(pipeline=ready, function=function, trigger=trigger)
    assert run(api, guids) == (flipped if on else default)


def test_the_manual_lists_every_switch():
    manual = (Path(__file__).parents[2] / "docs/reference/simulator.md").read_text(encoding="utf-8")
    assert re.findall(r"^\| `([a-z-]+)` ", manual.partition("## Switches")[2], re.M) == list(Switch)

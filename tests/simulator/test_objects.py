"""Functions, triggers, secrets and the platform's own objects."""

import json

import pytest


def test_only_a_new_image_adds_a_revision(api, function):
    api.function(function, description="reads text")
    api.function(function, image_tag="v2", is_published=True, revision_alias="stable")
    shown = api.read(f"functions/{function}")
    assert (shown["last_revision_number"], shown["last_published_revision_number"]) == (2, 2)
    assert "image_tag" not in shown
    assert api.column(f"functions/{function}/revisions", "name") == ["1", "stable"]
    assert api.column("function-revisions", "image_url", is_latest=True) == [
        "sim.registry.invalid/ocr:v2"
    ]


@pytest.mark.parametrize("key", ["last_published_revision_number", "force_new_revision"])
def test_a_function_put_refuses_fields_it_does_not_take(api, function, key):
    response = api.function(function, **{key: False})
    assert response.status_code == 422
    assert response.json() == {"detail": f'{{"{key}": "Extra inputs are not permitted"}}'}


def test_a_function_is_written_whole(api, function):
    partial = api.put(f"functions/{function}", json={"name": "ocr"})
    assert json.loads(partial.json()["detail"])["artifact_source"] == "Field required"
    assert api.patch(f"functions/{function}", json={}).status_code == 405


def test_the_image_must_be_in_the_registry(api):
    assert api.function(image_tag="gone").status_code == 400
    assert api.function(image_tag="gone", skip_image_validation=True).status_code == 201


def test_revisions_have_routes_of_their_own(api, function):
    path = f"functions/{function}/revisions"
    body = {
        "name": "next",
        "container_registry_vrn": "vast:dataengine:container-registries:sim",
        "artifact_source": "ocr",
    }
    guid = api.post(path, json=body).json()["guid"]
    assert api.put(f"{path}/2", json=body | {"image_tag": "v3"}).json()["image_tag"] == "v3"
    assert api.post(f"function-revisions/{guid}/publish").json()["is_published"]
    assert api.put(f"{path}/2", json=body).status_code == 400
    assert [api.delete(f"{path}/{n}").status_code for n in (1, 2, 3)] == [204, 409, 404]


def test_deleting_a_function_removes_its_revisions(api, function):
    results = api.post("functions/bulk-delete", json={"guids": [function, "x"]}).json()["results"]
    assert [result["success"] for result in results] == [True, False]
    assert api.rows("function-revisions") == []


def test_a_function_is_linked_until_no_saved_or_running_revision_names_it(api, ready, function):
    api.function(name="other")
    api.pipeline(ready, manifest=api.manifest(function_vrn="vast:dataengine:functions:other"))
    assert api.column(f"functions/{function}/linked", "pipeline_name") == ["invoices"]
    api.deploy(ready)
    assert api.rows(f"functions/{function}/linked") == []


def test_a_trigger_gets_the_default_topic_or_creates_its_own(api, trigger):
    shown = api.read(f"triggers/{trigger}")
    assert [shown["topic"]] == api.column("topics", "vrn", default=True)
    assert (shown["type"], shown["source_bucket_name"]) == ("Element", "scans")
    api.trigger(trigger, broker={"type": "External", "name": "kafka"}, topic_name="in")
    assert api.column("topics", "vrn", broker_name="kafka") == ["vast:dataengine:topics:kafka/in"]


def test_an_interval_is_stored_with_an_anchor(api):
    created = api.trigger(kind="schedule", config={"cron_schedule": "90m"}).json()
    assert created["config"] == {"cron_schedule": "90m@1800000000"}
    patched = api.patch(f"triggers/schedule/{created['guid']}", json={"tags": ["a"]}).json()
    assert (patched["tags"], patched["config"]) == (["a"], created["config"])
    assert api.trigger(created["guid"]).json() == {"detail": "Trigger type cannot be changed"}


def test_the_older_trigger_form_has_its_source_at_the_top(api):
    body = {"name": "old", "type": "Element", "source_bucket_name": "b"}
    assert api.post("triggers", json=body).status_code == 422
    api.post("triggers", json=body | {"events": ["ObjectRemoved:*"]})
    assert api.rows("triggers/all")[0]["config"]["events"] == ["ObjectRemoved:*"]


SOURCE = {"source_bucket_name": "b", "events": ["ObjectCreated:*"]}


@pytest.mark.parametrize(
    ("fields", "status", "text"),
    [
        ({"name": "Scans"}, 422, "String should match pattern"),
        ({"type": "Element"}, 422, "Extra inputs are not permitted"),
        (
            {"broker": {"type": "internal", "name": "b"}},
            422,
            "Input should be 'External' or 'Internal'",
        ),
        ({"custom_extensions": {"a-b": "c"}}, 422, "String should match pattern"),
        ({"topic_name": "t"}, 400, "together"),
        (
            {"broker": {"type": "Internal", "name": "sim"}, "topic_name": "dead-letter"},
            400,
            "dead-letter",
        ),
        ({"config": SOURCE | {"events": []}}, 422, "at least 1 item"),
        ({"config": SOURCE | {"tag_filters": {"prefixes": ["a"]}}}, 400, "tagging event"),
        ({"config": SOURCE | {"name_filters": {"suffixes": [".a", ".b"]}}}, 500, "Internal"),
        ({"kind": "schedule", "config": {"cron_schedule": "daily"}}, 400, "Invalid cron"),
    ],
)
def test_bad_triggers_are_refused(api, fields, status, text):
    response = api.trigger(**fields)
    assert response.status_code == status
    assert text in response.json()["detail"]


def test_secrets_can_be_written_and_deleted_but_not_read(api):
    api.secret(entries=[{"key": "A", "value": "1"}])
    assert api.sim.secret("sim", "dev", "keys") == {"A": "1"}
    assert api.get("kubernetes-secrets").status_code == 405
    assert [api.secret("DELETE").status_code for _ in range(2)] == [204, 404]
    assert api.sim.secret("sim", "dev", "keys") is None


def test_platform_lists_ignore_filters(api):
    assert api.column("kubernetes-clusters", "name", name="east") == ["sim", "east"]
    assert api.read("data-engine")["setup"]["status"] == "completed"

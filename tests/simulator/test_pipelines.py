import json

import pytest

READY = ("Ready", "Pipeline is ready and active.")
WAITING = ("InProgress", "Waiting for pipeline to become ready...")
LINK = {"source": ["scans"], "destination": ["ocr"]}
LABEL = {"triggerLabelName": "kind", "triggerLabelValue": "pdf"}


def refusal(response):
    return response.status_code, response.json()["detail"]


def test_a_pipeline_goes_from_draft_to_ready(api, draft):
    assert api.status(draft) == ("Draft", None)
    assert "manifest" not in api.read(f"pipelines/{draft}")
    api.deploy(draft, wait=9)
    assert (api.status(draft), api.sim.running("invoices")) == (WAITING, None)
    api.now += 1
    assert (api.sim.running("invoices"), api.status(draft)) == ({"ocr": "ocr:v1"}, READY)


def test_saves_collapse_until_a_deploy_and_never_change_what_runs(api, ready):
    for _ in range(3):
        assert api.pipeline(ready, manifest=api.manifest()).json()["last_revision_number"] == 2
    assert api.column("pipeline-revisions", "deployed") == [True, False]
    assert api.status(ready) == READY


def test_sections_merge_whole_and_labels_are_cleared(api, draft):
    config = {"secrets": ["keys"]}
    first = api.pipeline(draft, description="d", tags=["t"], manifest={"config": config}).json()
    assert api.patch(f"pipelines/{draft}", json={"description": "e"}).json()["tags"] == ["t"]
    second = api.pipeline(draft, manifest={"links": []}).json()
    saved = api.saved()
    assert (saved["config"], saved["links"], len(saved["triggers"])) == (config, [], 1)
    assert (second["description"], second["tags"]) == (None, None)
    assert second["updated_at"] > first["updated_at"]


@pytest.mark.parametrize("switches", [[], ["nulls-and-extra-fields"], ["lists-reordered"]])
def test_a_stored_manifest_sent_back_reads_the_same(api, draft, switches):
    api.flip(*switches)
    stored = api.saved()
    api.pipeline(draft, manifest=stored).raise_for_status()
    assert api.saved() == stored
    deployment = stored["function_deployments"][0]
    assert deployment["revision"] is None
    assert deployment["resources"]["autoscaling"]["concurrency"]["target"] == 20


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"namespace": "x"}, "Namespace x is not in the Kubernetes cluster sim"),
        (
            {"kubernetes_cluster_vrn": None},
            "Kubernetes cluster vrn is required to validate namespace",
        ),
    ],
)
def test_the_place_must_exist(api, fields, message):
    assert refusal(api.pipeline(**fields)) == (400, message)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (
            {"links": [LINK | {"source": ["x"]}]},
            "Links in manifest refer to unknown sources or destinations: {'x'}",
        ),
        (
            {
                "function_deployments": [
                    {"name": "ocr", "function_vrn": "vast:dataengine:functions:x"}
                ]
            },
            "Functions with VRN {'vast:dataengine:functions:x'} not found",
        ),
        ({"triggers": [{"name": "scans", "vrn": "x"}]}, "Triggers with VRN {'x'} not found"),
        ({"triggers": [{"name": "ocr", "vrn": "x"}]}, "Names in manifest must be unique: {'ocr'}"),
        (
            {"links": [LINK | {"destination": ["scans"]}]},
            "Triggers cannot be link destinations: {'scans'}",
        ),
        (
            {"links": [LINK | {"conditional_trigger_labels": [LABEL]}]},
            "Conditional trigger labels are only allowed on function links",
        ),
        (
            {"links": [LINK | {"topic": "vast:dataengine:topics:sim/dead-letter"}]},
            "The dead-letter topic cannot be used as a link's topic",
        ),
    ],
)
def test_a_refused_save_leaves_nothing(api, function, trigger, sections, message):
    assert refusal(api.pipeline(manifest=api.manifest() | sections)) == (400, message)
    assert api.rows("pipelines") == []


@pytest.mark.parametrize(
    ("deployment", "sections", "hint"),
    [
        (
            {},
            {"links": []},
            "Unexpected error: BadRequest: 400: "
            "Pipeline manifest must contain at least 1 link in the 'links' section",
        ),
        (
            {},
            {"triggers": [], "links": [LINK | {"source": ["ocr"]}]},
            "Issue with trigger or topic configuration. Verify trigger and topic settings.",
        ),
        ({"config": {"secrets": ["keys"]}}, {}, "Secret keys not found in namespace dev"),
        ({"revision": 7}, {}, "Function ocr has no revision 7"),
        ({"resources": {"min_memory": "1Gi"}}, {}, "min_memory of ocr is above max_memory"),
    ],
)
def test_some_faults_pass_the_save_and_fail_the_deploy(api, draft, deployment, sections, hint):
    api.pipeline(draft, manifest=api.manifest(**deployment) | sections).raise_for_status()
    message = f"Failed to deploy pipeline. Pipeline GUID: {draft}. Hint: {hint}"
    assert refusal(api.deploy(draft)) == (400, message)
    assert api.status(draft) == ("Draft", None)


def test_a_deploy_needs_the_registry_linked_to_the_namespace(api, draft, function):
    api.function(function, container_registry_vrn="vast:dataengine:container-registries:hub")
    assert "registry hub is not linked to namespace dev" in api.deploy(draft).text


def test_schema_failures_are_json_in_a_string(api):
    manifest = api.manifest(resources={"timeout": 601, "min_cpu": 1}, config={"timeout": 1})
    status, detail = refusal(api.pipeline(manifest=manifest, status="Ready"))
    at = "manifest.function_deployments.0"
    assert status == 422
    assert json.loads(detail) == {
        "status": "Extra inputs are not permitted",
        f"{at}.config.timeout": "Extra inputs are not permitted",
        f"{at}.resources.min_cpu": "Input should be a valid string",
        f"{at}.resources.timeout": "Input should be less than or equal to 600",
    }


def test_the_name_is_unique_and_the_place_is_fixed(api):
    guid = api.pipeline().json()["guid"]
    assert refusal(api.pipeline()) == (409, "Pipeline with name invoices already exists")
    assert api.pipeline(guid, namespace="default").status_code == 400


def test_an_unpinned_deployment_moves_only_at_a_deploy(api, ready, function):
    api.function(function, image_tag="v2")
    assert api.sim.running("invoices") == {"ocr": "ocr:v1"}
    api.deploy(ready)
    assert api.sim.running("invoices") == {"ocr": "ocr:v2"}
    api.function(function, image_tag="v2", default_revision_number=1)
    api.deploy(ready)
    assert api.sim.running("invoices") == {"ocr": "ocr:v1"}


@pytest.mark.parametrize(
    ("tag", "status"),
    [
        ("bad", ("Error", "RevisionMissing")),
        ("bad@sha256:0", ("Error", "RevisionMissing")),
        ("slow", WAITING),
    ],
)
def test_a_bad_image_never_becomes_ready(api, ready, function, tag, status):
    api.function(function, image_tag=tag)
    api.deploy(ready, wait=10_000)
    assert (api.status(ready), api.sim.running("invoices")) == (status, {"ocr": "ocr:v1"})


def test_a_delete_takes_time(api, ready):
    assert api.delete(f"pipelines/{ready}").status_code == 204
    assert api.status(ready)[0] == "Deleting"
    for response in api.pipeline(), api.pipeline(ready), api.deploy(ready):
        assert refusal(response) == (409, "Pipeline invoices is being deleted")
    assert api.get(f"pipelines/{ready}").status_code == 404
    assert (api.rows("pipeline-revisions"), api.sim.running("invoices")) == ([], None)
    assert len(api.rows("functions") + api.rows("triggers")) == 2
    assert api.pipeline().status_code == 201

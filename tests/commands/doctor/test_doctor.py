"""`dectl doctor` against clusters that are, and are not, as dectl assumes."""

import json

import pytest
from support.fleet import declare_fleet
from support.world import World
from werkzeug.wrappers import Request, Response

from dectl.simulator import Switch

FUNCTION_WRITES = {"openapi POST functions", "openapi PUT functions/{guid}"}


def doctor(world, code=0, **keywords):
    run = world.dectl("doctor -o json", **keywords)
    assert run.code == code, run.output
    assert [request for request in run.requests if request.is_write] == []
    return {check["name"]: (check["outcome"], check["detail"]) for check in run.json["checks"]}


def named(checks, outcome):
    return {name for name, (found, _) in checks.items() if found == outcome}


def answering(ending, change, status=200):
    """Middleware that replaces the answers at one path with `change(answer)`."""

    def middleware(app):
        @Request.application
        def changed(request):
            response = Response.from_app(app, request.environ, buffered=True)
            if not request.path.endswith(ending):
                return response
            return Response(json.dumps(change(response.json)), status, mimetype="application/json")

        return changed

    return middleware


def editing_openapi(edit):
    def change(document):
        edit(document["paths"])
        return document

    return answering("openapi.json", change)


def body(paths, path):
    return paths[path]["post"]["requestBody"]["content"]["application/json"]["schema"]


def in_fastapi_style(document):
    schemas = {}

    def hoisted(schema):
        if "items" in schema:
            return schema | {"items": hoisted(schema["items"])}
        if "properties" not in schema:
            return schema
        properties = {name: hoisted(part) for name, part in schema["properties"].items()}
        name = f"Model{len(schemas)}"
        schemas[name] = {"type": "object", "properties": properties}
        return {"anyOf": [{"type": "null"}, {"allOf": [{"$ref": f"#/components/schemas/{name}"}]}]}

    for item in document["paths"].values():
        for operation in item.values():
            for content in operation.get("requestBody", {}).get("content", {}).values():
                content["schema"] = hoisted(content["schema"])
    paths = {
        f"/api/v1{path.replace('{guid}', '{object_id}')}/": item
        for path, item in document["paths"].items()
    }
    return {"paths": paths, "components": {"schemas": schemas}}


def test_an_empty_tenant_proves_no_filter_on_objects(world):
    checks = doctor(world)
    assert {"login", "tenant", "DataEngine enabled", "openapi.json"} <= named(checks, "ok")
    filters = {name for name in checks if name.startswith("filter") and "topics" not in name}
    assert len(filters) == 8
    assert filters <= named(checks, "unknown")
    assert not any("pipeline_guid" in request.query for request in world.requests)


def test_an_ignored_filter_is_a_note(world):
    world.holds(functions={"ocr": 2, "scan": 1})
    filters = {"filter function-revisions?is_latest", "filter topics?deadletter"}
    assert filters | {"filter functions?name", "paging"} <= named(doctor(world), "ok")
    world.configure("revision-filters-ignored", "list-filters-ignored")
    assert filters <= named(doctor(world), "note")


def test_nothing_that_dectl_copes_with_is_a_failure(world):
    world.establish()
    for switch in Switch:
        world.configure(switch)
        assert doctor(world)["read every object"][0] == "ok", switch


TRACE_FILTER = "filter telemetries/traces?pipeline_name"
TRACE_CHECKS = {"trace types", "trace statuses", "trace times", TRACE_FILTER, "trace tree"}


@pytest.fixture
def busy():
    with World(example=None) as world:
        declare_fleet(world, 2)
        world.apply()
        world.holds(traffic={"*": 1}, failures={"*": "50%"})
        world.clock.sleep(30)
        yield world


def test_doctor_says_when_there_are_no_traces(world):
    checks = doctor(world)
    assert checks["GET telemetries/traces"][0] == "unknown"
    assert "no traces" in checks["GET telemetries/traces"][1]
    assert TRACE_CHECKS.isdisjoint(checks)


@pytest.mark.parametrize(
    ("switch", "notes"),
    [
        ("pipeline-name-literal", set()),
        ("late-trace-rows", set()),
        ("trace-tree-nested", set()),
        ("no-trace-type", {"trace types"}),
        ("trace-type-capitalised", {"trace types"}),
        ("trace-dated-ahead", {"trace times"}),
    ],
)
def test_traces_that_dectl_copes_with(busy, switch, notes):
    assert named(doctor(busy), "ok") >= TRACE_CHECKS
    busy.configure(switch)
    checks = doctor(busy)
    assert TRACE_CHECKS - named(checks, "ok") == notes <= named(checks, "note")
    assert "scans" not in str(checks)


@pytest.mark.parametrize(
    ("change", "check"),
    [
        (lambda rows: [row | {"trace_type": "request"} for row in rows], "trace types"),
        (lambda rows: [row | {"status": "FAILED"} for row in rows], "trace statuses"),
        (lambda rows: [r | {"start_time": r["start_time"] // 1000} for r in rows], "trace times"),
        (lambda rows: rows[::-1], "trace times"),
        (lambda rows: rows if len(rows) > 30 else [], TRACE_FILTER),
    ],
)
def test_traces_that_would_mislead_a_release(busy, change, check):
    busy.wrap(answering("/traces", lambda page: page | {"data": change(page["data"])}))
    assert named(doctor(busy, code=1), "failed") == {check}


@pytest.mark.parametrize(
    ("path", "check"), [("/traces", "GET telemetries/traces"), ("/trace-tree", "trace tree")]
)
def test_traces_that_cannot_be_read_are_a_note(busy, path, check):
    busy.wrap(answering(path, lambda _: {"detail": "Not Found"}, 404))
    assert doctor(busy)[check][0] == "note"


def test_broken_object_files_do_not_matter(world):
    (world.root / "broken.yaml").write_text("manifest: [")
    assert world.dectl("validate").code == 1
    assert doctor(world)["login"][0] == "ok"


def test_checks_go_on_after_a_missing_route(world):
    world.wrap(answering("/triggers", lambda _: {"detail": "Not Found"}, 404))
    checks = doctor(world, code=1)
    assert named(checks, "failed") == {"GET triggers"}
    assert {"GET topics", "openapi.json"} <= named(checks, "ok")


def test_dataengine_disabled(world):
    world.wrap(answering("data-engine", lambda _: {"setup": {"status": "not_started"}}))
    assert named(doctor(world, code=1), "failed") == {"DataEngine enabled"}


def test_no_tenant(world):
    world.wrap(answering("data-engine", lambda _: {"detail": "No tenant was provided"}, 400))
    assert named(doctor(world, code=1), "failed") == {"tenant"}


@pytest.mark.parametrize("style", [lambda document: document, in_fastapi_style])
def test_routes_and_fields_are_held_against_openapi(world, style):
    def edit(paths):
        del paths["/pipeline/{guid}/deploy"]
        manifest = body(paths, "/pipelines")["properties"]["manifest"]["properties"]
        del manifest["function_deployments"]["items"]["properties"]["revision"]
        del body(paths, "/triggers/schedule")["properties"]["custom_extensions"]

    world.wrap(lambda app: answering("openapi.json", style)(editing_openapi(edit)(app)))
    checks = doctor(world, code=1)
    assert {name: checks[name][1] for name in named(checks, "failed")} == {
        "openapi POST pipeline/{guid}/deploy": "no such route",
        "openapi POST pipelines": "manifest.function_deployments.revision is not accepted",
    }
    assert checks["openapi POST triggers/schedule"] == (
        "note",
        "only for files that use it: custom_extensions is not accepted",
    )


@pytest.mark.parametrize("style", [lambda document: document, in_fastapi_style])
def test_field_types_are_held_against_openapi(world, style):
    def edit(paths):
        body(paths, "/functions")["properties"]["is_published"] = {"type": "string"}

    assert not any("openapi" in name for name in named(doctor(world), "note") - FUNCTION_WRITES)
    world.wrap(lambda app: answering("openapi.json", style)(editing_openapi(edit)(app)))
    checks = doctor(world, code=1)
    assert checks["openapi POST functions"] == ("failed", "is_published is no boolean")


def test_a_required_field_that_dectl_does_not_send(world):
    world.wrap(editing_openapi(lambda paths: body(paths, "/functions")["required"].append("stack")))
    assert doctor(world, code=1)["openapi POST functions"] == ("failed", "stack is required")


@pytest.mark.parametrize(("answer", "status"), [({}, 404), ([], 200), ({"paths": 1}, 200)])
def test_without_openapi_the_writes_are_unknown(world, answer, status):
    world.wrap(answering("openapi.json", lambda _: answer, status))
    assert doctor(world)["openapi.json"][0] == "unknown"


@pytest.mark.parametrize("output", ["text", "json"])
def test_what_the_cluster_says_is_not_in_the_report(world, output):
    world.establish()
    world.wrap(answering("/topics", lambda _: {"detail": "ask robot at vms.internal"}, 400))
    run = world.dectl(f"doctor -o {output}")
    assert run.code == 1
    assert "refused (HTTP 400)" in run.stdout
    assert "robot at vms.internal" in run.stderr
    assert not any(name in run.stdout for name in ("robot", "vms.internal", "thumbnails", "sim:"))


@pytest.mark.parametrize(
    ("env", "check"),
    [
        ({"DECTL_USERNAME": "robot", "DECTL_PASSWORD": "wrong-word"}, "login"),
        ({"DECTL_TOKEN": "wrong-word"}, "login"),
        ({}, "connection settings"),
    ],
)
def test_a_bad_login_is_reported_without_names(env, check):
    with World(http=True) as world:
        environments = {"prod": {"url": world.url, "tenant": "acme"}}
        (world.root / "dectl.yaml").write_text(
            json.dumps({"project": "media", "environments": environments})
        )
        run = world.dectl("doctor -e prod -o json", env=env)
    assert run.code == 1
    assert [(each["name"], each["outcome"]) for each in run.json["checks"]] == [(check, "failed")]
    assert not any(name in run.stdout for name in ("robot", "wrong-word", "acme", "127.0.0.1"))

"""Every route under the API base, with its handler and the schema of its body."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from dectl.simulator.api.answers import Answer
from dectl.simulator.cluster import (
    bodies,
    functions,
    listing,
    metric_queries,
    pipelines,
    platform,
    registries,
    telemetry_queries,
    triggers,
    usage,
)
from dectl.simulator.cluster.call import Call
from dectl.simulator.errors import Refusal
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Json, Kind

Handler = Callable[..., Answer]


@dataclass(frozen=True, eq=False)
class Route:
    """The handler is called with the Call and the path's variables."""

    method: str
    path: str
    handler: Handler
    body: Json | None = None
    status: int = 200
    removed_by: Switch | None = None


def _get(kind: Kind) -> Handler:
    return partial(Call.get, kind=kind)


def _reads(kind: Kind, removed_by: Switch | None = None) -> list[Route]:
    return [
        Route("GET", kind, partial(listing.page, kind=kind), removed_by=removed_by),
        Route("GET", f"{kind}/<guid>", _get(kind), removed_by=removed_by),
    ]


def _deletes(kind: Kind, delete: Handler) -> list[Route]:
    return [
        Route("DELETE", f"{kind}/<guid>", delete, status=204),
        Route("POST", f"{kind}/bulk-delete", partial(_bulk, delete=delete), bodies.BULK_DELETE),
    ]


def _bulk(call: Call, delete: Handler) -> Json:
    def attempt(guid: str) -> Json:
        try:
            delete(call, guid=guid)
        except Refusal as refusal:
            return {"guid": guid, "success": False, "error": refusal.detail}
        return {"guid": guid, "success": True}

    return {"results": [attempt(guid) for guid in call.body["guids"]]}


def _used_by_pipelines(kind: Kind) -> list[Route]:
    return [
        *_deletes(kind, partial(usage.delete, kind=kind)),
        Route(
            "GET",
            f"{kind}/<guid>/linked",
            partial(usage.linked, kind=kind),
            removed_by=Switch.NO_LINKED,
        ),
    ]


def _revision_writes(
    collection: str, item: str, body: Json, removed_by: Switch | None = None
) -> list[Route]:
    route = partial(Route, removed_by=removed_by)
    return [
        route("POST", collection, functions.create_revision, body, 201),
        route("PUT", f"{collection}/{item}", functions.put_revision, body),
        route("DELETE", f"{collection}/{item}", functions.delete_revision, status=204),
        route("POST", f"{collection}/{item}/publish", functions.publish_revision),
    ]


def _trigger_writes(trigger_type: str, body: Json, patch_body: Json) -> list[Route]:
    path = f"triggers/{trigger_type.lower()}"
    create, put, patch = (
        partial(handler, trigger_type=trigger_type)
        for handler in (triggers.create, triggers.put, triggers.patch)
    )
    return [
        Route("POST", path, create, body, 201),
        Route("PUT", f"{path}/<guid>", put, body),
        Route("PATCH", f"{path}/<guid>", patch, patch_body),
    ]


def _openapi(call: Call) -> Json:
    return describe(
        (route.method, route.path, route.body, route.status)
        for route in ROUTES
        if route.removed_by not in call.settings.switches
    )


_NESTED = "functions/<parent>/revisions"
_NUMBER = "<int(max=1000000000):number>"
_NO_FLAT = Switch.NO_FLAT_FUNCTION_REVISIONS

ROUTES = [
    *_reads(Kind.PIPELINE),
    *_reads(Kind.PIPELINE_REVISION),
    *_deletes(Kind.PIPELINE, pipelines.delete),
    Route("POST", "pipelines", pipelines.create, bodies.PIPELINE, 201),
    Route("PUT", "pipelines/<guid>", pipelines.put, bodies.PIPELINE),
    Route("PATCH", "pipelines/<guid>", pipelines.patch, bodies.PIPELINE_PATCH),
    Route("POST", "pipeline/<guid>/deploy", pipelines.deploy),
    *_reads(Kind.FUNCTION),
    *_used_by_pipelines(Kind.FUNCTION),
    Route("POST", "functions", functions.create, bodies.FUNCTION, 201),
    Route("PUT", "functions/<guid>", functions.put, bodies.FUNCTION),
    Route("GET", _NESTED, functions.list_revisions),
    Route("GET", f"{_NESTED}/{_NUMBER}", _get(Kind.FUNCTION_REVISION)),
    *_revision_writes(_NESTED, _NUMBER, bodies.FUNCTION_REVISION),
    *_reads(Kind.FUNCTION_REVISION, _NO_FLAT),
    *_revision_writes("function-revisions", "<guid>", bodies.FLAT_FUNCTION_REVISION, _NO_FLAT),
    *_used_by_pipelines(Kind.TRIGGER),
    Route("GET", "triggers", triggers.list_plain),
    Route("GET", "triggers/all", triggers.list_typed),
    Route("GET", "triggers/<guid>", triggers.get),
    *_trigger_writes("Element", bodies.ELEMENT_TRIGGER, bodies.ELEMENT_TRIGGER_PATCH),
    *_trigger_writes("Schedule", bodies.SCHEDULE_TRIGGER, bodies.SCHEDULE_TRIGGER_PATCH),
    Route("POST", "triggers", triggers.create_legacy, bodies.LEGACY_TRIGGER, 201),
    Route("PUT", "triggers/<guid>", triggers.put_legacy, bodies.LEGACY_TRIGGER),
    Route("POST", "kubernetes-secrets", platform.write_secret, bodies.SECRET),
    Route("DELETE", "kubernetes-secrets", platform.delete_secret, bodies.SECRET_DELETE, 204),
    *_reads(Kind.CLUSTER),
    *_reads(Kind.REGISTRY),
    *_deletes(Kind.REGISTRY, registries.delete),
    Route("POST", Kind.REGISTRY, registries.create, bodies.REGISTRY, 201),
    Route("PUT", f"{Kind.REGISTRY}/<guid>", registries.put, bodies.REGISTRY),
    Route(
        "PATCH",
        f"{Kind.REGISTRY}/<guid>",
        registries.patch,
        bodies.REGISTRY_PATCH,
        removed_by=Switch.NO_REGISTRY_PATCH,
    ),
    *_reads(Kind.TOPIC),
    Route("GET", "telemetries/logs", telemetry_queries.logs),
    Route("GET", "telemetries/traces", telemetry_queries.traces),
    Route("GET", "telemetries/trace-tree", telemetry_queries.trace_tree),
    Route("GET", "telemetries/span-logs", telemetry_queries.span_logs),
    Route("GET", "telemetries/metrics", metric_queries.query),
    Route("GET", "telemetries/metrics/names", metric_queries.names),
    Route("GET", "data-engine", platform.tenant_settings),
    Route("GET", "openapi.json", _openapi),
]


_VARIABLE = re.compile(r"<(?:[^<>]*:)?(\w+)>")


def describe(routes: Iterable[tuple[str, str, Json | None, int]]) -> Json:
    """An OpenAPI document of routes, each given as method, path, body schema and status."""
    paths: Json = {}
    for method, path, body, status in routes:
        operation: Json = {
            "parameters": [
                {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
                for name in _VARIABLE.findall(path)
            ],
            "responses": {str(status): {"description": "Success"}},
        }
        if body:
            content = {"application/json": {"schema": body}}
            operation["requestBody"] = {"required": True, "content": content}
        paths.setdefault("/" + _VARIABLE.sub(r"{\1}", path), {})[method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "DataEngine simulator", "version": "5.5"},
        "servers": [{"url": "/api/latest/dataengine"}],
        "paths": paths,
    }

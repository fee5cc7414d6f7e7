"""The checks that a deploy makes, and the function revisions that it resolves."""

from typing import NotRequired, TypedDict

from dectl.simulator.cluster import manifests, platform, resources
from dectl.simulator.cluster.call import Call
from dectl.simulator.errors import Refusal
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Json, Kind, Record

_NO_LINKS = (
    "Unexpected error: BadRequest: 400: "
    "Pipeline manifest must contain at least 1 link in the 'links' section"
)
_NO_TRIGGER = "Issue with trigger or topic configuration. Verify trigger and topic settings."


class ResolvedFunction(TypedDict):
    function_vrn: str
    revision_number: int
    image: str
    max_memory: NotRequired[str]


class Deploy(TypedDict):
    """A pipeline revision, and the function revision that each of its deployments got."""

    revision_number: int
    functions: dict[str, ResolvedFunction]


def resolve(call: Call, pipeline: Record, revision: Record) -> Deploy:
    """What a deploy of this revision would run, or the cluster's refusal."""
    manifest = revision["manifest"]
    try:
        _check(call, pipeline, manifest)
        functions = {
            deployment["name"]: _resolve_function(call, pipeline, deployment)
            for deployment in manifest["function_deployments"]
        }
    except Refusal as hint:
        raise Refusal(
            400, f"Failed to deploy pipeline. Pipeline GUID: {pipeline['guid']}. Hint: {hint}"
        ) from None
    return {"revision_number": revision["revision_number"], "functions": functions}


def _check(call: Call, pipeline: Record, manifest: Json) -> None:
    if not manifest["links"]:
        raise Refusal(400, _NO_LINKS)
    if not manifest["triggers"]:
        raise Refusal(400, _NO_TRIGGER)
    manifests.check_references(call, manifest)
    cluster, namespace = pipeline["kubernetes_cluster_vrn"], pipeline["namespace"]
    configs = [part.get("config", {}) for part in [manifest, *manifest["function_deployments"]]]
    inline = {
        secret["name"] for config in configs for secret in config.get("secret_definitions", [])
    }
    for name in sorted({name for config in configs for name in config.get("secrets", [])} - inline):
        if platform.secret(call.store, cluster, namespace, name) is None:
            raise Refusal(400, f"Secret {name} not found in namespace {namespace}")
    for deployment in manifest["function_deployments"]:
        if inverted := resources.inverted_ranges(deployment["resources"]):
            name = inverted[0]
            raise Refusal(400, f"min_{name} of {deployment['name']} is above max_{name}")


def _resolve_function(call: Call, pipeline: Record, deployment: Json) -> ResolvedFunction:
    function = call.referenced(Kind.FUNCTION, deployment["function_vrn"])
    newest = function["last_revision_number"]
    if call.on(Switch.UNPINNED_SKIPS_UNPUBLISHED):
        newest = function["last_published_revision_number"]
    number = deployment["revision"] or function["default_revision_number"] or newest
    revision = call.store.find(Kind.FUNCTION_REVISION, parent=function["guid"], number=number)
    if not revision:
        wanted = f"revision {number}" if number else "published revision"
        raise Refusal(400, f"Function {function['name']} has no {wanted}")
    platform.check_registry_link(call, revision["container_registry_vrn"], pipeline)
    return {
        "function_vrn": function["vrn"],
        "revision_number": revision["revision_number"],
        "image": f"{revision['artifact_source']}:{revision['image_tag']}",
        "max_memory": resources.max_memory(deployment["resources"]),
    }

"""Which pipelines use a function or a trigger, and what deleting one does to them."""

from dectl.simulator.cluster import manifests, rollouts
from dectl.simulator.cluster.call import Call
from dectl.simulator.errors import Refusal
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Json, Kind, Record


def delete(call: Call, kind: Kind, guid: str) -> None:
    used = call.get(kind, guid=guid)
    for pipeline in _users(call, used):
        if call.on(Switch.DELETE_IN_USE_REFUSED):
            raise Refusal(409, f"{kind.noun} {used['name']} is used by pipeline {pipeline['name']}")
        if pipeline["status"] != "Deleting" and _refers_to(
            call, pipeline, _deployed(pipeline), used
        ):
            rollouts.break_down(call, pipeline, f"{kind.noun} {used['name']} was deleted")
    call.store.remove(used)


def linked(call: Call, kind: Kind, guid: str) -> Json:
    used = call.get(kind, guid=guid)
    users = _users(call, used)
    shown = [pipeline for pipeline in users if not call.hides(pipeline)]
    rows = [row for pipeline in shown for row in _links(call, pipeline, used)]
    return {"data": rows, "linked_to_unknown": len(shown) < len(users)}


def _links(call: Call, pipeline: Record, used: Record) -> list[Json]:
    """A row for each deployment that runs the function, or that the trigger feeds."""
    pins: Json = {}
    for number in sorted({pipeline["last_revision_number"], *_deployed(pipeline)}):
        manifest = rollouts.revision(call, pipeline, number)["manifest"]
        sources = {
            trigger["name"] for trigger in manifest["triggers"] if trigger["vrn"] == used["vrn"]
        }
        for link in manifest["links"]:
            if sources.intersection(link["source"]):
                pins |= {name: {} for name in link["destination"]}
        for deployment in manifest["function_deployments"]:
            if deployment["function_vrn"] == used["vrn"]:
                pins[deployment["name"]] = {"function_revision": deployment["revision"]}
    # Stacks are not simulated: each pipeline stands for its own.
    stack = {f"stack_{key}": pipeline[key] for key in ("guid", "name", "status")}
    return [
        {"pipeline_name": pipeline["name"], "function_name": name, **pin, **stack}
        for name, pin in pins.items()
    ]


def _users(call: Call, used: Record) -> list[Record]:
    return [
        pipeline
        for pipeline in call.store.mentioning(used["vrn"])
        if _refers_to(
            call, pipeline, {pipeline["last_revision_number"], *_deployed(pipeline)}, used
        )
    ]


def _deployed(pipeline: Record) -> set[int]:
    deploys = map(pipeline.notes.get, ("deploy", "running"))
    return {deploy["revision_number"] for deploy in deploys if deploy}


def _refers_to(call: Call, pipeline: Record, revision_numbers: set[int], used: Record) -> bool:
    return any(
        used["vrn"] in manifests.references(rollouts.revision(call, pipeline, number)["manifest"])
        for number in revision_numbers
    )

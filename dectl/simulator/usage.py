"""Which pipelines use a function or a trigger, and what deleting one does to them."""

from dectl.simulator import manifests, rollouts
from dectl.simulator.call import Call
from dectl.simulator.errors import Refusal
from dectl.simulator.settings import Switch
from dectl.simulator.store import Json, Kind, Record


def delete(call: Call, kind: Kind, guid: str) -> None:
    used = call.get(kind, guid=guid)
    for pipeline in _users(call, used):
        if call.on(Switch.DELETE_IN_USE_REFUSED):
            raise Refusal(409, f"{kind.noun} {used['name']} is used by pipeline {pipeline['name']}")
        if pipeline["status"] != "Deleting" and _names(call, pipeline, _deployed(pipeline), used):
            rollouts.break_down(call, pipeline, f"{kind.noun} {used['name']} was deleted")
    call.store.remove(used)


def linked(call: Call, kind: Kind, guid: str) -> Json:
    used = call.get(kind, guid=guid)
    no_stack = dict.fromkeys(["stack_guid", "stack_name", "stack_status"])
    rows = [
        {"pipeline_name": pipeline["name"], **_pin(call, pipeline, used), **no_stack}
        for pipeline in _users(call, used)
    ]
    return {"data": rows, "linked_to_unknown": False}


def _pin(call: Call, pipeline: Record, used: Record) -> Json:
    if used.kind is not Kind.FUNCTION:
        return {}
    deployments = rollouts.latest_revision(call, pipeline)["manifest"]["function_deployments"]
    pins = (each["revision"] for each in deployments if each["function_vrn"] == used["vrn"])
    return {"function_name": used["name"], "function_revision": next(pins, None)}


def _users(call: Call, used: Record) -> list[Record]:
    return [
        pipeline
        for pipeline in call.store.mentioning(used["vrn"])
        if _names(call, pipeline, {pipeline["last_revision_number"], *_deployed(pipeline)}, used)
    ]


def _deployed(pipeline: Record) -> set[int]:
    deploys = map(pipeline.notes.get, ("deploy", "running"))
    return {deploy["revision_number"] for deploy in deploys if deploy}


def _names(call: Call, pipeline: Record, revision_numbers: set[int], used: Record) -> bool:
    return any(
        used["vrn"] in manifests.references(rollouts.revision(call, pipeline, number)["manifest"])
        for number in revision_numbers
    )

"""The first case of a pipeline whose code was there before dectl."""

from collections.abc import Collection

from dectl.commands.init.stand_ins import StandIns
from dectl.model.address import Kind
from dectl.model.canonical import canonical
from dectl.model.files.desired import Desired, Document
from dectl.model.forms.pipeline import deployments, function_of, trigger_of
from dectl.model.forms.shapes import Spec
from dectl.project import dump
from dectl.project.templates.rendering import escape_all

_HEADER = """\
# A first case. Give it a real sample, and say under `expect` what must come of it.
# `dectl schema test` describes every key.
"""
_HTTP_ADVICE = """\
# Give each stub under `http` its answers, such as {"POST /v1/chat": {json: {answer: ok}}}.
# Until then, a request to it fails the case and is shown.
"""
_SAMPLE_EVENT: Document = {
    "specversion": "1.0",
    "id": "1",
    "source": "vastdata.com:sample.1",
    "type": "vastdata.com:Element.ElementCreated",
    "subject": "broker.topic",
    "elementpath": "samples/sample",
    "data": {
        "Records": [
            {
                "eventName": "ObjectCreated:Put",
                "s3": {"bucket": {"name": "samples"}, "object": {"key": "sample", "size": 6}},
            }
        ]
    },
}


def first_case(
    pipeline: Spec, desired: Desired, with_code: Collection[str], stand_ins: StandIns, event: str
) -> tuple[str, str | None]:
    """The text of a case file, and of the file named `event` if the case sends one.

    Each function that is not among `with_code` gets a stub.
    """
    manifest = pipeline["manifest"]
    flows = [
        (desired.objects.get(trigger_of(entry)), link["destination"])
        for alias, entry in manifest["triggers"].items()
        for link in manifest["links"].values()
        if alias in link["source"]
    ]
    case: Document = {"name": "a first event is handled"}
    trigger = next((trigger for trigger, _ in flows if trigger), None)
    firing = trigger and _firing(trigger.address.name, canonical(Kind.TRIGGER, trigger.document))
    if firing:
        called = [name for each, names in flows if each is trigger for name in names]
        case |= firing
    else:  # the first deployment is called directly
        called = [min(flows[0][1] if flows else deployments(pipeline))]
        objects = {_SAMPLE_EVENT["elementpath"]: {"text": "sample"}}
        case |= {"objects": objects, "event": event, "to": called[0]}
    if stubs := [
        name
        for name, deployment in deployments(pipeline).items()
        if function_of(deployment).name not in with_code
    ]:
        case["stubs"] = {name: {"returns": {}} for name in stubs}
    case["expect"] = {"calls": dict.fromkeys(called, 1), "dead_letters": 0, "errors": 0}
    sections = stand_ins.sections()
    file = {"pipeline": pipeline["name"], **sections, "cases": [case]}
    text = _HEADER + (_HTTP_ADVICE if "http" in sections else "") + dump([escape_all(file)])
    return text, None if firing else dump([_SAMPLE_EVENT])


def _firing(name: str, trigger: Spec) -> Document:
    """The keys of a case that make this trigger fire once. Empty if a case cannot fire it."""
    if "cron_schedule" in trigger:
        return {"tick": name}

    def sample(filtered: str) -> str:
        prefix, suffix = (
            min(trigger.get(f"{filtered}_{end}") or [""]) for end in ("prefix", "suffix")
        )
        return f"{prefix}sample{suffix}"

    place = {"bucket": trigger["source_bucket"], "key": sample("name")}
    if "ObjectCreated:*" in trigger["events"]:
        return {"put": place | {"text": "sample"}}
    objects = {"objects": {f"{place['bucket']}/{place['key']}": {"text": "sample"}}}
    if "ObjectRemoved:*" in trigger["events"]:
        return objects | {"delete": place}
    if "ObjectTagging:Put" in trigger["events"]:
        return objects | {"tag": place | {"tags": {sample("tag"): sample("tag")}}}
    return {}

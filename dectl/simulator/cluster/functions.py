"""Functions and their revisions."""

from dataclasses import replace

from dectl.simulator.cluster import listing, platform
from dectl.simulator.cluster.call import Call, labels
from dectl.simulator.errors import Refusal
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Json, Kind, Record, Stored

_IMAGE_DEFAULTS = {
    "container_registry_vrn": None,
    "artifact_source": None,
    "artifact_type": "image",
    "image_tag": "latest",
    "architecture": None,
    "runtime": None,
}


def create(call: Call) -> Record:
    function = call.create(
        Kind.FUNCTION,
        call.body["name"],
        last_revision_number=0,
        last_published_revision_number=None,
    )
    _add_revision(call, function, _revision_labels(call.body))
    return _set_own_fields(call, function["guid"], call.body)


def put(call: Call, guid: str) -> Record:
    before = call.get(Kind.FUNCTION, guid=guid)
    call.refuse_changes(before, "name")
    latest = call.get(Kind.FUNCTION_REVISION, parent=guid, number=before["last_revision_number"])
    if call.on(Switch.FUNCTION_PUT_KEEPS_OMITTED):
        call = replace(
            call, body={key: latest[key] for key in ("architecture", "runtime")} | call.body
        )
    if any(latest[key] != value for key, value in _image(call.body).items()):
        _add_revision(call, before, _revision_labels(call.body))
    elif not latest["is_published"]:
        latest = call.update(latest, **_revision_labels(call.body))
        if call.body.get("is_published") and not call.on(Switch.FUNCTION_PUT_DOES_NOT_PUBLISH):
            _publish(call, latest)
    kept = before.fields if call.on(Switch.FUNCTION_PUT_KEEPS_OMITTED) else {}
    after = _set_own_fields(call, guid, kept | call.body)
    if call.on(Switch.FUNCTION_PUT_SHOWS_OLD_REVISION):
        numbers = ("last_revision_number", "last_published_revision_number")
        return after.having(**{key: before[key] for key in numbers})
    return after


def list_revisions(call: Call, parent: str) -> listing.Page[Stored]:
    return listing.page(call, Kind.FUNCTION_REVISION, call.get(Kind.FUNCTION, guid=parent))


def create_revision(call: Call, parent: str | None = None) -> Record:
    function = call.get(Kind.FUNCTION, guid=parent or call.body["function_guid"])
    return _add_revision(call, function, {"name": call.body["name"], **labels(call.body)})


def put_revision(call: Call, **address: object) -> Record:
    revision = call.get(Kind.FUNCTION_REVISION, **address)
    if revision["is_published"]:
        raise Refusal(400, "A published revision cannot be changed")
    fields = _checked_image(call) | labels(call.body)
    revision = call.update(revision, name=call.body["name"], **fields)
    return _publish(call, revision) if call.body.get("is_published") else revision


def publish_revision(call: Call, **address: object) -> Record:
    return _publish(call, call.get(Kind.FUNCTION_REVISION, **address))


def delete_revision(call: Call, **address: object) -> None:
    revision = call.get(Kind.FUNCTION_REVISION, **address)
    function = call.get(Kind.FUNCTION, guid=revision.parent)
    pointers = ("last_revision_number", "last_published_revision_number", "default_revision_number")
    for pointer in pointers:
        if function[pointer] == revision["revision_number"]:
            raise Refusal(409, f"The revision is the function's {pointer}")
    call.store.remove(revision)


def _set_own_fields(call: Call, guid: str, sent: Json) -> Record:
    function = call.get(Kind.FUNCTION, guid=guid)
    default = sent.get("default_revision_number")
    if default and not call.store.find(Kind.FUNCTION_REVISION, parent=guid, number=default):
        raise Refusal(400, f"Function {function['name']} has no revision {default}")
    return call.update(function, **labels(sent), default_revision_number=default)


def _add_revision(call: Call, function: Record, revision_labels: Json) -> Record:
    image = _checked_image(call)
    number = function["last_revision_number"] + 1
    function = call.update(
        function,
        last_revision_number=number,
        container_registry_vrn=image["container_registry_vrn"],
    )
    revision = call.create_revision(
        Kind.FUNCTION_REVISION,
        function,
        **({"name": str(number)} | revision_labels | image),
        function_guid=function["guid"],
        is_published=False,
    )
    return _publish(call, revision) if call.body.get("is_published") else revision


def _publish(call: Call, revision: Record) -> Record:
    function = call.get(Kind.FUNCTION, guid=revision.parent)
    newest = max(function["last_published_revision_number"] or 0, revision["revision_number"])
    call.update(function, last_published_revision_number=newest)
    return call.update(revision, is_published=True)


def _revision_labels(body: Json) -> Json:
    sent = {"name": body.get("revision_alias"), "description": body.get("revision_description")}
    return {key: value for key, value in sent.items() if value}


def _image(body: Json) -> Json:
    return {key: body.get(key) or default for key, default in _IMAGE_DEFAULTS.items()}


def _checked_image(call: Call) -> Json:
    image = _image(call.body)
    registry = call.referenced(Kind.REGISTRY, image["container_registry_vrn"])
    reference = f"{image['artifact_source']}:{image['image_tag']}"
    missing = platform.image_fault(call, reference) == "missing"
    if (
        missing
        and registry["is_accessible_to_data_engine"]
        and not call.body.get("skip_image_validation")
    ):
        raise Refusal(400, f"Image {reference} not found in container registry {registry['name']}")
    return image | {"image_url": f"{registry['url']}/{reference}"}

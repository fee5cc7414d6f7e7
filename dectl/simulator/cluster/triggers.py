"""Element and schedule triggers."""

import re
from dataclasses import replace

from dectl.simulator.cluster import bodies, listing, platform
from dectl.simulator.cluster.bodies import validate
from dectl.simulator.cluster.call import Call, labels, without_nulls
from dectl.simulator.errors import Refusal
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Json, Kind, Record, Stored

_BODIES = {"Element": bodies.ELEMENT_TRIGGER, "Schedule": bodies.SCHEDULE_TRIGGER}
_SOURCE_FIELDS = ("events", "source_bucket_name")


def list_typed(call: Call) -> listing.Page[Record] | listing.Page[Stored]:
    if call.on(Switch.SOURCE_TYPES_NEVER_LISTED):
        return list_plain(call)
    return listing.page(call, Kind.TRIGGER)


def list_plain(call: Call) -> listing.Page[Record]:
    page = listing.page(call, Kind.TRIGGER)
    plain = [_plain(trigger.record()) for trigger in page.records]
    return listing.Page(plain, page.next_cursor, page.previous_cursor)


def get(call: Call, guid: str) -> Record:
    return _plain(call.get(Kind.TRIGGER, guid=guid))


def _plain(trigger: Record) -> Record:
    return replace(
        trigger, fields={key: part for key, part in trigger.fields.items() if key != "source_types"}
    )


def create(call: Call, trigger_type: str) -> Record:
    return call.create(Kind.TRIGGER, call.body["name"], **_fields(call, trigger_type))


def put(call: Call, trigger_type: str, guid: str) -> Record:
    trigger = call.get(Kind.TRIGGER, guid=guid)
    call.refuse_changes(trigger, "name")
    if call.on(Switch.TRIGGER_PUT_KEEPS_OMITTED):
        kept = {name: trigger.fields.get(name) for name in ("broker", "topic_name", "source_types")}
        call = replace(call, body=kept | without_nulls(call.body))
    fields = _fields(call, trigger_type)
    source = ["topic", "source_bucket_name"] if call.on(Switch.TRIGGER_SOURCE_IMMUTABLE) else []
    for name in ["type", *source]:
        if fields.get(name) != trigger.fields.get(name):
            raise Refusal(400, f"Trigger {name} cannot be changed")
    return call.update(trigger, **fields)


def patch(call: Call, trigger_type: str, guid: str) -> Record:
    trigger = call.get(Kind.TRIGGER, guid=guid)
    if trigger["type"] != trigger_type:
        raise Refusal(400, "Trigger type cannot be changed")
    return put(replace(call, body=trigger.fields | call.body), trigger_type, guid)


def create_legacy(call: Call) -> Record:
    return create(_modernised(call), call.body["type"])


def put_legacy(call: Call, guid: str) -> Record:
    return put(_modernised(call), call.body["type"], guid)


def _modernised(call: Call) -> Call:
    """Convert a body of version 5.4, which has `type`, the events and the bucket at the top."""
    body = without_nulls(call.body)
    source = {name: body.pop(name) for name in _SOURCE_FIELDS if name in body}
    body["config"] = body.get("config", {}) | source
    validate(body, _BODIES[body.pop("type")])
    return replace(call, body=body)


def _fields(call: Call, trigger_type: str) -> Json:
    body = without_nulls(call.body)
    topic = _topic(call, body)
    kind_fields = _element(body) if trigger_type == "Element" else _schedule(call, body)
    return {
        **labels(body),
        "type": trigger_type,
        "status": "Ready",
        "broker": platform.broker(body.get("broker", topic["broker"])),
        "topic_name": topic["name_in_broker"],
        "topic": topic["vrn"],
        "custom_extensions": body.get("custom_extensions"),
        **kind_fields,
    }


def _topic(call: Call, body: Json) -> Record:
    if ("broker" in body) != ("topic_name" in body):
        raise Refusal(400, "broker and topic_name must be given together")
    broker = body.get("broker", platform.DEFAULT_BROKER)
    topic = platform.topic(call, broker, body.get("topic_name", platform.DEFAULT_TOPIC))
    if topic["deadletter"]:
        raise Refusal(400, "The dead-letter topic cannot be used as a trigger's topic")
    return topic


def _element(body: Json) -> Json:
    config = body["config"]
    if len(config.get("name_filters", {}).get("suffixes", [])) > 1:
        raise Refusal(500, "Internal Server Error")
    tagging = any(event.startswith("ObjectTagging") for event in config["events"])
    if any(config.get("tag_filters", {}).values()) and not tagging:
        raise Refusal(400, "tag_filters need a tagging event in events")
    source = {name: config[name] for name in _SOURCE_FIELDS}
    return {"config": config, "source_types": body.get("source_types"), **source}


def _schedule(call: Call, body: Json) -> Json:
    schedule = body["config"]["cron_schedule"]
    if re.fullmatch(r"\d+[smhdw]", schedule):
        schedule += f"@{int(call.now)}"
    elif not re.fullmatch(r"\d+[smhdw]@\d+", schedule) and len(schedule.split()) not in (5, 6, 7):
        raise Refusal(400, f"Invalid cron schedule: {schedule}")
    return {"config": {"cron_schedule": schedule}}

"""The CloudEvents that the platform sends. Every id derives from a serial number."""

import hashlib
import json
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

from dectl.simulator.cluster.call import timestamp
from dectl.simulator.cluster.telemetry import SECOND
from dectl.simulator.errors import SimulatorError
from dectl.simulator.events.code import Event, Output
from dectl.simulator.state.store import Json, Kind, Record, Store

VENDOR = "vastdata.com:"
FUNCTION_TYPE = f"{VENDOR}Function"
_LABEL_PREFIX = "vastcond"
_FIRST_ID = 10**14
_USUAL_TYPES = {"Element": "Element.ElementCreated", "Schedule": "Schedule.TimerElapsed"}
_SHAPES = {
    "id": r"[0-9a-fA-F]+|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "source": r"vastdata\.com:[^.]+(\..+)?",  # a function's has no guid
    "type": r"vastdata\.com:(Function|(Element|Schedule)\..+)",
    "subject": r"[^.]+\..+",
}


@dataclass(frozen=True)
class Firing:
    """A trigger's firing; `time` is in epoch microseconds."""

    trigger: Record
    serial: int
    time: int

    @property
    def origin(self) -> str:
        return f"{self.trigger['name']}.{self.trigger['guid']}"

    def attributes(self, event_type: str, **more: str) -> Json:
        trigger = self.trigger
        return {
            **(trigger["custom_extensions"] or {}),
            **_common(self.time),
            "id": str(_FIRST_ID + self.serial),
            "source": VENDOR + self.origin,
            "type": VENDOR + event_type,
            "subject": _subject(trigger["broker"], trigger["topic_name"]),
            **more,
        }


def schedule_event(firing: Firing) -> Event:
    event_id = str(uuid.UUID(digest(32, "schedule", firing.serial), version=4))
    attributes = firing.attributes(
        _USUAL_TYPES["Schedule"],
        id=event_id,
        partitionkey=event_id,
        cronschedule=firing.trigger["config"]["cron_schedule"],
        timerelapsedtimestamp=timestamp(firing.time / SECOND),
    )
    return Event(attributes, {"message": "Activating trigger by cron"})


def function_event(
    function: str, cause: Event, output: Output, time: int, traceparent: str
) -> Event:
    """What a handler's result becomes; its subject depends on the link's topic."""
    attributes = {
        **_common(time),
        "id": cause.attributes["id"],
        "source": VENDOR + function,
        "type": FUNCTION_TYPE,
        "partitionkey": partition_key(cause),
        "traceparent": traceparent,
        **{_LABEL_PREFIX + name: value for name, value in output.labels.items()},
    }
    return Event(attributes, output.data)


def labels(event: Event) -> dict[str, str]:
    return {
        name.removeprefix(_LABEL_PREFIX): value
        for name, value in event.attributes.items()
        if name.startswith(_LABEL_PREFIX)
    }


def trigger_attributes(firing: Firing) -> Json:
    """The attributes of a trigger's usual event."""
    return firing.attributes(_USUAL_TYPES[firing.trigger["type"]])


def result_attributes(function: str, topic_subject: str, serial: int, time: int) -> Json:
    """The attributes of a function's result that no earlier event led to."""
    event_id = str(_FIRST_ID + serial)
    origin = {"source": VENDOR + function, "type": FUNCTION_TYPE, "subject": topic_subject}
    return {**_common(time), "id": event_id, "partitionkey": event_id, **origin}


def written_event(written: Mapping[str, Any], usual: Json) -> tuple[Event, list[str]]:
    """An event in vastde's form, completed from `usual`, and a warning for each fault in it."""
    try:
        plain = json.loads(
            json.dumps(dict(written), default=methodcaller("isoformat"), allow_nan=False)
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise SimulatorError(
            "The event holds a value that JSON cannot carry. Put quotes around it."
        ) from error
    data = plain.pop("data", None)
    given = {name: value for name, value in plain.items() if value is not None}
    given |= {name: str(given[name]) for name in [*_SHAPES, "specversion"] if name in given}
    warnings = []
    for name, shape in _SHAPES.items():
        if not re.fullmatch(shape, given.get(name, "")):
            fault = f"{given.pop(name)!r} has the wrong shape" if name in given else "is missing"
            warnings.append(f"The event's {name} {fault}, so {usual[name]!r} is used.")
    return Event(usual | given, data), warnings


def subject(store: Store, topic_vrn: str) -> str:
    if topic := store.find(Kind.TOPIC, vrn=topic_vrn):
        return _subject(topic["broker"], topic["name_in_broker"])
    broker, _, name = topic_vrn.removeprefix(Kind.TOPIC.vrn("")).partition("/")
    return _subject({"type": "Internal", "name": broker}, name)


def sending_span(event: Event) -> tuple[str, str] | None:
    """The trace and the span of the call that returned a function's result."""
    parts = re.fullmatch(r"00-(\w{32})-(\w{16})-\w\w", event.attributes.get("traceparent", ""))
    return (parts[1], parts[2]) if parts else None


def partition_key(event: Event) -> str:
    attributes = event.attributes
    return str(attributes.get("partitionkey") or attributes.get("elementpath") or attributes["id"])


def trace_id(event: Event) -> str:
    event_id = event.attributes["id"]
    start = f"{int(event_id):016x}" if re.fullmatch("[0-9]{1,19}", event_id) else ""
    return start + digest(32 - len(start), "trace", event_id)


def digest(digits: int, *seeds: object) -> str:
    """Hex digits that look random and are the same in every run."""
    return hashlib.sha256(json.dumps(seeds).encode()).hexdigest()[:digits]


def _common(time: int) -> Json:
    when = timestamp(time / SECOND)
    return {"specversion": "1.0", "time": when, "datacontenttype": "application/json"}


def _subject(broker: Json, topic: str) -> str:
    prefix = "vast-broker-" if broker["type"] == "Internal" else ""
    return f"{prefix}{broker['name']}.{topic}"

"""A CloudEvent as a Kafka record: its attributes are the headers, and its data is the value."""

import json
from collections.abc import Iterable

from dectl.simulator.events.code import Event

Headers = Iterable[tuple[str, bytes | None]]
_PREFIX = "ce_"
_REQUIRED = {"specversion", "id", "source", "type"}


def encode(event: Event) -> tuple[dict[str, str], str]:
    headers = {
        "content-type" if name == "datacontenttype" else _PREFIX + name: (
            value if isinstance(value, str) else json.dumps(value)
        )
        for name, value in event.attributes.items()
    }
    return headers, json.dumps(event.data)


def decode(headers: Headers, value: bytes | None) -> Event | None:
    """The event in a record, or None if the record is no CloudEvent with JSON for its data."""
    texts = {name: text.decode(errors="replace") for name, text in headers if text is not None}
    attributes = {
        name.removeprefix(_PREFIX): text for name, text in texts.items() if name.startswith(_PREFIX)
    }
    if not attributes.keys() >= _REQUIRED:
        return None
    if "content-type" in texts:
        attributes["datacontenttype"] = texts["content-type"]
    try:
        return Event(attributes, json.loads(value or "null"))
    except (ValueError, RecursionError):
        return None

"""Reads a record of the dead-letter topic: a CloudEvent in Kafka's binary form, and its error."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from dectl.model.diagnostics import DectlError, Location

_ATTRIBUTE_PREFIX = "ce_"
_ADDED_ON_DELIVERY = ("knativeerror", "knativekafka")
_DESTINATION = re.compile(r"https?://(?P<deployment>[^./]+)-[a-z0-9]{13}\.")


@dataclass(frozen=True)
class DeadLetterRecord:
    headers: Mapping[str, str]
    value: str | None
    """The event's data, as JSON text."""

    @classmethod
    def from_document(cls, document: Any, location: Location) -> Self | None:
        """The record that a file holds, or None if it holds something else.

        The value may be JSON text or the data itself. kcat calls it `payload`.
        """
        if not isinstance(document, dict):
            return None
        headers = _headers(document.get("headers"))
        if not any(name.startswith(_ATTRIBUTE_PREFIX) for name in headers):
            return None
        if not document.keys() & {"value", "payload"}:
            message, hint = "the dead letter has no value", "Put the event's data under `value`."
            raise DectlError.of("missing-key", message, location, hint)
        value = document.get("value", document.get("payload"))
        return cls(headers, value if isinstance(value, str) else json.dumps(value))

    @property
    def deployment(self) -> str | None:
        """The deployment that failed. The record does not name its pipeline."""
        destination = _DESTINATION.match(self.headers.get("ce_knativeerrordest", ""))
        return destination["deployment"] if destination else None

    @property
    def replay_to(self) -> str | None:
        """No trigger sent a function's result, so it is played where it failed."""
        return self.deployment if self.headers.get("ce_type") == "vastdata.com:Function" else None

    def event(self, location: Location) -> dict[str, Any]:
        """The original event in vastde's form. `location` is where an error points."""
        attributes = {
            name.removeprefix(_ATTRIBUTE_PREFIX): text
            for name, text in self.headers.items()
            if name.startswith(_ATTRIBUTE_PREFIX)
            and not name.removeprefix(_ATTRIBUTE_PREFIX).startswith(_ADDED_ON_DELIVERY)
        }
        if content_type := self.headers.get("content-type"):
            attributes["datacontenttype"] = content_type
        try:
            return {**attributes, "data": json.loads(self.value or "null")}
        except (ValueError, RecursionError):
            message, hint = "the dead letter's value is not JSON", "Copy the whole value."
            raise DectlError.of("bad-value", message, location, hint) from None


def _headers(written: Any) -> dict[str, str]:
    """Read a mapping, a list of pairs, or a list in which names and values take turns."""
    if isinstance(written, list) and written and isinstance(written[0], str):
        written = zip(written[::2], written[1::2], strict=False)
    try:
        return {str(name): str(text) for name, text in dict(written).items()}
    except (TypeError, ValueError):
        return {}

"""Reads a record of the dead-letter topic: a CloudEvent in Kafka's binary form, and its error."""

import binascii
import codecs
import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self

from dectl.model.diagnostics import DectlError, Location

LARGEST_VALUE = 126 * 1024
"""In bytes: the most that VAST's broker holds."""
NO_ANSWER = "(no answer)"
NO_CLOUD_EVENT = "the record is no CloudEvent"
BROKEN_ERROR = "the error is not valid base64"
HUGE_VALUE = "the value is larger than 126 KB"

_LONGEST_ERROR = 1024
"""In bytes. The platform cuts a longer message, perhaps inside a character."""
_SHORTEST_CUT_ERROR = 1024
"""In base64. A message this long may have been cut, before it was encoded or after."""
_ATTRIBUTE_PREFIX = "ce_"
_ADDED_ON_DELIVERY = ("ce_knativeerror", "ce_knativekafka")
_VENDOR = "vastdata.com:"
_FUNCTION_TYPE = b"vastdata.com:Function"
_DESTINATION = re.compile(r"https?://(?P<deployment>[^./]+)-[a-z0-9]{13}\.(?P<namespace>[^./]*)")


class Route(NamedTuple):
    """Where an event came from and where it failed. A part that the record lacks is empty."""

    source: str
    """The name of a trigger, or of the function that returned the event."""
    guid: str
    """The trigger's."""
    is_from_function: bool
    subject: str
    """The topic that carried the event, as `<broker>.<topic>`."""
    deployment: str
    """The deployment that failed. The record does not name its pipeline."""
    namespace: str

    @property
    def topic(self) -> str:
        """The topic's name in the broker."""
        return self.subject.partition(".")[2]


class DeadLetterRecord:
    """Any record can be read. If it is not a usable dead letter, `problem` says why."""

    __slots__ = ("_named", "error", "headers", "problem", "route", "value")

    def __init__(self, headers: Sequence[tuple[str, bytes | None]], value: bytes | None) -> None:
        self.headers, self.value = headers, value
        self._named = dict(headers)
        header = self._named.get
        source, event_type = header("ce_source"), header("ce_type")
        self.route = _route(source, event_type, header("ce_subject"), header("ce_knativeerrordest"))
        self.problem: str | None = None
        try:
            self.error = _error(header("ce_knativeerrordata"), header("ce_knativeerrorcode"))
        except binascii.Error:
            self.error, self.problem = "(unreadable)", BROKEN_ERROR
        if not (source and event_type and header("ce_id")):
            self.problem = NO_CLOUD_EVENT
        elif value and len(value) > LARGEST_VALUE:
            self.problem = HUGE_VALUE

    @classmethod
    def from_document(cls, document: Any, location: Location) -> Self | None:
        """The record that a file holds, or None if it holds something else.

        The value may be JSON text or the data itself. kcat calls it `payload`.
        """
        if not isinstance(document, dict):
            return None
        headers = _written_headers(document.get("headers"))
        if not any(name.startswith(_ATTRIBUTE_PREFIX) for name, _ in headers):
            return None
        if not document.keys() & {"value", "payload"}:
            message, hint = "the dead letter has no value", "Put the event's data under `value`."
            raise DectlError.of("missing-key", message, location, hint)
        value = document.get("value", document.get("payload"))
        return cls(headers, _bytes(value if isinstance(value, str) else json.dumps(value)))

    def attribute(self, name: str) -> str:
        """One attribute of the CloudEvent, or an empty text if it has none of that name."""
        return _text(self._named.get(_ATTRIBUTE_PREFIX + name))

    @property
    def id(self) -> str:
        return self.attribute("id")

    @property
    def object(self) -> str:
        """The `<bucket>/<key>` that started the chain, or an empty text if no object did."""
        if (path := self.attribute("elementpath")) or not self.route.is_from_function:
            return path
        # A function's result keeps the key of the first event: an object's path, or a tick's id.
        key = self.attribute("partitionkey")
        return key if "/" in key else ""

    @property
    def is_error_cut(self) -> bool:
        size = len(self._named.get("ce_knativeerrordata") or b"")
        return size >= _SHORTEST_CUT_ERROR and self.problem != BROKEN_ERROR

    @property
    def original_headers(self) -> list[tuple[str, bytes | None]]:
        """The event's headers as they were first sent, without those that delivery added."""
        return [header for header in self.headers if not header[0].startswith(_ADDED_ON_DELIVERY)]

    @property
    def replay_to(self) -> str | None:
        """The deployment to replay a function's result to. None for an event from a trigger."""
        return (self.route.deployment or None) if self.route.is_from_function else None

    def event(self, location: Location) -> dict[str, Any]:
        """The original event in vastde's form. `location` is where an error points."""
        attributes = {
            name.removeprefix(_ATTRIBUTE_PREFIX): _text(value)
            for name, value in self.original_headers
            if name.startswith(_ATTRIBUTE_PREFIX)
        }
        if content_type := self._named.get("content-type"):
            attributes["datacontenttype"] = _text(content_type)
        try:
            return {**attributes, "data": json.loads(self.value or "null")}
        except (ValueError, RecursionError):
            message, hint = "the dead letter's value is not JSON", "Copy the whole value."
            raise DectlError.of("bad-value", message, location, hint) from None


@lru_cache(maxsize=2048)  # a topic holds many records of few routes
def _route(
    source: bytes | None, event_type: bytes | None, subject: bytes | None, failed_at: bytes | None
) -> Route:
    name, guid = _text(source).removeprefix(_VENDOR), ""
    is_from_function = event_type == _FUNCTION_TYPE
    if "." in name and not is_from_function:
        name, _, guid = name.rpartition(".")
    destination = _DESTINATION.match(_text(failed_at))
    deployment, namespace = destination.groups() if destination else ("", "")
    return Route(name, guid, is_from_function, _text(subject), deployment, namespace)


def _error(encoded: bytes | None, code: bytes | None) -> str:
    if not encoded:
        return f"HTTP {_text(code)}" if code else NO_ANSWER
    data = binascii.a2b_base64(encoded, strict_mode=True)[:_LONGEST_ERROR]
    message, _ = codecs.utf_8_decode(data, "replace")  # this leaves out half a character at the end
    return message


def _text(value: bytes | None) -> str:
    return value.decode(errors="replace") if value else ""


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _written_headers(written: Any) -> list[tuple[str, bytes]]:
    """Read a mapping, a list of pairs, or a list in which names and values take turns."""
    if isinstance(written, list) and written and isinstance(written[0], str):
        written = zip(written[::2], written[1::2], strict=False)
    try:
        return [(str(name), _bytes(str(text))) for name, text in dict(written).items()]
    except (TypeError, ValueError):
        return []

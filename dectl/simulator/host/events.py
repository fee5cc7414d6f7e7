"""The VastEvent family."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from cloudevents.http import CloudEvent
from opentelemetry import trace

PREFIX = "vastdata.com:"
STANDARD_ATTRIBUTES = frozenset(
    ("specversion", "id", "source", "type", "subject", "time", "datacontenttype", "dataschema")
)
LABEL_NAME = re.compile(r"[a-z][a-z0-9]{0,14}")
LABEL_VALUE = re.compile(r"[A-Za-z0-9]{1,64}")
EVENT_ID = re.compile(r"[0-9a-f]+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)

Kind = TypeVar("Kind", bound="VastEvent")
Handler = TypeVar("Handler", bound=Callable[..., Any])

runtime_log = logging.getLogger("vast-runtime")


class VastEvent(CloudEvent):
    def __init__(self, attributes: Mapping[str, Any], data: Any = None) -> None:
        super().__init__(attributes, data)
        self._labels: dict[str, str] = {}

    @property
    def id(self) -> str:
        return str(self["id"])

    @property
    def type(self) -> str:
        return self._halves("type", PREFIX)[0]

    @property
    def subtype(self) -> str | None:
        return self._halves("type", PREFIX)[1]

    @property
    def trigger(self) -> str:
        return self._halves("source", PREFIX)[0]

    @property
    def trigger_id(self) -> str | None:
        return self._halves("source", PREFIX)[1]

    @property
    def broker(self) -> str:
        return self._halves("subject")[0]

    @property
    def topic(self) -> str | None:
        return self._halves("subject")[1]

    @property
    def partition_key(self) -> str | None:
        return self.get("partitionkey", self.get("elementpath"))

    @property
    def timestamp(self) -> str:
        return str(self["time"])

    @property
    def version(self) -> str:
        return str(self["specversion"])

    @property
    def extensions(self) -> dict[str, Any]:
        return {name: self[name] for name in self if name not in STANDARD_ATTRIBUTES}

    @property
    def bucket(self) -> str | None:
        return str(self["elementpath"]).partition("/")[0] if "elementpath" in self else None

    @property
    def object_key(self) -> str | None:
        return str(self["elementpath"]).partition("/")[2] if "elementpath" in self else None

    def get_attributes(self) -> dict[str, Any]:
        return dict(super().get_attributes())

    def get_trace_id(self) -> str:
        return trace.format_trace_id(trace.get_current_span().get_span_context().trace_id)

    def as_element_event(self) -> ElementTriggerVastEvent:
        return _cast(self, ElementTriggerVastEvent)

    def as_schedule_event(self) -> ScheduleVastEvent:
        return _cast(self, ScheduleVastEvent)

    def as_function_event(self) -> FunctionVastEvent:
        return _cast(self, FunctionVastEvent)

    def as_manual_event(self) -> ManualVastEvent:
        return _cast(self, ManualVastEvent)

    def set_trigger_labels(self, labels: Mapping[str, str]) -> None:
        """Label what the handler makes of this event; later values win."""
        if not labels:
            raise ValueError("Trigger labels cannot be empty")
        for name, value in labels.items():
            if not (_fits(LABEL_NAME, name) and _fits(LABEL_VALUE, value)):
                runtime_log.warning(
                    f"No link can match the label {name!r}: {value!r}. A link's label names "
                    f"match {LABEL_NAME.pattern}, and its values are text matching "
                    f"{LABEL_VALUE.pattern}"
                )
            self._labels[str(name)] = value

    def __repr__(self) -> str:
        time = re.sub("Z$", "+00:00", self.timestamp)
        attributes = {**self.get_attributes(), "time": time, "dataschema": self.get("dataschema")}
        return str({"attributes": attributes, "data": self.data})

    def _halves(self, name: str, prefix: str = "") -> tuple[str, str | None]:
        value = str(self.get(name, ""))
        first, _, second = value.removeprefix(prefix).partition(".")
        if not (first and value.startswith(prefix)):
            raise ValueError(f"malformed vast event: {name}: {value!r}")
        return first, second or None


class ElementTriggerVastEvent(VastEvent):
    """An object or file was created, removed or tagged."""


class ScheduleVastEvent(VastEvent):
    @property
    def cron_schedule(self) -> str | None:
        return self.get("cronschedule")

    @property
    def timer_elapsed_timestamp(self) -> str | None:
        return self.get("timerelapsedtimestamp")


class FunctionVastEvent(VastEvent):
    @property
    def function_trigger(self) -> str:
        return str(self["source"]).removeprefix(PREFIX)


class ManualVastEvent(VastEvent):
    """An event that no trigger or function sent."""


class VastEventList(list[VastEvent]):
    """A batch."""


KINDS: dict[str, type[VastEvent]] = {
    f"{PREFIX}Element": ElementTriggerVastEvent,
    f"{PREFIX}Schedule": ScheduleVastEvent,
    f"{PREFIX}Function": FunctionVastEvent,
    f"{PREFIX}Manual": ManualVastEvent,
}


def event_batching_handler(handler: Handler) -> Handler:
    """Mark a handler as taking a VastEventList."""
    vars(handler)["_takes_batches"] = True
    return handler


def takes_batches(handler: Callable[..., Any]) -> bool:
    return hasattr(handler, "_takes_batches")


def labels_of(event: VastEvent) -> dict[str, str]:
    return event._labels


def received(attributes: Mapping[str, Any], data: Any) -> VastEvent:
    """The event as the class that fits its type, unless the runtime would refuse it."""
    if not attributes.get("subject"):
        raise ValueError("malformed vast event: broker: the event has no subject")
    if not _fits(EVENT_ID, str(attributes.get("id"))):
        raise ValueError("malformed vast event: id: neither hex digits nor a UUID")
    kind = PREFIX + str(attributes.get("type")).removeprefix(PREFIX).partition(".")[0]
    return KINDS.get(kind, VastEvent)(attributes, data)


def _cast(event: VastEvent, kind: type[Kind]) -> Kind:
    if not isinstance(event, kind):
        raise TypeError(f"An event of type {event['type']} is no {kind.__name__}")
    return event


def _fits(pattern: re.Pattern[str], value: object) -> bool:
    return isinstance(value, str) and pattern.fullmatch(value) is not None

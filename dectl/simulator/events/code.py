"""What the event plane asks of function code, and what it gets back."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class Instance:
    """One deployment of a running pipeline."""

    pipeline: str
    deployment: str
    function: str
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)
    log_level: str = "INFO"
    timeout: float = 600
    batching: bool = False
    outgoing: tuple[str, ...] = ()
    """The deployments that its links lead to."""
    open_secrets: tuple[str, ...] = ()
    """The secrets whose keys are unknown, so that any key has a dummy value."""
    allow_hosts: tuple[str, ...] = ()
    """The hosts besides loopback that its code may reach. `*` stands for any text."""


@dataclass(frozen=True)
class Event:
    """A CloudEvent; `attributes` holds the extensions too."""

    attributes: Mapping[str, Any]
    data: Any = None


@dataclass(frozen=True)
class Output:
    """A handler's result for one event. With `data` None, nothing goes downstream."""

    data: Any
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Log:
    severity: str
    """TRACE, DEBUG, INFO, WARN, ERROR or CRITICAL."""
    message: str
    scope: str = "user"
    span: int | None = None
    """The index of the span that was open."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """What the code passed as `extra`."""

    @property
    def text(self) -> str:
        """The message, with the attributes after its first line, since a traceback may follow."""
        first, newline, rest = self.message.partition("\n")
        return with_attributes(first, self.attributes) + newline + rest


@dataclass(frozen=True)
class Span:
    """A span that function code opened; times are real seconds since the call began."""

    name: str
    parent: int | None
    start: float
    end: float
    status: str = "UNSET"
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Measurement:
    name: str
    kind: str
    """Counter, UpDownCounter, Histogram or Gauge."""
    value: float
    """What this call added; for a gauge, its last value; for a histogram, its sum."""
    count: int = 1
    unit: str = ""
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Attempt:
    """One run of `init` or of the handler. It failed if it has an `error`."""

    outputs: tuple[Output, ...] = ()
    """One for each event, in their order."""
    error: str | None = None
    """The exception's message alone, or what else went wrong."""
    traceback: str = ""
    timed_out: bool = False
    answered: bool = True
    """False after a crash or a timeout, when the platform gets no HTTP answer."""
    logs: tuple[Log, ...] = ()
    spans: tuple[Span, ...] = ()
    measurements: tuple[Measurement, ...] = ()
    refusals: tuple[str, ...] = ()
    """A message for each host that the code tried to reach, and may not."""


def with_attributes(text: str, attributes: Mapping[str, Any]) -> str:
    pairs = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in attributes.items())
    return " ".join([text, *pairs])


class Code(Protocol):
    def start(self, instance: Instance) -> Attempt | None:
        """Run `init`, unless the instance is running already."""

    def call(self, instance: Instance, events: Sequence[Event], trace_id: str) -> Attempt:
        """Run the handler of a started instance: on one event, or on a batch if it is batching."""

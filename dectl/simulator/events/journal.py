"""The path that events took, step by step. Times are virtual seconds since the plane opened."""

from collections.abc import Mapping
from dataclasses import dataclass

from dectl.simulator.events.code import Attempt, Event
from dectl.simulator.events.elements import Change


@dataclass(frozen=True)
class Fired:
    """A trigger fired or, if there is a `why_not`, stayed silent."""

    at: float
    trigger: str
    event: Event | None
    why_not: str | None = None


@dataclass(frozen=True)
class Routed:
    """An event took a link or, if there is a `why_not`, did not have its labels."""

    at: float
    pipeline: str
    source: str
    destination: str
    why_not: str | None = None


@dataclass(frozen=True)
class Started:
    at: float
    pipeline: str
    deployment: str
    attempt: Attempt


@dataclass(frozen=True)
class Called:
    at: float
    pipeline: str
    deployment: str
    events: tuple[Event, ...]
    number: int
    """Which attempt this was for the first of the events, counting from 1."""
    trace_id: str
    attempt: Attempt


@dataclass(frozen=True)
class Changed:
    """Function code wrote, deleted or tagged an object."""

    at: float
    pipeline: str
    deployment: str
    change: Change


@dataclass(frozen=True)
class DeadLetter:
    """The record as Kafka would hold it, and the same decoded."""

    at: float
    pipeline: str
    deployment: str
    headers: Mapping[str, str]
    value: str
    error: str


@dataclass(frozen=True)
class Metric:
    """A total over all calls; a gauge has its last value, and a histogram its sum."""

    pipeline: str
    deployment: str
    name: str
    kind: str
    value: float
    count: int
    unit: str


Step = Fired | Routed | Started | Called | Changed | DeadLetter

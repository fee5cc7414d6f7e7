"""What function code gets when it imports VAST's SDK, under either of its names."""

from .context import Context
from .events import (
    ElementTriggerVastEvent,
    FunctionVastEvent,
    ManualVastEvent,
    ScheduleVastEvent,
    VastEvent,
    VastEventList,
    event_batching_handler,
)

__all__ = [
    "Context",
    "ElementTriggerVastEvent",
    "FunctionVastEvent",
    "ManualVastEvent",
    "ScheduleVastEvent",
    "VastEvent",
    "VastEventList",
    "event_batching_handler",
]

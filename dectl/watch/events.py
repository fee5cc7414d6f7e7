"""The events that a watcher logs, and the observers that receive them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from dectl.model.address import Address
from dectl.watch.state import State, timestamp


class EventType(StrEnum):
    STARTED = "started"
    COMMIT = "commit"
    PENDING = "pending"
    IN_SYNC = "in-sync"
    APPLYING = "applying"
    PROGRESS = "progress"
    WARNING = "warning"
    STOPPED = "stopped"
    APPLIED = "applied"
    FAILED = "failed"
    BLOCKED = "blocked"
    DRIFT_FOUND = "drift-found"
    DRIFT_GONE = "drift-gone"
    UNHEALTHY = "unhealthy"
    HEALTHY = "healthy"
    ERROR = "error"
    RECOVERED = "recovered"


_ALERTS = frozenset(
    {
        EventType.APPLIED,
        EventType.FAILED,
        EventType.BLOCKED,
        EventType.DRIFT_FOUND,
        EventType.DRIFT_GONE,
        EventType.UNHEALTHY,
        EventType.HEALTHY,
        EventType.ERROR,
        EventType.RECOVERED,
    }
)


@dataclass(frozen=True)
class Event:
    """One line of the log. A condition that lasts is logged only when it begins."""

    kind: EventType
    at: float
    message: str
    commit: str | None = None
    addresses: tuple[Address, ...] = ()

    @property
    def is_alert(self) -> bool:
        """Whether the event is posted to the webhook."""
        return self.kind in _ALERTS

    def json(self) -> dict[str, Any]:
        return {
            "time": timestamp(self.at),
            "event": self.kind,
            "message": self.message,
            "commit": self.commit,
            "addresses": [str(address) for address in self.addresses],
        }


@dataclass(frozen=True)
class Observer:
    """Receives a watcher's states and events.

    The callbacks run one at a time, on the threads of the loop or an apply. They must not block.
    """

    on_state: Callable[[State], None] = lambda _: None
    """Called at the start, at each step of an apply, and after each round."""
    on_event: Callable[[Event], None] = lambda _: None

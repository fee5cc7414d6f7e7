"""The `dectl_events` fixture: the events that the simulator sends, as a handler gets them."""

import json
from datetime import UTC, datetime
from itertools import count
from typing import Any, cast

from dectl.simulator.cluster.telemetry import SECOND
from dectl.simulator.events import envelopes
from dectl.simulator.events.code import Event, Output
from dectl.simulator.events.elements import Action, Change
from dectl.simulator.host.events import VastEvent, VastEventList, labels_of, received
from dectl.simulator.state.store import Record

_TIME = int(datetime(2027, 1, 1, tzinfo=UTC).timestamp()) * SECOND
_ACTIONS = {action.name.lower(): action for action in Action}


class Events:
    """Builds events. Further keyword arguments set attributes, such as custom extensions."""

    def __init__(self) -> None:
        self._serials = count(1)

    def element(
        self,
        bucket: str,
        key: str,
        *,
        size: int = 0,
        action: str = "put",
        nfs: bool = False,
        flat: bool = False,
        trigger: str = "trigger",
        **attributes: str,
    ) -> VastEvent:
        """An object or file was written, deleted, tagged or untagged."""
        if action not in _ACTIONS:
            raise ValueError(f"There is no action {action!r}. Use one of: {', '.join(_ACTIONS)}.")
        change = Change(_ACTIONS[action], bucket, key, size, nfs)
        build = change.flat_event if flat else change.event
        return _delivered(build(self._firing(trigger)), attributes)

    def schedule(
        self, cron: str = "0 * * * *", *, trigger: str = "trigger", **attributes: str
    ) -> VastEvent:
        firing = self._firing(trigger, cron_schedule=cron)
        return _delivered(envelopes.schedule_event(firing), attributes)

    def function(self, data: Any, *, upstream: str = "upstream", **attributes: str) -> VastEvent:
        """What the next function gets when `upstream` returns `data`."""
        output = Output(data)
        if isinstance(data, VastEvent):
            output = Output(data.get_data(), labels_of(data))
        cause = Event(self._firing("trigger").attributes("Function"))
        traceparent = f"00-{envelopes.trace_id(cause)}-{envelopes.digest(16, upstream)}-01"
        event = envelopes.function_event(upstream, cause, output, _TIME, traceparent)
        return _delivered(event, {"subject": cause.attributes["subject"], **attributes})

    def manual(self, data: Any = None, **attributes: str) -> VastEvent:
        return _delivered(Event(self._firing("trigger").attributes("Manual"), data), attributes)

    def batch(self, *events: VastEvent) -> VastEventList:
        return VastEventList(events)

    def labels(self, event: VastEvent) -> dict[str, str]:
        """What the handler has set on the event with `set_trigger_labels`."""
        return dict(labels_of(event))

    def _firing(self, name: str, **config: str) -> envelopes.Firing:
        trigger = {
            "name": name,
            "guid": "00000000-0000-4000-8000-000000000000",
            "broker": {"type": "Internal", "name": "main"},
            "topic_name": "events",
            "custom_extensions": {},
            "config": config,
        }
        return envelopes.Firing(cast(Record, trigger), next(self._serials), _TIME)


def _delivered(event: Event, attributes: dict[str, str]) -> VastEvent:
    """Return the event as a handler gets it. Its data passes through JSON, as on a cluster."""
    data = json.loads(json.dumps(event.data, allow_nan=False))
    return received({**event.attributes, **attributes}, data)

"""The dead-letter topic, which has one partition, and the marks of its consumer groups."""

import base64
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from datetime import datetime
from typing import NamedTuple

from dectl.simulator.events import binary_form
from dectl.simulator.events.code import Event
from dectl.simulator.events.deliveries import Delivery
from dectl.simulator.events.journal import DeadLetter
from dectl.simulator.events.masking import Mask
from dectl.simulator.state.store import Store

LONGEST_ERROR = 1024
"""In bytes, so the cut may fall inside a character."""


class TopicRecord(NamedTuple):
    """A letter as the broker holds it: not masked, since it may be sent again."""

    offset: int
    time: float
    """When it was written, in seconds since the epoch."""
    headers: Mapping[str, str]
    value: str


def write(store: Store, delivery: Delivery, at: float, wall: float, mask: Mask) -> DeadLetter:
    """Store the event with the error's headers, and return the masked copy that is shown."""
    event = delivery.event
    # Error attributes that the event has from an earlier failure are kept, as in Knative.
    attributes = {**_error_attributes(delivery), **event.attributes}
    shown = binary_form.encode(Event(mask(attributes), mask(event.data)))
    letter = DeadLetter(at, delivery.pipeline, delivery.deployment, *shown, delivery.error)
    added = store.connection.execute(
        "INSERT INTO dead_letters (fields) VALUES (?)", [json.dumps(asdict(letter))]
    )
    headers, value = binary_form.encode(Event(attributes, event.data))
    store.connection.execute(
        "INSERT INTO dead_letter_records VALUES (?, ?, ?, ?)",
        [added.lastrowid, wall, json.dumps(headers), value],
    )
    return letter


def read(store: Store) -> list[DeadLetter]:
    rows = store.connection.execute("SELECT fields FROM dead_letters ORDER BY position")
    return [DeadLetter(**json.loads(fields)) for (fields,) in rows]


def offsets(store: Store) -> range:
    (end,) = store.connection.execute("SELECT max(position) FROM dead_letters").fetchone()
    return range(end or 0)


def records(store: Store, wanted: range) -> Iterator[TopicRecord]:
    rows = store.connection.execute(
        "SELECT position - 1, time, headers, value, fields "
        "FROM dead_letters LEFT JOIN dead_letter_records USING (position) "
        "WHERE position > ? AND position <= ? ORDER BY position",
        [wanted.start, wanted.stop],
    )
    for offset, time, headers, value, fields in rows:
        if headers:
            yield TopicRecord(offset, time, json.loads(headers), value)
        else:  # An older dectl kept only the masked copy.
            letter = DeadLetter(**json.loads(fields))
            yield TopicRecord(offset, _event_time(letter), letter.headers, letter.value)


def mark_of(store: Store, group: str) -> int | None:
    """The first offset that a consumer group has not dealt with, if it ever marked one."""
    offset: int | None = store.fact("consumer group", group)
    return offset


def mark(store: Store, group: str, offset: int) -> None:
    store.set_fact("consumer group", group, value=offset)


def _error_attributes(delivery: Delivery) -> dict[str, str]:
    attributes = {"knativeerrordest": f"http://{delivery.resource['function_host']}"}
    if delivery.answered:
        message = delivery.error.encode(errors="replace")[:LONGEST_ERROR]
        attributes["knativeerrorcode"] = "500"
        attributes["knativeerrordata"] = base64.b64encode(message).decode()
    return attributes


def _event_time(letter: DeadLetter) -> float:
    try:
        return datetime.fromisoformat(letter.headers["ce_time"]).timestamp()
    except (KeyError, ValueError):
        return 0

"""Groups a pipeline's waiting letters by event. An event leaves a letter each time that it fails.

Only offsets and names are kept. An event's data is read again when it is about to be sent.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from dectl.commands.dead_letters.attribution import Link, Routes
from dectl.commands.dead_letters.backlog import Letter
from dectl.commands.dead_letters.wording import event_label
from dectl.model.address import Address, Kind
from dectl.model.cluster.topics import Topics
from dectl.model.dead_letter import DeadLetterRecord

_OTHER_BROKER = "the event's topic is unknown, or on another broker"


class Receiver(NamedTuple):
    """A deployment that an event reaches."""

    pipeline: str
    deployment: str

    def __str__(self) -> str:
        return f"{self.deployment} of pipeline/{self.pipeline}"


@dataclass(slots=True, eq=False)
class FailedEvent:
    key: bytes
    id: str
    object: str
    topic: str
    first_sent: float
    partition: int
    offset: int
    """With `partition`, the place of one of its letters."""
    receivers: frozenset[Receiver]
    may_have_siblings: bool
    """Whether other events with its id may reach the same deployments."""
    failed_at: tuple[str, ...] = ()
    """The pipeline's deployments that have a waiting letter for it."""
    last_failure: float = 0

    def __str__(self) -> str:
        return event_label(self.object, self.id)


class WaitingLetter(NamedTuple):
    """A letter's event or, if the letter cannot be sent, the obstacle that says why."""

    time: float
    offset: int
    event: FailedEvent | None
    obstacle: str | None


@dataclass
class WaitingEvents:
    events: dict[bytes, FailedEvent] = field(default_factory=dict)
    letters: dict[int, list[WaitingLetter]] = field(default_factory=lambda: defaultdict(list))
    """For each partition, in the order of their offsets."""
    sources: set[Address] = field(default_factory=set)
    """The triggers and functions that the events came from."""


def event_key(record: DeadLetterRecord) -> bytes:
    """Identify an event. Its id is not enough: a function's results keep the id of their cause."""
    names = repr([record.attribute(name) for name in ("source", "id", "time")])
    return hashlib.blake2b(names.encode() + (record.value or b""), digest_size=16).digest()


def collect(letters: Iterable[Letter], topics: Topics, routes: Routes) -> WaitingEvents:
    waiting = WaitingEvents()
    topic_of = lru_cache(topics.destination)
    for letter in letters:
        stored, record = letter.stored, letter.record
        topic, event = topic_of(record.route.subject), None
        if topic and not letter.obstacle:
            key = event_key(record)
            event = waiting.events.get(key) or _event(key, letter, topic, routes)
            waiting.events[key] = event
            if record.route.deployment not in event.failed_at:
                event.failed_at += (record.route.deployment,)
            kind = Kind.FUNCTION if record.route.is_from_function else Kind.TRIGGER
            waiting.sources.add(Address(kind, letter.attribution.reaches[0].source))
            event.last_failure = max(event.last_failure, stored.time)
        obstacle = None if event else letter.obstacle or _OTHER_BROKER
        waiting.letters[stored.partition].append(
            WaitingLetter(stored.time, stored.offset, event, obstacle)
        )
    return waiting


def still_failing(
    letters: Iterable[Letter], events: Collection[bytes], pipeline: str
) -> Mapping[bytes, set[Receiver]]:
    """For each event, the receivers that have surely not handled it.

    `letters` must include those that were dealt with. Such a receiver has a waiting letter, and
    has failed as often as `pipeline`: with fewer letters, it got through one of the deliveries.
    A letter that could belong to several pipelines proves nothing about any of them.
    """
    failures, ours = Counter[tuple[bytes, Receiver]](), Counter[bytes]()
    waits: set[tuple[bytes, Receiver]] = set()
    for letter in letters:
        if letter.obstacle or (key := event_key(letter.record)) not in events:
            continue
        for name in letter.attribution.pipelines:
            failure = key, Receiver(name, letter.record.route.deployment)
            if name == pipeline or not letter.other_pipelines:
                failures[failure] += 1
                if letter.is_waiting:
                    waits.add(failure)
            if name == pipeline:
                ours[key] = max(ours[key], failures[failure])
    failing = defaultdict(set)
    for key, receiver in waits:
        if failures[key, receiver] >= ours[key]:
            failing[key].add(receiver)
    return failing


def _event(key: bytes, letter: Letter, topic: str, routes: Routes) -> FailedEvent:
    record, stored = letter.record, letter.stored
    return FailedEvent(
        key=key,
        id=record.id,
        object=record.object,
        topic=topic,
        first_sent=_first_sent(letter),
        partition=stored.partition,
        offset=stored.offset,
        receivers=_receivers(letter.attribution.reaches),
        may_have_siblings=routes.may_have_siblings(record.route),
    )


def _first_sent(letter: Letter) -> float:
    """The time that the event states, or its letter's time if that is earlier."""
    try:
        stated = datetime.fromisoformat(letter.record.attribute("time")).timestamp()
    except (ValueError, OverflowError):
        return letter.stored.time
    return min(stated, letter.stored.time)


@lru_cache  # so that events of one route share one set
def _receivers(links: tuple[Link, ...]) -> frozenset[Receiver]:
    return frozenset(Receiver(link.pipeline, link.deployment) for link in links)

"""What a redrive will send and mark. Nothing here does I/O."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, NamedTuple

from dectl.backend.broker import Offsets
from dectl.commands.dead_letters.redrive.events import (
    FailedEvent,
    Receiver,
    WaitingEvents,
    WaitingLetter,
)
from dectl.commands.dead_letters.redrive.options import RedriveOptions
from dectl.model.address import Address
from dectl.model.cluster.observed import Live
from dectl.model.command import Command, dectl
from dectl.model.diagnostics import Diagnostic
from dectl.plan.change import Block
from dectl.plan.guards.redrive import RedriveFacts, guard_redrive

_UNSEEN = "a pipeline that this user cannot see"


@dataclass(frozen=True)
class Selection:
    """The oldest waiting letters of each partition, which a run deals with."""

    events: Sequence[FailedEvent]
    """Oldest first."""
    letters: Mapping[int, Sequence[WaitingLetter]]
    ends: Offsets
    """Where the marks stand once the run is over."""
    events_left: int
    split: frozenset[FailedEvent]
    """Selected events that also have a letter beyond `ends`, which will go on waiting."""
    unsplit_limit: int
    """The smallest limit that selects these events and splits none."""
    obstacles: Mapping[str, int]
    """The selected letters that cannot be sent, counted by the reason."""


def select(waiting: WaitingEvents, ends: Offsets, limit: int | None) -> Selection:
    """Choose the oldest events before `ends`. A partition's order is kept, as marks need it."""
    queues = {
        partition: [letter for letter in waiting.letters.get(partition, ()) if letter.offset < end]
        for partition, end in ends.items()
    }
    events = dict.fromkeys(_oldest_first(queues)[:limit])
    letters = {
        partition: list(takewhile(lambda letter: letter.obstacle or letter.event in events, queue))
        for partition, queue in queues.items()
    }
    marks = dict(ends)
    for partition, queue in queues.items():
        if rest := queue[len(letters[partition]) :]:
            marks[partition] = rest[0].offset
    obstacles = Counter(e.obstacle for queue in letters.values() for e in queue if e.obstacle)
    split = frozenset(
        letter.event
        for partition, queue in waiting.letters.items()
        for letter in queue[len(letters.get(partition, ())) :]
        if letter.event and letter.event in events
    )
    return Selection(
        events=list(events),
        letters=letters,
        ends=marks,
        events_left=len(waiting.events) - len(events),
        split=split,
        unsplit_limit=_unsplit_limit(waiting.letters, len(events)) if split else len(events),
        obstacles=obstacles,
    )


def _oldest_first(queues: Mapping[int, Sequence[WaitingLetter]]) -> list[FailedEvent]:
    letters = heapq.merge(*queues.values(), key=lambda letter: letter.time)
    return list(dict.fromkeys(letter.event for letter in letters if letter.event))


def _unsplit_limit(queues: Mapping[int, Sequence[WaitingLetter]], limit: int) -> int:
    """Raise the limit until no selected event has a letter behind one that is not selected."""
    rank = {event: number for number, event in enumerate(_oldest_first(queues), 1)}
    needed = dict(rank)  # for each event, the limit with which the marks pass all its letters
    for queue in queues.values():
        highest_rank = 0
        for letter in queue:
            if letter.event:
                highest_rank = max(highest_rank, rank[letter.event])
                needed[letter.event] = max(needed[letter.event], highest_rank)
    for event in rank:
        if rank[event] <= limit:
            limit = max(limit, needed[event])
    return limit


class OtherReceiver(NamedTuple):
    """A deployment that the events will also reach, besides those that failed on them."""

    receiver: Receiver | None
    """None for pipelines that the cluster does not show to this user."""
    events: int
    may_have_handled: int

    @property
    def name(self) -> str:
        return str(self.receiver or _UNSEEN)


def other_receivers(event: FailedEvent, pipeline: str) -> frozenset[Receiver]:
    return event.receivers - {Receiver(pipeline, name) for name in event.failed_at}


def count_other_receivers(
    events: Collection[FailedEvent], pipeline: str, failing: Mapping[bytes, Collection[Receiver]]
) -> list[OtherReceiver]:
    reached, handled = Counter[Receiver](), Counter[Receiver]()
    for event in events:
        others = other_receivers(event, pipeline)
        reached.update(others)
        handled.update(others.difference(failing.get(event.key, ())))
    return [
        OtherReceiver(receiver, reached[receiver], handled[receiver])
        for receiver in sorted(reached)
    ]


@dataclass(frozen=True, kw_only=True)
class RedrivePlan:
    pipeline: Live
    options: RedriveOptions
    marks: Offsets
    """Where the pipeline's waiting letters begin."""
    selection: Selection
    handled: frozenset[FailedEvent]
    """Events that the pipeline was seen to handle after they failed. They are only marked."""
    reach: Sequence[OtherReceiver]
    inherited: int
    """How many events failed before the pipeline was created, as after an unknown rename."""
    has_changed: bool
    """Whether the pipeline was deployed, or has handled an event, since these events failed."""
    has_losses: bool
    """Whether retention has removed records that the marks have yet to pass."""
    diagnostics: Sequence[Diagnostic]
    owned: Collection[str]
    """The names of the environment's pipelines."""
    shared_options: Sequence[str]

    @property
    def address(self) -> Address:
        return self.pipeline.address

    @property
    def to_send(self) -> int:
        return 0 if self.options.discard else len(self.selection.events) - len(self.handled)

    @property
    def has_work(self) -> bool:
        has_leftovers = bool(self.selection.obstacles) or self.has_losses
        return bool(self.selection.events) or (self.options.discard and has_leftovers)

    @property
    def blocks(self) -> tuple[Block, ...]:
        if not self.to_send:
            return ()
        facts = RedriveFacts(
            pipeline=self.pipeline,
            may_repeat=[reach.name for reach in self.reach if reach.may_have_handled],
            inherited=self.inherited,
            split=len(self.selection.split - self.handled),
            unsplit=self.again(limit=self.selection.unsplit_limit),
            has_changed=self.has_changed,
            status=self.command("status"),
            discard=self.again(discard=True, allow=frozenset()),
            allowing=lambda guards: self.again(allow=self.options.allow.union(guards)),
        )
        return guard_redrive(facts, self.options.allow)

    def changes_since(self, approved: "RedrivePlan") -> Iterator[str]:
        """What this plan does that was not approved. Work that another run took is no change."""
        expected = {
            letter.event.key
            for partition, letters in approved.selection.letters.items()
            for letter in letters
            if letter.event and letter.offset >= self.marks.get(partition, 0)
        }
        if expected != {event.key for event in self.selection.events}:
            yield "retention has removed letters, or the links that take their events have changed"
        named = {reach.name for reach in approved.reach}
        for reach in self.reach:
            if reach.name not in named:
                yield f"the events would now reach {reach.name} too"

    def command(self, *words: str) -> Command:
        return dectl("", *words, *self.shared_options)

    def again(self, **changes: Any) -> Command:
        """This redrive as a command, with some of its options changed."""
        return self.command("redrive", self.address.name, *replace(self.options, **changes).flags())

    def remainder(self, marked: int, **changes: Any) -> Command | None:
        """The command that finishes this redrive after `marked` events, if any are left."""
        if marked == len(self.selection.events):
            return None
        return self.again(limit=self.options.limit and self.options.limit - marked, **changes)

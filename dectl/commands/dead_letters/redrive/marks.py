"""Moving a pipeline's marks over the letters that were dealt with, and never over another."""

from collections import deque
from collections.abc import Iterable

from dectl.backend.broker import Broker
from dectl.commands.dead_letters.backlog import group_name
from dectl.commands.dead_letters.redrive.events import FailedEvent, WaitingLetter
from dectl.commands.dead_letters.redrive.plan import Selection


class Marks:
    def __init__(self, broker: Broker, pipeline: str, selection: Selection) -> None:
        self._broker, self._group, self._ends = broker, group_name(pipeline), selection.ends
        self._queues = {number: deque(letters) for number, letters in selection.letters.items()}
        self._stored: dict[int, int] = {}
        self._done: set[FailedEvent] = set()
        self.events = 0
        """How many events were marked."""
        self.unsendable = 0
        """How many letters were marked although they cannot be sent."""

    def advance(self, events: Iterable[FailedEvent]) -> None:
        """Count these events as dealt with, and store how far that brings each partition."""
        self._done.update(events)
        offsets, unsendable = {}, 0
        for partition, queue in self._queues.items():
            while queue and self._may_pass(queue[0]):
                unsendable += queue.popleft().event is None
            offset = queue[0].offset if queue else self._ends[partition]
            if offset != self._stored.get(partition):
                offsets[partition] = offset
        self._broker.mark(self._group, offsets)
        self._stored |= offsets
        self.events = len(self._done)
        self.unsendable += unsendable

    def _may_pass(self, letter: WaitingLetter) -> bool:
        return letter.event is None or letter.event in self._done

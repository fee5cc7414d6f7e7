"""Sums letters up by pipeline, deployment and error, in memory that does not grow with them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import unquote_plus

from dectl.commands.dead_letters.backlog import Letter
from dectl.commands.dead_letters.wording import event_label
from dectl.model.dead_letter import DeadLetterRecord

MOST_GROUPS_OF_A_PIPELINE = 50
_MOST_EXAMPLES = 3
_SHORTEST_KEY = 4
"""A shorter object key is not cut out of an error, as it could match inside ordinary words."""
_NUMBER = re.compile(r"[0-9]+")
_PATH_OR_NUMBER = re.compile(r"""(?<![^\s'"])[^\s'"]*?(?:[/0]|\.[a-zA-Z]{2,4}(?![\w.]))[^\s'"]*""")
"""A whole word with a slash or a digit in it, or that ends as a file's name does."""


@dataclass(slots=True)
class LetterGroup:
    newest: Letter
    """The letter that is shown, and saved as a case, for the whole group."""
    first: float
    is_mixed: bool
    """Whether this holds all the letters that came after its pipeline had too many groups."""
    count: int = 0
    waiting: int = 0
    examples: list[str] = field(default_factory=list)

    @property
    def last(self) -> float:
        return self.newest.stored.time

    def add(self, letter: Letter) -> None:
        self.count += 1
        self.waiting += letter.is_waiting
        time = letter.stored.time
        if time >= self.newest.stored.time:
            self.newest = letter
        elif time < self.first:
            self.first = time
        if len(self.examples) < _MOST_EXAMPLES:
            example = event_label(letter.record.object, letter.record.id)
            if example not in self.examples:
                self.examples.append(example)


class LetterGroups:
    def __init__(self) -> None:
        self._groups: dict[object, LetterGroup] = {}
        self._sizes = Counter[str]()

    def add(self, letter: Letter) -> None:
        record, pipeline = letter.record, letter.pipeline
        place = pipeline, record.route.deployment, letter.attribution.pipelines
        key = place, letter.obstacle, _gist(record)
        (self._groups.get(key) or self._new(key, letter)).add(letter)

    def in_order(self) -> list[LetterGroup]:
        """By pipeline, and the largest first."""
        return sorted(
            self._groups.values(),
            key=lambda group: (group.newest.pipeline, group.is_mixed, -group.count, group.first),
        )

    def _new(self, key: object, letter: Letter) -> LetterGroup:
        is_mixed = self._sizes[letter.pipeline] == MOST_GROUPS_OF_A_PIPELINE
        if is_mixed:
            key = letter.pipeline
        else:
            self._sizes[letter.pipeline] += 1
        return self._groups.setdefault(key, LetterGroup(letter, letter.stored.time, is_mixed))


def _gist(record: DeadLetterRecord) -> str:
    """The error without what differs from one event to the next: keys and numbers."""
    message, key = record.error, record.object.partition("/")[2]
    for spelling in (key, unquote_plus(key)) if "%" in key or "+" in key else (key,):
        for part in (spelling, spelling.rpartition("/")[2]):
            if len(part) >= _SHORTEST_KEY:
                message = message.replace(part, "/")
    return _without_paths(_NUMBER.sub("0", message))


@lru_cache(maxsize=1024)
def _without_paths(message: str) -> str:
    return _PATH_OR_NUMBER.sub("*", message)

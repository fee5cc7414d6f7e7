"""A commit's objects, from those of the commit read before and the files that differ."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from dectl.git.commit_tree import CommitTree
from dectl.model.address import Address
from dectl.model.desired import Declared
from dectl.model.diagnostics import Diagnostic
from dectl.project.documents.files import Written
from dectl.project.limits import Budget
from dectl.project.objects.discovery import Classified

Mention = tuple[str, str]
"""A name in a template, and the entry that is taken from it, if any."""


class FileReading(NamedTuple):
    documents: Classified | None
    """None if the file was not parsed."""
    results: list[Declared | Diagnostic]
    cost: int


class LastReading:
    """What each file of an environment gave, for as long as `settings` stay the same."""

    def __init__(self, settings: int, mentions_in: Callable[[Written], tuple[Mention, ...]]):
        self.settings = settings
        self._mentions_in = mentions_in
        self._value_of: Callable[[Mention], Hashable] = lambda _: None
        self.forget()

    def forget(self) -> None:
        self.parsed: dict[str, Classified] = {}
        self._tree: CommitTree | None = None
        self._listed: Mapping[str, str | None] = {}
        self._files: dict[str, FileReading] = {}
        self._objects: dict[Address, Declared] = {}
        self._remarks: dict[str, list[Diagnostic]] = {}
        self._claims = self._cost = 0
        self._stale: set[str] = set()
        self._users: dict[Mention, set[str]] = defaultdict(set)
        self._values: dict[Mention, Hashable] = {}

    def turn_to(self, value_of: Callable[[Mention], Hashable]) -> None:
        self._value_of = value_of
        for mention in [each for each, was in self._values.items() if value_of(each) != was]:
            del self._values[mention]
            self._stale |= self._users.pop(mention)

    def revised(
        self,
        tree: CommitTree,
        listed: Mapping[str, str | None],
        charts: tuple[str, ...],
        read: Callable[[str], FileReading],
        budget: Budget,
    ) -> tuple[dict[Address, Declared], list[Diagnostic]] | None:
        """None if names clash or the budget is spent: which file is at fault depends on order.

        The objects come in no particular order. After None, `forget`.
        """
        stale = self._stale | (tree.may_differ_from(self._tree) if self._tree else set())
        if listed != self._listed:
            stale |= {path for path, _ in listed.items() ^ self._listed.items()}
        if charts:
            stale |= {path for path in listed if path.startswith(charts)}
        self._tree, self._listed, self._stale = tree, listed, set()
        for path in stale & self._files.keys():
            self._drop(path)
        budget.left -= self._cost
        for path in sorted(stale & listed.keys()):
            self._add(path, read(path))
        if budget.left < 0 or self._claims != len(self._objects):
            return None
        remarks = [each for path in sorted(self._remarks) for each in self._remarks[path]]
        return dict(self._objects), remarks

    def _drop(self, path: str) -> None:
        reading = self._files.pop(path)
        self._cost -= reading.cost
        self._remarks.pop(path, None)
        self.parsed.pop(path, None)
        for result in reading.results:
            if isinstance(result, Declared):
                self._claims -= 1
                del self._objects[result.address]

    def _add(self, path: str, reading: FileReading) -> None:
        self._files[path] = reading
        self._cost += reading.cost
        for result in reading.results:
            if isinstance(result, Declared):
                self._claims += 1
                self._objects[result.address] = result
            else:
                self._remarks.setdefault(path, []).append(result)
        if reading.documents is None:
            self._stale.add(path)  # why not may depend on the files around it
            return
        self.parsed[path] = reading.documents
        for written, _ in reading.documents:
            for mention in self._mentions_in(written):
                self._values[mention] = self._value_of(mention)
                self._users[mention].add(path)

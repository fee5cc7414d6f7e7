"""What a guard may look at, besides the change that it judges."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from dectl.model.address import Address
from dectl.plan.change import Change
from dectl.plan.facts import Facts

Index = TypeVar("Index")


@dataclass(frozen=True)
class Context:
    facts: Facts
    changes: Mapping[Address, Change] = field(default_factory=dict)
    """The whole plan, for the guards that ask for it. Users are guarded before what they use."""
    _indexes: dict[object, Any] = field(default_factory=dict, init=False)

    def once(self, build: Callable[["Context"], Index]) -> Index:
        """Return an index over the whole plan, built once for all the changes that ask."""
        if build not in self._indexes:
            self._indexes[build] = build(self)
        index: Index = self._indexes[build]
        return index

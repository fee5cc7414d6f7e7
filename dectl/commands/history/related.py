"""The part of a project that decides what a commit does to some of its objects."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from dectl.model.address import Address, Kind
from dectl.model.files.desired import Declared, Desired
from dectl.model.forms.pipeline import function_of, trigger_of


class RelatedObjects:
    """Two objects are related if, in any commit, one uses the other or is moved to it."""

    def __init__(self) -> None:
        self._seen: dict[int, Declared] = {}
        self._last: Desired | None = None
        self._related: dict[Address, set[Address]] = defaultdict(set)
        self._registries: set[Address] = set()

    def narrowed(self, wanted: Collection[Address], *versions: Desired) -> list[Desired]:
        """Each version, without the objects that are unrelated to `wanted`, even indirectly."""
        for desired in versions:
            if desired is not self._last:
                self._learn(desired)
        self._last = versions[0]  # a walk into the past gives it again
        # Every function may use one registry, and no function's change depends on another's.
        kept, pending = set(self._registries), set(wanted)
        while pending:
            kept |= pending
            pending = {other for each in pending for other in self._related[each]} - kept
        ordered = sorted(kept)
        return [
            replace(each, objects={a: each.objects[a] for a in ordered if a in each.objects})
            for each in versions
        ]

    def _learn(self, desired: Desired) -> None:
        pairs = [(move.old, move.new) for move in desired.lifecycle.moved]
        for declared in desired.objects.values():
            if id(declared) not in self._seen:
                self._seen[id(declared)] = declared
                pairs += ((declared.address, used) for used in _uses(declared))
                if declared.address.kind is Kind.REGISTRY:
                    self._registries.add(declared.address)
        for one, other in pairs:
            self._related[one].add(other)
            self._related[other].add(one)


def _uses(declared: Declared) -> Iterator[Address]:
    manifest = declared.document.get("manifest", {})
    yield from map(function_of, manifest.get("function_deployments", ()))
    yield from map(trigger_of, manifest.get("triggers", ()))

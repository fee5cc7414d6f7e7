"""The `moved`, `adopt` and `removed` entries of dectl.yaml."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dectl.model.address import Address
from dectl.model.diagnostics import Location


@dataclass(frozen=True)
class Move:
    old: Address
    new: Address
    location: Location


@dataclass(frozen=True)
class Adoption:
    pattern: str
    """Shell-style, over addresses."""
    former_owner: str | None
    """As PROJECT/ENV. Without one, only objects that nobody owns are taken."""
    location: Location


@dataclass(frozen=True)
class Removal:
    address: Address
    keep: bool
    """Whether the object stays on the cluster, owned by nobody."""
    location: Location


@dataclass(frozen=True)
class Lifecycle:
    """The project's entries and then the environment's, with names as the cluster has them."""

    moved: tuple[Move, ...] = ()
    adopt: tuple[Adoption, ...] = ()
    removed: tuple[Removal, ...] = ()
    destroys_all: bool = False
    """For `destroy`: whatever is owned and not listed with `keep` is deleted."""
    deletes_secrets: bool = False
    """For `destroy`: whether the backend can delete the secrets that go with the pipelines."""
    source_types: Mapping[Address, Sequence[str]] = field(default_factory=dict)
    """For `forget`: what the files of triggers state, in case the cluster hides it."""

    @cached_property
    def successors(self) -> Mapping[Address, Address]:
        """Map each old name to the newest one. An environment may be several renames behind."""
        steps = {move.old: move.new for move in self.moved}
        last = {}
        for old, new in steps.items():
            passed = {old}
            while new in steps and new not in passed:
                passed.add(new)
                new = steps[new]
            last[old] = new
        return last

    @cached_property
    def keeps(self) -> Mapping[Address, bool]:
        """Map each removed object to whether it stays. Deleting one deletes its old names too."""
        named = {removal.address: removal.keep for removal in self.removed}
        former = [old for old, new in self.successors.items() if named.get(new) is False]
        return dict.fromkeys(former, False) | named

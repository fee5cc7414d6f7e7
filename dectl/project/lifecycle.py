"""Reads the `moved`, `adopt` and `removed` lists of dectl.yaml, and checks them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from dectl.model.address import Address
from dectl.model.diagnostics import Diagnostic, Location, error, warning
from dectl.model.files.desired import Declared
from dectl.model.files.lifecycle import Adoption, Lifecycle, Move, Removal
from dectl.model.naming import file_address, prefixed_pattern, suggestion
from dectl.model.stamp import Owner

Objects = Mapping[Address, Declared]


def read_lifecycle(
    entries: Callable[[str], Iterable[tuple[Any, Location]]], prefix: str
) -> Lifecycle:
    """Build the three lists, with the name prefix on each address.

    `entries(key)` gives the entries of one list with their locations, already checked against the
    schema.
    """

    def address(text: str) -> Address:
        return Address.parse(prefixed_pattern(text, prefix))

    def as_mappings(key: str) -> list[tuple[dict[str, Any], Location]]:
        return [
            ({"object": entry} if isinstance(entry, str) else entry, at)
            for entry, at in entries(key)
        ]

    return Lifecycle(
        tuple(
            Move(address(entry["from"]), address(entry["to"]), at) for entry, at in entries("moved")
        ),
        tuple(
            Adoption(prefixed_pattern(entry["object"], prefix), entry.get("from"), at)
            for entry, at in as_mappings("adopt")
        ),
        tuple(
            Removal(address(entry["object"]), entry.get("keep", False), at)
            for entry, at in as_mappings("removed")
        ),
    )


def check_lifecycle(lifecycle: Lifecycle, owner: Owner, objects: Objects) -> Iterator[Diagnostic]:
    """Report the entries that contradict each other or the declared objects."""
    yield from _check_moves(lifecycle, owner, objects)
    yield from _check_removals(lifecycle, objects)
    yield from _check_adoptions(lifecycle, owner, objects)


def _check_moves(lifecycle: Lifecycle, owner: Owner, objects: Objects) -> Iterator[Diagnostic]:
    first_moves: dict[Address, Move] = {}
    # An object may be moved to a name that was later moved again, or removed.
    valid_targets = {
        *objects,
        *lifecycle.successors,
        *(removal.address for removal in lifecycle.removed),
    }
    for move in lifecycle.moved:
        old, new, earlier = move.old, move.new, first_moves.setdefault(move.old, move)
        if old == new:
            message, hint = f"{old} is moved onto itself", "Correct one of the two names."
        elif old.kind is not new.kind:
            message = f"{old} cannot become a {new.kind}"
            hint = f"A move keeps the kind. To delete {old}, list it under `removed`."
        elif earlier.new != new:
            message = f"{old} is moved to both {earlier.new} and {new}"
            hint = f"Keep this entry or the one at {earlier.location}."
        elif lifecycle.successors[old] == old:
            message = f"the moves lead from {old} in a circle back to it"
            hint = "To undo a rename, replace its entry with the reverse one."
        elif old in objects:
            message = f"{old} is moved to {new}, but {objects[old].location} still declares it"
            hint = "Rename it there, or remove this entry. To undo a rename, swap `from` and `to`."
        elif new not in valid_targets:
            message = f"{old} is moved to {new}, which no file declares"
            hint = (
                f"If it is retired, put `removed: [{file_address(new, owner.prefix)}]` in "
                "dectl.yaml. If not, declare it, or put this entry under the environments that "
                "have it."
            )
            if similar := suggestion(str(new), objects, owner.prefix):
                hint += f"\nThe name may also be misspelt. {similar}"
        else:
            continue
        yield error("bad-move", message, move.location, hint)


def _check_removals(lifecycle: Lifecycle, objects: Objects) -> Iterator[Diagnostic]:
    first_removals: dict[Address, Removal] = {}
    for removal in lifecycle.removed:
        address, earlier = removal.address, first_removals.setdefault(removal.address, removal)
        if address in objects:
            message = f"{address} is removed, but {objects[address].location} still declares it"
            hint = "Delete it there, or remove this entry."
        elif address in lifecycle.successors and not removal.keep:
            message = f"{address} is both removed and moved"
            hint = "A move deletes the old object itself. Keep one of the two entries."
        elif earlier.keep != removal.keep:
            message = f"{address} is removed both with and without `keep`"
            hint = f"Keep this entry or the one at {earlier.location}."
        else:
            continue
        yield error("bad-removal", message, removal.location, hint)


def _check_adoptions(lifecycle: Lifecycle, owner: Owner, objects: Objects) -> Iterator[Diagnostic]:
    known = [*objects, *lifecycle.successors, *(removal.address for removal in lifecycle.removed)]
    for adoption in lifecycle.adopt:
        pattern, at = adoption.pattern, adoption.location
        if adoption.former_owner == str(owner):
            message = f"{pattern} is adopted from {owner}, which is this environment"
            hint = "Name the former owner, or put this entry under the environment that takes it."
            yield error("bad-adoption", message, at, hint)
        elif not any(fnmatchcase(str(address), pattern) for address in known):
            message = f"{pattern} in `adopt` matches nothing that is declared"
            hint = suggestion(pattern, objects, owner.prefix) or (
                "Only declared objects are adopted: `dectl import` writes their files."
            )
            yield warning("matches-nothing", message, at, hint)

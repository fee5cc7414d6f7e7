"""Reading `moved`, `adopt` and `removed`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from dectl.model.address import Address
from dectl.model.desired import Declared
from dectl.model.diagnostics import Diagnostic, Location, error, warning
from dectl.model.lifecycle import Adoption, Lifecycle, Move, Removal
from dectl.model.naming import prefixed_pattern, suggestion
from dectl.model.stamp import Owner

Objects = Mapping[Address, Declared]


def read_lifecycle(
    entries: Callable[[str], Iterable[tuple[Any, Location]]], prefix: str
) -> Lifecycle:
    """`entries` gives those of a key, already checked against the schema."""

    def address(text: str) -> Address:
        return Address.parse(prefixed_pattern(text, prefix))

    def in_full(key: str) -> list[tuple[dict[str, Any], Location]]:
        return [({"object": e} if isinstance(e, str) else e, at) for e, at in entries(key)]

    return Lifecycle(
        tuple(Move(address(e["from"]), address(e["to"]), at) for e, at in entries("moved")),
        tuple(
            Adoption(prefixed_pattern(e["object"], prefix), e.get("from"), at)
            for e, at in in_full("adopt")
        ),
        tuple(
            Removal(address(e["object"]), e.get("keep", False), at) for e, at in in_full("removed")
        ),
    )


def check_lifecycle(lifecycle: Lifecycle, owner: Owner, objects: Objects) -> Iterator[Diagnostic]:
    yield from _of_moves(lifecycle, owner, objects)
    yield from _of_removals(lifecycle, objects)
    yield from _of_adoptions(lifecycle, owner, objects)


def _of_moves(lifecycle: Lifecycle, owner: Owner, objects: Objects) -> Iterator[Diagnostic]:
    first: dict[Address, Move] = {}
    # A chain may end in an object that has since been retired.
    ends = {*objects, *lifecycle.successors, *(each.address for each in lifecycle.removed)}
    for move in lifecycle.moved:
        old, new, earlier = move.old, move.new, first.setdefault(move.old, move)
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
        elif new not in ends:
            message = f"{old} is moved to {new}, which no file declares"
            hint = suggestion(str(new), objects, owner.prefix) or (
                "Declare it, or put this entry under the environments that have it."
            )
        else:
            continue
        yield error("bad-move", message, move.location, hint)


def _of_removals(lifecycle: Lifecycle, objects: Objects) -> Iterator[Diagnostic]:
    first: dict[Address, Removal] = {}
    for removal in lifecycle.removed:
        address, earlier = removal.address, first.setdefault(removal.address, removal)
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


def _of_adoptions(lifecycle: Lifecycle, owner: Owner, objects: Objects) -> Iterator[Diagnostic]:
    names = [*objects, *lifecycle.successors, *(each.address for each in lifecycle.removed)]
    for adoption in lifecycle.adopt:
        pattern, at = adoption.pattern, adoption.location
        if adoption.former_owner == str(owner):
            message = f"{pattern} is adopted from {owner}, which is this environment"
            hint = "Name the former owner, or put this entry under the environment that takes it."
            yield error("bad-adoption", message, at, hint)
        elif not any(fnmatchcase(str(address), pattern) for address in names):
            message = f"{pattern} in `adopt` matches nothing that is declared"
            hint = suggestion(pattern, objects, owner.prefix) or (
                "Only declared objects are adopted: `dectl import` writes their files."
            )
            yield warning("matches-nothing", message, at, hint)

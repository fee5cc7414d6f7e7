"""Reading `moved`, `adopt` and `removed`."""

from collections.abc import Callable, Iterable
from typing import Any

from dectl.model.address import Address
from dectl.model.diagnostics import Location
from dectl.model.lifecycle import Adoption, Lifecycle, Move, Removal
from dectl.model.naming import prefixed_pattern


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

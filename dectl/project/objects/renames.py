"""Gives the objects of an earlier commit the names that `moved` has given them since."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from dectl.model.address import Address, Kind
from dectl.model.files.desired import Declared, Desired
from dectl.model.files.lifecycle import Lifecycle
from dectl.project.objects.prefixes import renamed_document


def names_among(
    present: Collection[Address], declared: Collection[Address], lifecycle: Lifecycle
) -> dict[Address, Address]:
    """Map each declared name that is not `present` to the one under which its object is."""
    last = lifecycle.successors
    free = {
        last.get(name, name): name
        for name in (*last, *last.values())
        if name in present and name not in declared
    }
    return {
        name: free.pop(last.get(name, name))
        for name in sorted(declared)
        if name not in present and last.get(name, name) in free
    }


def renamed(desired: Desired, names: Mapping[Address, Address]) -> Desired:
    """Rename objects, and the references to them."""

    def one(declared: Declared) -> Declared:
        address = names.get(declared.address, declared.address)
        document = renamed_document(declared.document, address.name, names, lambda a: names[a].name)
        if registry := names.get(Address(Kind.REGISTRY, document.get("container_registry", ""))):
            document["container_registry"] = registry.name
        return replace(declared, address=address, document=document)

    if not names:
        return desired
    return replace(
        desired,
        objects={each.address: each for each in map(one, desired.objects.values())},
        credentials={names.get(a, a): login for a, login in desired.credentials.items()},
    )

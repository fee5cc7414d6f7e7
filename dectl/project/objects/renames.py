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
    """Map each `declared` name that is not `present` to the present name of the same object.

    Two names mean the same object if `moved` leads both to the same final name.
    """
    successors = lifecycle.successors

    def final(name: Address) -> Address:
        return successors.get(name, name)

    unclaimed = {
        final(name): name
        for name in (*successors, *successors.values())
        if name in present and name not in declared
    }
    return {
        name: unclaimed.pop(final(name))
        for name in sorted(declared)
        if name not in present and final(name) in unclaimed
    }


def renamed(desired: Desired, names: Mapping[Address, Address]) -> Desired:
    """Rename objects, and the references to them."""

    def rename(declared: Declared) -> Declared:
        address = names.get(declared.address, declared.address)
        document = renamed_document(declared.document, address.name, names, lambda a: names[a].name)
        if registry := names.get(Address(Kind.REGISTRY, document.get("container_registry", ""))):
            document["container_registry"] = registry.name
        return replace(declared, address=address, document=document)

    if not names:
        return desired
    return replace(
        desired,
        objects={declared.address: declared for declared in map(rename, desired.objects.values())},
        credentials={names.get(a, a): login for a, login in desired.credentials.items()},
    )

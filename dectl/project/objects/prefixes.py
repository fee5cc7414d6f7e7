"""Putting an environment's `name_prefix` on names and the references to them, and taking it off."""

from collections.abc import Callable, Collection
from dataclasses import replace

from dectl.model.address import Address, Kind, vrn, vrn_name
from dectl.model.desired import Declared, Document
from dectl.model.kinds import KINDS


def with_prefix(declared: Declared, prefix: str, addresses: Collection[Address]) -> Declared:
    """Rename an object, and its references to those of `addresses`."""
    if KINDS[declared.address.kind].is_tenant_wide:
        return declared
    document = _renamed(declared.document, addresses, lambda name: prefix + name)
    address = Address(declared.address.kind, document["name"])
    return replace(declared, address=address, document=document)


def without_prefix(document: Document, prefix: str, addresses: Collection[Address]) -> Document:
    """Undo `with_prefix`; `addresses` are the declared objects as the cluster names them."""
    if not prefix:
        return document
    return _renamed(document, addresses, lambda name: name.removeprefix(prefix))


def _renamed(
    document: Document, addresses: Collection[Address], rename: Callable[[str], str]
) -> Document:
    def redirected(entry: Document, key: str, kind: Kind) -> Document:
        name = vrn_name(entry.get(key, ""))
        if Address(kind, name) not in addresses:
            return entry
        return entry | {key: vrn(f"{kind}s", rename(name))}

    def with_secrets(holder: Document) -> Document:
        if not (names := holder.get("config", {}).get("secrets")):
            return holder
        names = [rename(n) if Address(Kind.SECRET, n) in addresses else n for n in names]
        return holder | {"config": holder["config"] | {"secrets": names}}

    document = document | {"name": rename(document["name"])}
    if manifest := document.get("manifest"):
        triggers = [redirected(each, "vrn", Kind.TRIGGER) for each in manifest.get("triggers", ())]
        deployments = [
            with_secrets(redirected(each, "function_vrn", Kind.FUNCTION))
            for each in manifest.get("function_deployments", ())
        ]
        sections = {"triggers": triggers, "function_deployments": deployments}
        document["manifest"] = with_secrets(manifest) | sections
    return document

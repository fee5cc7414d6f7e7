"""Adds an environment's `name_prefix` to names and references, and removes it again."""

from collections.abc import Callable, Collection
from dataclasses import replace

from dectl.model.address import Address, Kind, vrn, vrn_name
from dectl.model.files.desired import Declared, Document
from dectl.model.forms.kinds import KINDS


def with_prefix(declared: Declared, prefix: str, addresses: Collection[Address]) -> Declared:
    """Prefix an object's name, and its references to any of `addresses`."""
    if declared.is_code_only or KINDS[declared.address.kind].is_tenant_wide:
        return declared
    name = prefix + declared.document["name"]
    document = renamed_document(declared.document, name, addresses, lambda a: prefix + a.name)
    address = Address(declared.address.kind, document["name"])
    return replace(declared, address=address, document=document)


def without_prefix(document: Document, prefix: str, addresses: Collection[Address]) -> Document:
    """Undo `with_prefix`; `addresses` are the declared objects as the cluster names them."""
    if not prefix:
        return document
    name = document["name"].removeprefix(prefix)
    return renamed_document(document, name, addresses, lambda a: a.name.removeprefix(prefix))


def renamed_document(
    document: Document, name: str, addresses: Collection[Address], rename: Callable[[Address], str]
) -> Document:
    """Give a document a `name`, and apply `rename` to its references to any of `addresses`."""

    def with_reference(entry: Document, key: str, kind: Kind) -> Document:
        address = Address(kind, vrn_name(entry.get(key, "")))
        if address not in addresses:
            return entry
        return entry | {key: vrn(f"{kind}s", rename(address))}

    def with_secrets(section: Document) -> Document:
        if not (names := section.get("config", {}).get("secrets")):
            return section
        secrets = (Address(Kind.SECRET, name) for name in names)
        names = [rename(secret) if secret in addresses else secret.name for secret in secrets]
        return section | {"config": section["config"] | {"secrets": names}}

    document = document | {"name": name}
    if manifest := document.get("manifest"):
        triggers = [
            with_reference(entry, "vrn", Kind.TRIGGER) for entry in manifest.get("triggers", ())
        ]
        deployments = [
            with_secrets(with_reference(entry, "function_vrn", Kind.FUNCTION))
            for entry in manifest.get("function_deployments", ())
        ]
        sections = {"triggers": triggers, "function_deployments": deployments}
        document["manifest"] = with_secrets(manifest) | sections
    return document

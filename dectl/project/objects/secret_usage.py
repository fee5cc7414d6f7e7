"""A project's secrets: their names in an environment, and what can be said without the values."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from dectl.git import Source, WorkingTree
from dectl.model.address import Address
from dectl.model.desired import Declared, DeclaredSecret, Document
from dectl.model.diagnostics import Diagnostic, Location, warning
from dectl.model.kinds import KINDS
from dectl.project.config import Environment
from dectl.project.documents.files import Written
from dectl.project.objects.discovery import is_example
from dectl.project.secrets.files import empty_values, read_secret, tracked
from dectl.project.secrets.sources import SecretSource


def declare_secrets(
    environment: Environment, root: Path, environ: Mapping[str, str]
) -> dict[str, DeclaredSecret]:
    prefix = environment.owner.prefix
    return {
        prefix + name: DeclaredSecret(
            prefix + name, secret.location, partial(secret.fetch, root, environ)
        )
        for name, secret in environment.secrets.items()
    }


def credential_sources(objects: Iterable[Declared]) -> dict[Address, SecretSource]:
    """Where the credentials of these objects come from."""
    return {
        each.address: SecretSource(
            {"entries": {key: each.document[key] for key in keys}}, each.locate(keys[-1:])
        )
        for each in objects
        if (keys := KINDS[each.address.kind].sources(each.document))
    }


def declare_credentials(
    objects: Iterable[Declared], root: Path, environ: Mapping[str, str]
) -> dict[Address, DeclaredSecret]:
    return {
        address: DeclaredSecret(str(address), each.location, partial(each.fetch, root, environ))
        for address, each in credential_sources(objects).items()
    }


def check_declared_secrets(
    environment: Environment, objects: Collection[Declared], source: Source
) -> Iterator[Diagnostic]:
    for each in credential_sources(objects).values() if isinstance(source, WorkingTree) else ():
        yield from (tracked(path) for path in each.files if _is_exposed(path, source))
    if not environment.secrets:
        return
    used = {name for declared in objects for name in secrets_named(declared.document)}
    for name, secret in environment.secrets.items():
        if environment.owner.prefix + name not in used:
            message = f"no pipeline uses secret/{name}, so it is never sent"
            hint = "List it under config.secrets of a manifest or a deployment."
            yield warning("unused-secret", message, secret.location, hint)
        yield from (tracked(path) for path in secret.files if _is_exposed(path, source))


def check_secret_file(written: Written, source: Source) -> Iterator[Diagnostic]:
    """Check a secret file that lies among the project's files."""
    path = written.file.path
    entries, diagnostics = read_secret(written)
    yield from diagnostics
    yield from empty_values(entries, Location(path))
    if any(entries.values()) and _is_exposed(path, source):
        yield tracked(path)


def _is_exposed(path: str, source: Source) -> bool:
    return not is_example(path) and isinstance(source, WorkingTree) and source.is_tracked(path)


def secrets_named(document: Document) -> set[str]:
    manifest = document.get("manifest", {})
    holders = [manifest, *manifest.get("function_deployments", ())]
    return {name for holder in holders for name in holder.get("config", {}).get("secrets", ())}

"""Declares a project's secrets and credentials, and checks how they are used and stored."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from dectl.git import Source, WorkingTree
from dectl.model.address import Address
from dectl.model.diagnostics import Diagnostic, Location, warning
from dectl.model.files.desired import Declared, DeclaredSecret, Document
from dectl.model.forms.kinds import KINDS
from dectl.project.config import Environment
from dectl.project.documents.files import Written
from dectl.project.objects.discovery import is_example
from dectl.project.secrets.files import check_empty_values, read_secret, tracked_file_warning
from dectl.project.secrets.sources import SecretSource


def declare_secrets(
    environment: Environment, root: Path, environ: Mapping[str, str]
) -> dict[str, DeclaredSecret]:
    """The environment's secrets by their prefixed names. No value is read yet."""
    prefix = environment.owner.prefix
    return {
        prefix + name: DeclaredSecret(
            prefix + name, secret.location, partial(secret.fetch, root, environ)
        )
        for name, secret in environment.secrets.items()
    }


def credential_sources(objects: Iterable[Declared]) -> dict[Address, SecretSource]:
    """For each object with credentials, such as a registry, where their values come from."""
    return {
        declared.address: SecretSource(
            {"entries": {key: declared.document[key] for key in keys}}, declared.locate(keys[-1:])
        )
        for declared in objects
        if (keys := KINDS[declared.address.kind].sources(declared.document))
    }


def declare_credentials(
    objects: Iterable[Declared], root: Path, environ: Mapping[str, str]
) -> dict[Address, DeclaredSecret]:
    """The credentials of these objects, by address. No value is read yet."""
    return {
        address: DeclaredSecret(str(address), source.location, partial(source.fetch, root, environ))
        for address, source in credential_sources(objects).items()
    }


def check_declared_secrets(
    environment: Environment, objects: Collection[Declared], source: Source
) -> Iterator[Diagnostic]:
    """Warn of secrets that no pipeline uses, and of secret files that Git tracks."""
    if isinstance(source, WorkingTree):
        for credentials in credential_sources(objects).values():
            yield from (
                tracked_file_warning(path)
                for path in credentials.files
                if _is_exposed(path, source)
            )
    if not environment.secrets:
        return
    used = {name for declared in objects for name in secrets_named(declared.document)}
    for name, secret in environment.secrets.items():
        if environment.owner.prefix + name not in used:
            message = f"no pipeline uses secret/{name}, so it is never sent"
            hint = (
                "List it under config.secrets of a manifest or a deployment. "
                f"If it comes from `extends` and is not needed here, write `{name}: null`."
            )
            yield warning("unused-secret", message, secret.location, hint)
        yield from (
            tracked_file_warning(path) for path in secret.files if _is_exposed(path, source)
        )


def check_secret_file(written: Written, source: Source) -> Iterator[Diagnostic]:
    """Check a secret file that lies among the project's files."""
    path = written.file.path
    entries, diagnostics = read_secret(written)
    yield from diagnostics
    yield from check_empty_values(entries, Location(path))
    if any(entries.values()) and _is_exposed(path, source):
        yield tracked_file_warning(path)


def _is_exposed(path: str, source: Source) -> bool:
    """Whether Git tracks this secret file. An example file is meant to be tracked."""
    return not is_example(path) and isinstance(source, WorkingTree) and source.is_tracked(path)


def secrets_named(document: Document) -> set[str]:
    """The secrets that a pipeline lists, in its manifest or in any deployment."""
    manifest = document.get("manifest", {})
    sections = [manifest, *manifest.get("function_deployments", ())]
    return {name for section in sections for name in section.get("config", {}).get("secrets", ())}

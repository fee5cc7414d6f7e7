"""Fetches a declared secret's values from the places that dectl.yaml names."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dectl.git.source import MAX_FILE_BYTES, real_content, unreadable
from dectl.model.diagnostics import DectlError, Location, has_errors
from dectl.model.files.desired import Document, DocumentPath, SecretValues
from dectl.project.documents.files import decode, parse_documents
from dectl.project.findings import Finding
from dectl.project.secrets.files import check_empty_values, read_secret, unfilled_keys


@dataclass(frozen=True)
class SecretSource:
    """One secret of dectl.yaml: a whole `file`, or `entries` that each name a variable or file."""

    settings: Document
    location: Location

    @property
    def files(self) -> set[str]:
        """The files that the values come from."""
        sources = [self.settings, *self.settings.get("entries", {}).values()]
        return {posixpath.normpath(source["file"]) for source in sources if "file" in source}

    def readable_values(self, root: Path, environ: Mapping[str, str]) -> Iterator[str]:
        """Yield each value that can be read. Pipes are skipped, as they can be read only once."""
        entries = self.settings.get("entries", {}).items()
        # Read each entry by itself, so that a missing one does not hide the others.
        single_entries = [{"entries": {key: source}} for key, source in entries]
        for settings in single_entries or [self.settings]:
            part = SecretSource(settings, self.location)
            with suppress(DectlError, OSError):
                if all((root / path).is_file() for path in part.files):
                    yield from (part.fetch(root, environ).entries or {}).values()

    def fetch(self, root: Path, environ: Mapping[str, str]) -> SecretValues:
        """Read the values, or say which sources are missing.

        Files are read from the disk even when a commit is loaded, because they are not in Git.
        """
        if "file" in self.settings:
            return _from_secret_file(root, posixpath.normpath(self.settings["file"]))
        entries, missing = {}, []
        for key, source in self.settings["entries"].items():
            if "env" in source:
                # Empty counts as missing: CI sets secret variables to "" in a fork's run.
                value, origin = environ.get(source["env"]) or None, "environment variable"
            else:
                value, origin = _from_value_file(root, source["file"]), "file"
            if value is None:
                missing.append(f"{origin} {source.get('env') or source['file']}")
            elif not _is_utf8(value):
                message = f"the value of {key} is not UTF-8"
                raise DectlError.of("bad-encoding", message, self.location, "Encode it as base64.")
            else:
                entries[key] = value
        if missing:
            return SecretValues(None, tuple(missing))
        warnings = tuple(check_empty_values(entries, self.location))
        return SecretValues(entries, (), warnings, unfilled_keys(entries, whole_values=True))


def check_sources(secrets: Document, at: DocumentPath) -> Iterator[Finding]:
    """Check that each secret and each entry has exactly one source, which the schema does not."""
    for name, secret in secrets.items():
        if len(secret) != 1:
            yield Finding((*at, name), "bad-secret", "a secret needs either entries or file")
        for key, source in secret.get("entries", {}).items():
            if len(source) != 1:
                path = (*at, name, "entries", key)
                yield Finding(path, "bad-secret", "an entry needs either env or file")


def _from_secret_file(root: Path, path: str) -> SecretValues:
    if (data := _read(root, path)) is None:
        return SecretValues(None, (f"file {path}",))
    documents = parse_documents(path, data, is_secret=True)
    if len(documents) > 1:
        location = Location(path, documents[1].locate(()).line)
        hint = "Give each secret a file of its own."
        raise DectlError.of("not-a-secret", "the file holds several documents", location, hint)
    entries, diagnostics = read_secret(documents[0]) if documents else ({}, [])
    if has_errors(diagnostics):
        raise DectlError(diagnostics)
    if not entries:
        return SecretValues(None, (f"entries in file {path}",))
    warnings = (*diagnostics, *check_empty_values(entries, Location(path)))
    return SecretValues(entries, (), warnings, unfilled_keys(entries))


def _from_value_file(root: Path, path: str) -> str | None:
    """A file's text without its last line break, or None if the file is missing or empty."""
    if not (data := _read(root, path)):  # a command that fails leaves `> file` empty
        return None
    text = decode(path, data)
    return text[:-1].removesuffix("\r") if text.endswith("\n") else text


def _read(root: Path, path: str) -> bytes | None:
    try:
        with (root / path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError) as problem:
        raise unreadable(path, getattr(problem, "strerror", str(problem))) from None
    if len(data) > MAX_FILE_BYTES:
        raise unreadable(path, "it is too large for a secret")
    return real_content(path, data)


def _is_utf8(text: str) -> bool:
    """Whether a variable's value was valid UTF-8. Python reads invalid bytes as surrogates."""
    return not any("\ud800" <= character <= "\udfff" for character in text)

"""The files that a case names. They are relative to its own file, and inside the project."""

import posixpath
from dataclasses import replace
from pathlib import PurePosixPath

from dectl.git import Source
from dectl.model.diagnostics import DectlError, Location, did_you_mean
from dectl.project.documents.files import Written, read_documents


def event_file(source: Source, name: str, named_at: Location) -> Written:
    path = _from_root(name, named_at)
    try:
        documents = read_documents(source, path)
    except DectlError as problem:
        if problem.diagnostics[0].code not in ("missing-file", "outside-project"):
            raise
        raise _missing(source, path, named_at, "an event") from None
    if len(documents) != 1:
        raise DectlError.of("wrong-type", f"{path} must hold exactly one event", named_at)
    return documents[0]


def content_file(source: Source, name: str, named_at: Location) -> PurePosixPath:
    """Make sure that it can be read. Its bytes are not kept until a case runs."""
    path = _from_root(name, named_at)
    try:
        source.read(path)
    except FileNotFoundError:
        raise _missing(source, path, named_at, "a file") from None
    except DectlError as problem:
        found = problem.diagnostics[0]
        if found.code != "file-too-large":  # that limit is for files that are parsed
            hint = "Name a file whose content is inside the project."
            raise DectlError([replace(found, location=named_at, hint=hint)]) from None
    return PurePosixPath(path)


def _from_root(name: str, named_at: Location) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(named_at.file), name))


def _missing(source: Source, path: str, named_at: Location, noun: str) -> DectlError:
    folder = posixpath.dirname(named_at.file)
    nearby = (posixpath.relpath(each, folder) for each in source.paths())
    hint = did_you_mean(posixpath.relpath(path, folder), nearby)
    hint = hint or f"Write a path relative to this file, to {noun} inside the project."
    return DectlError.of("missing-file", f"the project has no {path}", named_at, hint)

"""Reads the content that a case gives: data, bodies, events, and the files that hold them."""

import json
import mimetypes
import posixpath
import re
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from dectl.git import Source
from dectl.model.dead_letter import DeadLetterRecord
from dectl.model.diagnostics import DectlError, Location, did_you_mean
from dectl.model.files.cases import JSON_TYPE, Body
from dectl.model.files.desired import Document, DocumentPath
from dectl.project.documents.files import Written, read_documents

_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?(e[-+]?[0-9]+)?")
_EVENT_KEYS = frozenset(
    {
        "data",
        "datacontenttype",
        "elementpath",
        "id",
        "partitionkey",
        "source",
        "subject",
        "time",
        "type",
    }
)


def mapping_of(written: Written) -> Document:
    if not isinstance(written.value, dict):
        raise DectlError.of("wrong-type", "the file must hold a mapping", written.locate(()))
    return written.value


def read_body(source: Source, written: Written, path: DocumentPath, given: Document) -> Body:
    """The content that the mapping at `path` gives as `json`, `text` or `file`."""
    if "json" in given:
        return Body(
            json.dumps(as_data(written, (*path, "json"), given["json"])).encode(), JSON_TYPE
        )
    if "file" in given:
        file = content_file(source, given["file"], written.locate((*path, "file")))
        return Body(file, mimetypes.guess_type(f"/{file}")[0] or "application/octet-stream")
    return Body(given.get("text", "").encode(), "text/plain; charset=utf-8")


def read_event(source: Source, step: Document, named_at: Location) -> Document:
    """The arguments of a step's `event`: the event itself, its `trigger` and its `to`."""
    written = _event_file(source, step["event"], named_at)
    if written.findings:
        raise DectlError(map(written.diagnose, written.findings))
    trigger, to = step.get("trigger"), step.get("to")
    typed = as_data(written, (), written.value)
    if record := DeadLetterRecord.from_document(typed, written.locate(())):
        event = record.event(written.locate(("value",)))
        if not trigger:
            to = to or record.replay_to
    elif to and not _is_event(written.value):
        event = {"data": typed}
    else:
        event = {
            key: typed[key] if key == "data" else value
            for key, value in mapping_of(written).items()
        }
    return {"event": event, "trigger": trigger, "to": to}


def _is_event(document: Any) -> bool:
    """Whether a file holds a whole event, and not only its data."""
    return isinstance(document, dict) and (
        "specversion" in document
        or str(document.get("type")).startswith("vastdata.com:")
        or ("data" in document and document.keys() <= _EVENT_KEYS)
    )


def as_data(written: Written, path: DocumentPath, value: Any) -> Any:
    """Type the unquoted scalars of a payload as JSON would: `0.50` and `True` are not text."""
    if isinstance(value, dict):
        return {key: as_data(written, (*path, key), item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_data(written, (*path, at), item) for at, item in enumerate(value)]
    if isinstance(value, str) and _JSON_SCALAR.fullmatch(value.lower()):
        is_quoted = getattr(written.nodes_at(path)[1], "style", None)
        return value if is_quoted else json.loads(value.lower())
    return value


def _event_file(source: Source, name: str, named_at: Location) -> Written:
    """The one document in an event file that a case names."""
    path = _path_from_root(name, named_at)
    try:
        documents = read_documents(source, path)
    except DectlError as problem:
        if problem.diagnostics[0].code not in ("missing-file", "outside-project"):
            raise
        raise _missing_file_error(source, path, named_at, "an event") from None
    if len(documents) != 1:
        raise DectlError.of("wrong-type", f"{path} must hold exactly one event", named_at)
    return documents[0]


def content_file(source: Source, name: str, named_at: Location) -> PurePosixPath:
    """The path of a file that a case names, once it is known to be readable.

    Its content is not kept, and is read again when the case runs.
    """
    path = _path_from_root(name, named_at)
    try:
        source.read(path)
    except FileNotFoundError:
        raise _missing_file_error(source, path, named_at, "a file") from None
    except DectlError as problem:
        diagnostic = problem.diagnostics[0]
        if diagnostic.code != "file-too-large":  # only parsed files have a size limit
            hint = "Name a file whose content is inside the project."
            raise DectlError([replace(diagnostic, location=named_at, hint=hint)]) from None
    return PurePosixPath(path)


def absent_file(source: Source, name: str, named_at: Location) -> PurePosixPath | None:
    """The path of a file that a case names, if the project does not have it."""
    path = _path_from_root(name, named_at)
    try:
        source.read(path)
    except FileNotFoundError:
        return PurePosixPath(path)
    except DectlError:  # `content_file` decides whether it can be used
        pass
    return None


def _path_from_root(name: str, named_at: Location) -> str:
    """Resolve a name that is relative to the case file."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(named_at.file), name))


def _missing_file_error(source: Source, path: str, named_at: Location, noun: str) -> DectlError:
    folder = posixpath.dirname(named_at.file)
    nearby = (posixpath.relpath(other, folder) for other in source.paths())
    hint = did_you_mean(posixpath.relpath(path, folder), nearby)
    hint = hint or f"Write a path relative to this file, to {noun} inside the project."
    return DectlError.of("missing-file", f"the project has no {path}", named_at, hint)

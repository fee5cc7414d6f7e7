"""Reads and checks the keys of a function's file that say what its code is."""

import posixpath
from collections.abc import Collection, Iterator

from dectl.model.files.build import DEFAULT_HANDLER, FunctionCode
from dectl.model.files.desired import Document
from dectl.project.findings import Finding
from dectl.project.templates.source_tag import awaits_source_tag, misplaced

CODE_KEYS = ("source", "build")
"""The keys that only dectl reads. They are never sent to a cluster."""

# The source tag is computed from these keys, so they cannot use it.
_INPUTS_OF_THE_TAG = ("name", "runtime", "architecture", *CODE_KEYS)


def is_code_only(document: object) -> bool:
    """Whether a document only says where a function's code is: `name`, `source` and no image."""
    return (
        isinstance(document, dict)
        and {"name", "source"} <= document.keys() <= {"name", "for_each", *CODE_KEYS}
        and isinstance(document["source"], str)
        and "://" not in document["source"]  # other tools' files name a download in this way
    )


def names_a_handler(file: str, document: object, paths: Collection[str]) -> bool:
    """Whether a document has a `source` that leads to Python code among `paths`."""
    source = source_path(file, document) if isinstance(document, dict) else None
    if source and not source.endswith(".py"):
        source = posixpath.normpath(f"{source}/{DEFAULT_HANDLER}")
    return source is not None and source in paths


def source_path(file: str, document: Document) -> str | None:
    """The document's `source`, as a path from the project's root."""
    source = document.get("source")
    return _from_root(file, source) if isinstance(source, str) else None


def function_code(document: Document, source: str | None, file_with_include: str) -> FunctionCode:
    """The code of a valid function. Paths in `include` start at the file that lists them."""
    folder, handler = source or posixpath.normpath(f"functions/{document['name']}"), DEFAULT_HANDLER
    if source and source.endswith(".py"):
        folder, handler = posixpath.split(source)
    build = document.get("build", {})
    include = tuple(_from_root(file_with_include, path) for path in build.get("include", ()))
    return FunctionCode(folder or ".", handler, include, tuple(build.get("command", ())) or None)


def check_code_keys(document: Document, source: str | None) -> Iterator[Finding]:
    if source and source.partition("/")[0] in ("", ".."):
        hint = "Write a path relative to this file, to code inside the project."
        yield Finding(("source",), "outside-project", "source leads outside the project", hint)
    yield from (
        misplaced((key,)) for key in _INPUTS_OF_THE_TAG if awaits_source_tag(document.get(key))
    )


def _from_root(file: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), path))

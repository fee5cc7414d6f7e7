"""Finds `<x>`, `$X` and `${X}` left over from a template that was meant to be filled in by hand."""

import re
from collections.abc import Iterator
from typing import Any

from dectl.model.desired import Document, DocumentPath
from dectl.model.diagnostics import Severity
from dectl.project.findings import Finding, label

_PLACEHOLDER = re.compile(r"<([A-Za-z][\w ./-]*)>|\$\{(\w+)[^}]*\}|\$([A-Za-z_]\w*)")
_FREE_TEXT = frozenset(
    {"description", "revision_description", "tags", "value", "custom_extensions"}
    | {"name_prefix", "name_suffix", "tag_prefix", "tag_suffix"}
)
_FILE_CONTENTS = frozenset({"data", "binaryData"})


def check_placeholders(document: Document) -> Iterator[Finding]:
    if not _PLACEHOLDER.search(repr(document)):
        return
    for path, text in _texts(document, ()):
        if (found := _PLACEHOLDER.search(text)) and _FILE_CONTENTS.isdisjoint(path):
            severity = Severity.ERROR if _FREE_TEXT.isdisjoint(path) else Severity.WARNING
            message = f'{label(path)} holds the unfilled placeholder "{found[0]}"'
            # Free text may be a password, of which the hint must give no part away.
            word = found[found.lastindex or 0] if severity is Severity.ERROR else "name"
            variable = re.sub(r"\W", "_", word).lower()
            hint = f'Fill it in, or write "{{{{ {variable} }}}}" and set it under vars.'
            yield Finding(path, "placeholder", message, hint, severity)


def _texts(value: Any, path: DocumentPath) -> Iterator[tuple[DocumentPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, (*path, step))

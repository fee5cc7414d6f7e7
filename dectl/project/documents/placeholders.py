"""Finds placeholders such as `<x>`, `$X` and `${X}` that were meant to be filled in by hand."""

import re
from collections.abc import Iterator

from dectl.model.diagnostics import Severity
from dectl.model.files.desired import Document
from dectl.model.forms.kinds.trigger import FILTERS
from dectl.project.findings import Finding, label, texts

_PLACEHOLDER = re.compile(
    r"<([A-Za-z][\w ./-]*)>|\$\{(\w++)(?>(?:(?!\$\{)[^}])*)\}|\$([A-Za-z_]\w*)"
)
_FREE_TEXT_KEYS = frozenset(
    {"description", "revision_description", "tags", "value", "custom_extensions", *FILTERS}
)
# The keys whose values name something, and so can never hold a placeholder.
NAME_KEYS = frozenset(
    {"name", "namespace", "vrn", "function_vrn", "kubernetes_cluster_vrn", "secrets", "source"}
    | {"destination", "topic", "broker_name", "source_bucket"}
    | {"container_registry", "artifact_source", "image_tag"}
)
_FILE_CONTENTS = frozenset({"data", "binaryData"})


def check_placeholders(document: Document) -> Iterator[Finding]:
    """Report each placeholder: as an error in a name, and as a warning in free text."""
    if not _PLACEHOLDER.search(repr(document)):
        return
    for path, text in texts(document):
        placeholders = [f'"{match[0]}"' for match in _PLACEHOLDER.finditer(text)]
        if not placeholders or _FILE_CONTENTS.intersection(path):
            continue
        message = f"{label(path)} holds the unfilled placeholder {' and '.join(placeholders)}"
        if _FREE_TEXT_KEYS.intersection(path):
            # Free text may be a password, so the hint shows an example and not the text.
            yield Finding(path, "placeholder", message, _hint("<name>"), Severity.WARNING)
        elif NAME_KEYS.intersection(path[-2:]):
            yield Finding(path, "placeholder", message, _hint(text))


def as_template(text: str) -> str:
    """Turn each placeholder into a template variable: `${NAME}` becomes `{{ name }}`."""

    def variable(match: re.Match[str]) -> str:
        return "{{ " + re.sub(r"\W", "_", match[match.lastindex or 0]).lower() + " }}"

    return _PLACEHOLDER.sub(variable, text)


def _hint(text: str) -> str:
    return f'Fill it in, or write "{as_template(text)}" and set it under vars.'

"""Problems in a document, named by path. The file and line are looked up only to report one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from dectl.model.diagnostics import Severity
from dectl.model.files.desired import DocumentPath
from dectl.project.limits import MAX_ERRORS


@dataclass(frozen=True)
class Finding:
    """One problem at a path in a document. `Written.diagnose` turns it into a `Diagnostic`."""

    path: DocumentPath
    code: str
    message: str
    """Put the user's text in double quotes: quoted text is masked if it may be a credential."""
    hint: str | None = None
    severity: Severity = Severity.ERROR
    meant: DocumentPath | None = None
    """The path that a misspelt or misplaced key was meant for."""


def root_causes(findings: Iterable[Finding]) -> list[Finding]:
    """Drop each finding at or below the path of an earlier error, and cap the number of errors."""
    kept: list[Finding] = []
    errors = 0
    faulty: set[DocumentPath | None] = set()
    for finding in findings:
        path = finding.path
        if not any(path[:depth] in faulty for depth in range(len(path) + 1)):
            errors += finding.severity is Severity.ERROR
            if errors > MAX_ERRORS:
                message = f"only the first {MAX_ERRORS} errors of this document are shown"
                return [*kept, Finding((), "too-many-errors", message)]
            kept.append(finding)
            if finding.severity is Severity.ERROR:
                faulty |= {path, finding.meant}
    return kept


def texts(value: Any, path: DocumentPath = ()) -> Iterator[tuple[DocumentPath, str]]:
    """Yield every string under `value`, with its path."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts(item, (*path, step))


def label(path: DocumentPath) -> str:
    """Name a path by its last key, for a message."""
    key = next((step for step in reversed(path) if isinstance(step, str)), "the document")
    return f"an entry of {key}" if path and isinstance(path[-1], int) else key

"""Writes GitHub Actions annotations, and keeps other text from being run as a workflow command."""

import re
from pathlib import Path

from dectl.model.diagnostics import Diagnostic, Severity
from dectl.report.lines import printable

_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.NOTE: "notice"}
# The runner obeys `::name::` after any indentation, and the older `##[name]` anywhere in a line.
_COMMAND_START = re.compile(r"^[^\S\n]*:(?=:.*::)|##(?=\[)", re.MULTILINE)


def annotation(diagnostic: Diagnostic, root: Path, checkout: Path) -> str:
    """Return the workflow command that shows a finding, at its file if that is in the checkout."""
    properties = {"title": f"dectl {diagnostic.code}"}
    if diagnostic.location:
        file, checkout = (root / diagnostic.location.file).resolve(), checkout.resolve()
        if file.is_relative_to(checkout):
            properties["file"] = file.relative_to(checkout).as_posix()
            if diagnostic.location.line:
                properties["line"] = str(diagnostic.location.line)
    listed = ",".join(
        f"{key}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
    )
    message = "%0A".join(map(_escaped, [diagnostic.message, *(diagnostic.hint or "").splitlines()]))
    return f"::{_LEVELS[diagnostic.severity]} {listed}::{message}\n"


def inert(text: str) -> str:
    """Put a backslash into whatever the runner would take for a command."""
    return _COMMAND_START.sub(r"\g<0>\\", text)


def inert_json(document: str) -> str:
    """Like `inert`, for JSON. It uses an escape that leaves the data unchanged."""
    return document.replace("##[", "##\\u005b")


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")

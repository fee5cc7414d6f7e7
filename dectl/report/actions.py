"""GitHub Actions' workflow commands: ours are written here, and nobody else's get through."""

import re
from pathlib import Path

from dectl.model.diagnostics import Diagnostic, Severity
from dectl.report.lines import printable

_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.NOTE: "notice"}
# The runner obeys `::name::` after any indentation, and the older `##[name]` anywhere in a line.
_COMMAND_START = re.compile(r"^[^\S\n]*:(?=:.*::)|##(?=\[)", re.MULTILINE)


def annotation(found: Diagnostic, root: Path, checkout: Path) -> str:
    """The line that pins a finding to its file, if that file is in the checkout."""
    properties = {"title": f"dectl {found.code}"}
    if found.location:
        file, checkout = (root / found.location.file).resolve(), checkout.resolve()
        if file.is_relative_to(checkout):
            properties["file"] = file.relative_to(checkout).as_posix()
            if found.location.line:
                properties["line"] = str(found.location.line)
    listed = ",".join(
        f"{key}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
    )
    message = "%0A".join(map(_escaped, [found.message, *(found.hint or "").splitlines()]))
    return f"::{_LEVELS[found.severity]} {listed}::{message}\n"


def inert(text: str) -> str:
    """Put a backslash into whatever the runner would take for a command."""
    return _COMMAND_START.sub(r"\g<0>\\", text)


def inert_json(document: str) -> str:
    """The same for JSON, whose meaning stays as it is."""
    return document.replace("##[", "##\\u005b")


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")

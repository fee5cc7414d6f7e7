"""Checking a project's files without a cluster."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dectl.git.source import CONFIG_FILE
from dectl.local.validation import validate_with_fixtures
from dectl.model.address import listed
from dectl.model.diagnostics import Diagnostic, Validation, error, has_errors
from dectl.project.objects.discovery import is_within
from dectl.workspace.workspace import Workspace


def validate(workspace: Workspace, paths: Sequence[Path | str] = ()) -> Validation:
    """Return every finding; `paths` are relative to the workspace's directory."""
    workspace.refresh()
    relative = workspace.from_root(paths)
    checked = validate_with_fixtures(workspace, relative)
    if checked.objects or has_errors(checked.diagnostics):
        return checked
    nested = _nested_projects(workspace, relative)
    return replace(checked, diagnostics=(*checked.diagnostics, *nested))


def _nested_projects(workspace: Workspace, named: Sequence[str]) -> Iterator[Diagnostic]:
    """Report nested projects, so that a folder with nothing else is not called valid."""
    paths = workspace.tree.paths()
    folders = [posixpath.dirname(path) for path in paths if path.endswith(f"/{CONFIG_FILE}")]
    nested = [
        folder
        for folder in folders
        if is_within(folder, named) or any(is_within(name, [folder]) for name in named)
    ]
    if nested:
        message = f"found no object here, only nested projects: {listed(nested)}"
        hint = "Check them all with `dectl validate --all`, or one with -C DIR."
        yield error("nested-projects", message, hint=hint)

"""Checking a project's files without a cluster."""

from collections.abc import Sequence
from pathlib import Path

from dectl.project import Validation
from dectl.workspace.workspace import Workspace


def validate(workspace: Workspace, paths: Sequence[Path | str] = ()) -> Validation:
    """Return every finding; `paths` are relative to the workspace's directory."""
    workspace.refresh()
    relative = workspace.from_root(paths)
    return workspace.project.validate(workspace.environment_name, workspace.variables, relative)

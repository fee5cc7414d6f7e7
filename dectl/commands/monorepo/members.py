"""The projects at or below a folder, and what came of each."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from dectl.git import WorkingTree
from dectl.git.source import CONFIG_FILE, unreadable
from dectl.model.diagnostics import (
    DectlError,
    Diagnostic,
    Location,
    close_or_all,
)
from dectl.project import Environment
from dectl.workspace.batch import BatchItem
from dectl.workspace.host import Host
from dectl.workspace.workspace import Workspace


@dataclass
class Member(BatchItem):
    """One project. Its findings have paths from the folder that was searched."""

    folder: str
    workspace: Workspace | None = None
    """None if its dectl.yaml cannot be used."""
    skipped: str | None = None
    """Why it is not run."""

    def placed(self, location: Location) -> Location:
        file = posixpath.normpath(posixpath.join(self.folder, location.file))
        return replace(location, file=file)

    def labelled(self, diagnostic: Diagnostic) -> Diagnostic:
        """Put the project's folder in a finding's path. One with no file gets dectl.yaml."""
        location = diagnostic.location or Location(CONFIG_FILE)
        return replace(diagnostic, location=self.placed(location))

    def environments(self) -> Iterator[Environment]:
        """The project's environments, except those whose settings have errors."""
        if workspace := self.workspace:
            for name in workspace.project.environment_names:
                with suppress(DectlError):
                    yield workspace.project.environment(name, workspace.variables)


def find_members(
    directory: Path, environment: str | None, variables: Mapping[str, str], host: Host
) -> list[Member]:
    if not (top := (host.cwd / directory).resolve()).is_dir():
        raise DectlError.of("no-project", f"{directory} is not a folder")
    members = []
    for path in _config_files(WorkingTree(top)):
        member = Member(posixpath.dirname(path) or ".")
        with member.catching_failures():
            if not (top / path).is_file():  # the project above it would stand in
                raise unreadable(CONFIG_FILE, "it is not checked out, or is a link to nothing")
            own_host = replace(host, warn=member.report)
            workspace = Workspace(top / member.folder, environment, variables, host=own_host)
            wanted, names = workspace.environment_name, workspace.project.environment_names
            member.workspace = workspace
            if wanted and wanted not in names:
                member.skipped = f"it has no environment {wanted}, only {', '.join(names)}"
        members.append(member)
    if not members:
        hint = "Dot folders and what Git ignores are not searched. Pass -C DIR to look elsewhere."
        raise DectlError.of("no-project", f"there is no {CONFIG_FILE} in or below {top}", hint=hint)
    if all(member.skipped for member in members):
        raise _nobody_has_the_environment([m.workspace for m in members if m.workspace])
    return members


def _config_files(tree: WorkingTree) -> list[str]:
    """Every dectl.yaml in the tree, except those that are reached through a linked folder."""
    configs = (Path(path) for path in tree.paths() if posixpath.basename(path) == CONFIG_FILE)
    real = (p for p in configs if (tree.root / p.parent).resolve() == tree.root / p.parent)
    return [path.as_posix() for path in sorted(real, key=lambda path: path.parent.parts)]


def _nobody_has_the_environment(workspaces: list[Workspace]) -> DectlError:
    wanted = workspaces[0].environment_name or ""
    names = sorted(
        {name for workspace in workspaces for name in workspace.project.environment_names}
    )
    hint = close_or_all(wanted, names)
    message = f'no project has an environment "{wanted}"'
    return DectlError.of("unknown-environment", message, hint=hint)

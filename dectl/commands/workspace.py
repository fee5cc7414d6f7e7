"""A project folder, one of its environments, and that environment's cluster."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from dectl.backend.protocol import Backend
from dectl.commands.backends import open_backend
from dectl.commands.host import Host
from dectl.git import WorkingTree
from dectl.model.diagnostics import DectlError, has_errors
from dectl.project import Environment, Loaded, Project, find_root


class Workspace:
    """Reads files and connects on first use; leaving the `with` block disconnects."""

    def __init__(
        self,
        directory: Path | str = ".",
        environment: str | None = None,
        variables: Mapping[str, str] | None = None,
        *,
        host: Host | None = None,
    ) -> None:
        self.host = host or Host()
        self.directory = (self.host.cwd / directory).resolve()
        if not self.directory.is_dir():
            raise DectlError.of("no-project", f"{directory} is not a folder")
        self.root = find_root(self.directory) or self.directory
        self.environment_name = environment or self.host.environ.get("DECTL_ENV") or None
        self.variables = dict(variables or {})
        self._cleanup = ExitStack()

    @cached_property
    def tree(self) -> WorkingTree:
        return WorkingTree(self.root)

    @cached_property
    def project(self) -> Project:
        return Project.open(self.tree)

    @cached_property
    def environment(self) -> Environment:
        return self.project.environment(self.environment_name, self.variables)

    @cached_property
    def backend(self) -> Backend:
        return self._cleanup.enter_context(open_backend(self.environment, self.root, self.host))

    def load(self) -> Loaded:
        """Read what the working tree asks for; raise if any file is at fault."""
        loaded = self.project.load(self.environment)
        if has_errors(loaded.diagnostics):
            raise DectlError(loaded.diagnostics)
        commit = self.tree.commit(self.project.bystanders)
        if commit and self.variables:
            commit = commit._replace(dirty=True)
        return replace(loaded, desired=replace(loaded.desired, commit=commit))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

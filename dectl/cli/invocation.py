"""One run of one command: its shared options, its console and its exit code."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dectl.cli.console import Console, Format
from dectl.cli.groups import Group
from dectl.model.diagnostics import DectlError, warning
from dectl.model.stamp import Owner
from dectl.workspace.host import Host

if TYPE_CHECKING:
    from dectl.workspace.workspace import Workspace


class Exit(IntEnum):
    DONE = 0
    COULD_NOT = 1
    DIFFERENCES = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


@dataclass(frozen=True)
class Invocation:
    host: Host
    console: Console
    cleanup: ExitStack
    directory: Path = Path()
    environment: str | None = None
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def host_with_console(self) -> Host:
        """The host, with its traces, notes and warnings sent to the console."""
        console = self.console
        return replace(
            self.host,
            trace=console.trace,
            tell=console.tell,
            warn=console.diagnose,
            only_reads=console.only_reads_cluster,
        )

    def workspace(self) -> "Workspace":
        from dectl.workspace.workspace import Workspace

        host = self.host_with_console
        workspace = Workspace(self.directory, self.environment, self.variables, host=host)
        self.console.root, self.console.find_owner = workspace.root, self.owner
        return self.cleanup.enter_context(workspace)

    def owner(self) -> Owner:
        """The project and environment of this run. A part that cannot be read is empty."""
        from dectl.workspace.workspace import Workspace

        known = Owner("", self.environment or self.host.environ.get("DECTL_ENV", ""))
        with suppress(DectlError, OSError):
            workspace = Workspace(self.directory, self.environment, self.variables, host=self.host)
            known = known._replace(project=workspace.project.name)
            known = workspace.environment.owner
        return known

    def announced_workspace(self, also: str | None = None) -> "Workspace":
        """Open the workspace, and say which environment and cluster this run is about.

        `also` is a second environment that the run reads, and that a `--var` may be meant for.
        """
        workspace = self.workspace()
        workspace.share_variables([also] if also else [])
        self.console.announce(workspace.environment.name, workspace.environment.url)
        return workspace

    def prefetched_workspace(self) -> "Workspace":
        """Open and announce the workspace, and start reading its cluster in the background."""
        workspace = self.announced_workspace()
        workspace.read_ahead()
        return workspace

    def require_stream_format(self) -> None:
        if self.console.output is Format.MARKDOWN:
            raise typer.BadParameter("a stream is written as text or json", param_hint="-o")

    def assignments(self, words: list[str] | None, flag: str) -> dict[str, str]:
        """Parse NAME=VALUE words. If a name has two values, warn and use the last."""
        pairs = [word.partition("=") for word in words or ()]
        if not all(name and equals for name, equals, _ in pairs):
            raise typer.BadParameter("write it as NAME=VALUE", param_hint=flag)
        values = {name: value for name, _, value in pairs}
        self.console.diagnose(
            warning("given-twice", f"{name} is given more than one value; the last is used")
            for name, _, value in pairs
            if value != values[name]
        )
        return values


def _shared_options(
    context: typer.Context,
    directory: Annotated[
        Path,
        typer.Option("-C", metavar="DIR", help="Look for the project in this folder or above it."),
    ] = Path(),
    env: Annotated[
        str | None,
        typer.Option(
            "-e",
            "--env",
            metavar="NAME",
            help="The environment. Default: DECTL_ENV, else the project's default.",
        ),
    ] = None,
    var: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Set a template variable.")
    ] = None,
    output: Annotated[Format, typer.Option("-o", "--output", help="Output format.")] = Format.TEXT,
    verbose: Annotated[
        bool, typer.Option("-v", "--verbose", help="Show requests and skipped files.")
    ] = False,
) -> Invocation:
    run: Invocation = context.obj
    run.console.output, run.console.verbose = output, verbose
    variables = run.assignments(var, "--var")
    run = replace(run, directory=directory, environment=env, variables=variables)
    run.console.find_owner = run.owner
    return run


Run = Annotated[Invocation, Group(_shared_options)]

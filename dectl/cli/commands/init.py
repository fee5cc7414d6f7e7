"""Setting a project up: `init` and `schema`."""

from enum import StrEnum
from typing import Annotated

import typer

from dectl.cli.invocation import Exit, Run
from dectl.commands.init.view import SchemaView, SetupView
from dectl.model.diagnostics import has_errors


class Service(StrEnum):
    GITHUB = "github"


def init(
    run: Run,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="Give a new project this cluster as prod."),
    ] = None,
    tenant: Annotated[str | None, typer.Option(metavar="NAME", help="The tenant there.")] = None,
    ci: Annotated[
        Service | None, typer.Option(help="Also write plan, apply and drift workflows for this.")
    ] = None,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="The branch to apply; else the default one.")
    ] = None,
    dectl_source: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The Git URL or path that CI installs dectl from."),
    ] = None,
) -> Exit:
    """Make a project of a folder, empty or full of vastde files.

    Overwrites nothing.

    Example: dectl init --ci github -e prod
    """
    from dectl.commands.init.github import CiOptions
    from dectl.commands.init.init import init

    if not ci and (branch or dectl_source):
        raise typer.BadParameter("it needs --ci", param_hint="--branch or --dectl-source")
    done = init(run.workspace(), url, tenant, CiOptions(branch, dectl_source) if ci else None)
    if done.ci:
        run.console.announce(done.ci.environment.name, done.ci.environment.url)
    run.console.diagnose(done.diagnostics)
    variables, secrets = (done.ci.variables, done.ci.secrets) if done.ci else ({}, {})
    ready = not has_errors(done.diagnostics)
    used = done.ci.github_environments if done.ci else ()
    view = SetupView(done.written, done.kept, done.excluded, variables, secrets, ready, used)
    run.console.result(view)
    return Exit.DONE if ready else Exit.COULD_NOT


def schema(
    run: Run,
    kind: Annotated[
        str, typer.Argument(help="pipeline, function, trigger, registry, dectl or test.")
    ],
) -> Exit:
    """Print a JSON Schema, for completion and hover text in editors.

    Example: dectl schema pipeline
    """
    from dectl.project.checks.editor_schema import editor_schema

    run.console.result(SchemaView(editor_schema(kind)))
    return Exit.DONE

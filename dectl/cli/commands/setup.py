"""Setting a project up: `init`, `schema`, `import` and `doctor`."""

from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import typer

from dectl.cli.invocation import Exit, Run
from dectl.commands.init.view import SchemaView, SetupView
from dectl.model.diagnostics import DectlError, has_errors
from dectl.report.diagnostics import diagnostic_lines
from dectl.report.lines import Line, Style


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
    stages: Annotated[
        str | None,
        typer.Option(metavar="ENV,ENV", help="Apply each only if the one before it passed."),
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

    if not ci and (branch or dectl_source or stages is not None):
        raise typer.BadParameter("it needs --ci", param_hint="--stages, --branch or --dectl-source")
    options = CiOptions(branch, dectl_source, stages) if ci else None
    done = init(run.workspace(), url, tenant, options)
    if done.ci and not stages:
        [environment] = done.ci.environments
        run.console.announce(environment.name, environment.url)
    run.console.diagnose(done.diagnostics)
    variables, secrets = (done.ci.variables, done.ci.secrets) if done.ci else ({}, {})
    ready = not has_errors(done.diagnostics)
    used = done.ci.github_environments if done.ci else ()
    view = SetupView(
        done.written, done.kept, done.excluded, variables, secrets, ready, used, done.found
    )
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


def import_(
    run: Run,
    addresses: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ADDRESS]...", help="A pipeline brings what it uses."),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every object that no other owner has.")
    ] = False,
    saved: Annotated[
        bool, typer.Option("--saved", help="Read the saved manifest, not the deployed one.")
    ] = False,
    ref: Annotated[
        str | None, typer.Option("--ref", metavar="REF", help="Read that commit, not the cluster.")
    ] = None,
) -> Exit:
    """Write live objects to files, or fold their edits into them.

    Example: dectl import pipeline/thumbnails -e prod
    """
    from dectl.commands.importing.from_commit import import_from_commit
    from dectl.commands.importing.imported import ImportView
    from dectl.commands.importing.importing import import_objects
    from dectl.engine.git_edits import command_options

    if bool(addresses) == everything:
        raise typer.BadParameter("give addresses such as pipeline/NAME, or --all, but not both")
    if ref and saved:
        raise typer.BadParameter("--saved reads the cluster, and --ref does not")
    workspace = run.workspace() if ref else run.announced_workspace()
    options = command_options(workspace)
    if ref:
        imported = import_from_commit(workspace, ref, addresses or ())
    else:
        imported = import_objects(workspace, addresses or (), saved=saved)
    run.console.diagnose(imported.diagnostics)
    run.console.result(ImportView(imported, options))
    return Exit.DONE if imported.complete else Exit.INCOMPLETE


def doctor(run: Run) -> Exit:
    """Check, by reading only, that a cluster is as dectl assumes.

    Stdout is safe to paste.

    Example: dectl doctor -e prod > report.txt
    """
    from importlib.metadata import version

    from dectl.commands.doctor.checks import examine
    from dectl.commands.doctor.checkup import Grade, doctor_view

    workspace = run.workspace()
    with suppress(DectlError):  # the checkup reports it
        environment = workspace.environment
        # What identifies the cluster goes to stderr only, never into the JSON.
        run.console.note(Line(f"Environment {environment.name}: {environment.url}", Style.DIM))
    checks = list(examine(workspace))
    for check in checks:
        if check.outcome is Grade.FAILED or run.console.verbose:
            for cause in check.cause:
                run.console.note(*diagnostic_lines(cause))
    run.console.result(doctor_view(checks, version("dectl")))
    return Exit.COULD_NOT if any(check.outcome is Grade.FAILED for check in checks) else Exit.DONE

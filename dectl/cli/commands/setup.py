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


class CiService(StrEnum):
    GITHUB = "github"


def init(
    run: Run,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="Give a new project a prod environment on this cluster."
        ),
    ] = None,
    tenant: Annotated[
        str | None, typer.Option(metavar="NAME", help="The tenant on that cluster.")
    ] = None,
    ci: Annotated[
        CiService | None, typer.Option(help="Also write CI workflows for plan, apply and drift.")
    ] = None,
    stages: Annotated[
        str | None,
        typer.Option(
            metavar="ENV,ENV",
            help="With --ci: apply these environments in order, and stop at a failure.",
        ),
    ] = None,
    branch: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="With --ci: the branch to apply. Default: the repository's default branch.",
        ),
    ] = None,
    dectl_source: Annotated[
        str | None,
        typer.Option(metavar="URL", help="With --ci: the Git URL or path to install dectl from."),
    ] = None,
) -> Exit:
    """Start a project, in an empty folder or among vastde files.

    Never overwrites a file.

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
    github_environments = done.ci.github_environments if done.ci else ()
    view = SetupView(
        done.written,
        done.kept,
        done.excluded,
        variables,
        secrets,
        ready,
        github_environments,
        done.found,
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
        typer.Argument(
            metavar="[ADDRESS]...",
            help="The objects. A pipeline's functions and triggers come with it.",
        ),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Import every object that no other owner has.")
    ] = False,
    saved: Annotated[
        bool,
        typer.Option(
            "--saved", help="Read a pipeline's last saved revision, not the deployed one."
        ),
    ] = False,
    ref: Annotated[
        str | None,
        typer.Option(
            "--ref", metavar="REF", help="Take the values from this commit, not the cluster."
        ),
    ] = None,
) -> Exit:
    """Copy objects, or edits to them, from the cluster to the files.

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
    """Check that a cluster behaves as dectl expects. Only reads.

    The report on stdout names no host, user or object, so it is safe to share.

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

"""Commands that need no cluster."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dectl.cli.commands.monorepo import All, refuse_with_all, validate_every_project
from dectl.cli.flags import DetailedExitcode
from dectl.cli.invocation import Exit, Invocation, Run
from dectl.report.mermaid import GraphView

if TYPE_CHECKING:
    from dectl.workspace.workspace import Workspace


def validate(
    run: Run,
    paths: Annotated[list[Path] | None, typer.Argument(help="Only these files or folders.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    every_project: All = False,
) -> Exit:
    """Check the files, and report every error and warning.

    Example: dectl validate --strict pipelines/
    """
    from dectl.commands.review.validate import validate
    from dectl.report.validation import ValidationView

    if every_project:
        refuse_with_all({"a PATH": paths})
        return validate_every_project(run, strict=strict)
    checked = validate(run.workspace(), paths or ())
    run.console.diagnose(checked.diagnostics)
    view = ValidationView(checked, strict)
    run.console.result(view)
    return Exit.DONE if view.is_valid else Exit.COULD_NOT


def render(
    run: Run,
    addresses: Annotated[list[str] | None, typer.Argument(help="Only these objects.")] = None,
) -> Exit:
    """Print the objects as vastde files, with variables filled in.

    Values that look like credentials are masked.

    Example: dectl render -e prod
    """
    from dectl.commands.review.render import render, render_view

    documents, diagnostics = render(_workspace(run), addresses or ())
    run.console.diagnose(diagnostics)
    run.console.result(render_view(documents))
    return Exit.DONE


def diff(
    run: Run,
    base: Annotated[
        str | None,
        typer.Option(
            "--base", metavar="REF", help="Compare with the commit at which this branch left REF."
        ),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="ENV",
            help="Compare with this environment; with --base, as it was at that commit.",
        ),
    ] = None,
    detailed_exitcode: DetailedExitcode = False,
) -> Exit:
    """Show what this branch changes, or how two environments differ.

    Needs no cluster or credentials.

    Example: dectl diff -e prod --base origin/main
    """
    from dectl.commands.review.against import diff_against
    from dectl.commands.review.diff import ComparisonView, diff

    if against:
        run.console.qualify(f"--against {against}")
        comparison = diff_against(run.announced_workspace(also=against), against, base)
    elif base is not None:
        comparison = diff(run.announced_workspace(), base)
    else:
        raise typer.BadParameter("give --base REF, or --against ENV")
    run.console.diagnose(comparison.diagnostics)
    run.console.result(ComparisonView(comparison))
    return Exit.DIFFERENCES if detailed_exitcode and comparison.changes else Exit.DONE


def graph(
    run: Run,
    address: Annotated[
        str | None, typer.Argument(help="Only this pipeline, or those that use this object.")
    ] = None,
) -> Exit:
    """Print the flow of events as a Mermaid flowchart.

    Example: dectl graph pipeline/thumbnails
    """
    from dectl.commands.review.render import graph

    pipelines, diagnostics = graph(_workspace(run), address)
    run.console.diagnose(diagnostics)
    run.console.result(GraphView(pipelines))
    return Exit.DONE


def _workspace(run: Invocation) -> "Workspace":
    """Open the workspace, and announce its environment if it has a dectl.yaml."""
    workspace = run.workspace()
    if workspace.project.has_config:
        run.console.announce(workspace.environment.name, workspace.environment.url)
    return workspace

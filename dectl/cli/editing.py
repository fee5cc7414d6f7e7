"""Commands that write to the project's files."""

from typing import Annotated

import typer

from dectl.cli.invocation import Exit, Run
from dectl.commands.importing.view import ImportView
from dectl.commands.variables.view import AssignmentsView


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
) -> Exit:
    """Write live objects to files, or fold the cluster's edits into the files they have.

    Example: dectl import pipeline/thumbnails -e prod
    """
    from dectl.commands.importing.importing import import_objects

    if bool(addresses) == everything:
        raise typer.BadParameter("give addresses such as pipeline/NAME, or --all, but not both")
    imported = import_objects(run.announced_workspace(), addresses or (), saved=saved)
    run.console.diagnose(imported.diagnostics)
    run.console.result(ImportView(imported))
    return Exit.DONE if imported.complete else Exit.INCOMPLETE


def set_(
    run: Run,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="KEY=VALUE...", help="With --from, keys alone. A dot reaches into a map."
        ),
    ],
    source: Annotated[
        str | None, typer.Option("--from", metavar="ENV", help="Copy that environment's values.")
    ] = None,
) -> Exit:
    """Change an environment's variables in their file: a release, or a promotion.

    Example: dectl set -e prod --from staging thumbnailer_tag
    """
    from dectl.commands.variables.variables import promote, set_variables

    if source and any("=" in word for word in words):
        raise typer.BadParameter("with --from, give keys without values")
    workspace = run.announced_workspace()
    if source:
        done = promote(workspace, source, words)
    else:
        done = set_variables(workspace, run.assignments(words, "KEY=VALUE"))
    run.console.diagnose(warning for each in done for warning in each.warnings)
    run.console.result(AssignmentsView(done))
    return Exit.DONE

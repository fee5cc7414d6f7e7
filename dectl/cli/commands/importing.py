"""`import`."""

from typing import Annotated

import typer

from dectl.cli.invocation import Exit, Run
from dectl.commands.importing.view import ImportView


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
    """Write live objects to files, or fold their edits into the files.

    Example: dectl import pipeline/thumbnails -e prod
    """
    from dectl.commands.importing.importing import import_objects

    if bool(addresses) == everything:
        raise typer.BadParameter("give addresses such as pipeline/NAME, or --all, but not both")
    imported = import_objects(run.announced_workspace(), addresses or (), saved=saved)
    run.console.diagnose(imported.diagnostics)
    run.console.result(ImportView(imported))
    return Exit.DONE if imported.complete else Exit.INCOMPLETE

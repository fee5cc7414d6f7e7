"""`history`."""

from typing import Annotated

import typer

from dectl.cli.invocation import Exit, Run


def history(
    run: Run,
    address: Annotated[str | None, typer.Argument(help="Only commits that changed this.")] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many commits to show.")] = 20,
) -> Exit:
    """List the commits that changed the objects, and how. Offline.

    Example: dectl history -e prod pipeline/thumbnails
    """
    from dectl.commands.history.history import history
    from dectl.commands.history.view import history_view

    releases, diagnostics = history(run.announced_workspace(), address, limit)
    run.console.diagnose(diagnostics)
    run.console.result(history_view(releases))
    return Exit.DONE

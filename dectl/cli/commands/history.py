"""`history`."""

from typing import Annotated

import typer

from dectl.cli.invocation import Exit, Run


def history(
    run: Run,
    address: Annotated[str | None, typer.Argument(help="Only commits that changed this.")] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="Show only the newest N.")] = 20,
    cluster: Annotated[
        bool, typer.Option("--cluster", help="List the object's revisions on the cluster instead.")
    ] = False,
) -> Exit:
    """List the commits that changed objects, or cluster revisions.

    Example: dectl history -e prod pipeline/thumbnails
    """
    from dectl.commands.history.cluster import cluster_history
    from dectl.commands.history.cluster_view import cluster_history_view
    from dectl.commands.history.history import history
    from dectl.commands.history.view import history_view

    if cluster:
        if not address:
            raise typer.BadParameter("it needs an address: pipeline/NAME", param_hint="--cluster")
        found = cluster_history(run.announced_workspace(), address, limit)
        run.console.result(cluster_history_view(found))
        return Exit.DONE
    releases, diagnostics = history(run.announced_workspace(), address, limit)
    run.console.diagnose(diagnostics)
    run.console.result(history_view(releases))
    return Exit.DONE

"""`status`."""

from dectl.cli.invocation import Exit, Run


def status(run: Run) -> Exit:
    """Show what runs, from which commit, and what waits to be applied.

    Example: dectl status -e prod
    """
    from dectl.commands.status.status import get_status
    from dectl.commands.status.view import status_view

    run.console.result(status_view(get_status(run.announced_workspace())))
    return Exit.DONE

"""`status`."""

from dectl.cli.invocation import Exit, Run
from dectl.commands.status.view import StatusView


def status(run: Run) -> Exit:
    """Show what runs, from which commit, and what waits to be applied.

    Example: dectl status -e prod
    """
    from dectl.commands.status.status import get_status

    run.console.result(StatusView(get_status(run.announced_workspace())))
    return Exit.DONE

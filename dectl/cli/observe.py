"""Commands that look at a cluster."""

from dectl.cli.invocation import Exit, Run
from dectl.report.status import StatusView


def status(run: Run) -> Exit:
    """Show what runs, from which commit, and what is waiting to be applied.

    Example: dectl status -e prod
    """
    from dectl.commands.status import status

    run.console.result(StatusView(status(run.announced_workspace())))
    return Exit.DONE

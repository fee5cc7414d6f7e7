"""Commands that look at a cluster."""

from dectl.cli.invocation import Exit, Run
from dectl.commands.drift.view import DriftView
from dectl.commands.status.view import StatusView


def status(run: Run) -> Exit:
    """Show what runs, from which commit, and what is waiting to be applied.

    Example: dectl status -e prod
    """
    from dectl.commands.status.status import status

    run.console.result(StatusView(status(run.announced_workspace())))
    return Exit.DONE


def drift(run: Run) -> Exit:
    """Report what was edited, deleted or broke on the cluster. Exits 2 if anything was.

    Never writes. Commits that are not applied yet are listed apart, and exit 0.

    Example: dectl drift -e prod
    """
    from dectl.commands.drift.drift import drift, shared_options

    workspace = run.announced_workspace()
    found = drift(workspace)
    run.console.result(DriftView(found, shared_options(workspace, found)))
    return Exit.DIFFERENCES if found.findings else Exit.DONE

"""`drift`."""

from dectl.cli.invocation import Exit, Run
from dectl.commands.drift.view import DriftView


def drift(run: Run) -> Exit:
    """Report what was edited, deleted or broke on the cluster.

    Exits 2 if anything was.
    Never writes. Commits that are not applied yet are listed apart, and exit 0.

    Example: dectl drift -e prod
    """
    from dectl.commands.drift.drift import check_drift, shared_options

    workspace = run.announced_workspace()
    found = check_drift(workspace)
    run.console.result(DriftView(found, shared_options(workspace, found)))
    return Exit.DIFFERENCES if found.findings else Exit.DONE

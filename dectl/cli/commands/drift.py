"""`drift`."""

from dectl.apply.options import ApplyOptions
from dectl.cli.flags import Timeout
from dectl.cli.invocation import Exit, Run
from dectl.commands.drift.view import DriftView


def drift(run: Run, timeout: Timeout = ApplyOptions.timeout) -> Exit:
    """Report what was edited, deleted or broke on the cluster.

    Exits 2 if anything was.
    Never writes. Commits that are not applied yet are listed apart, and exit 0.

    Example: dectl drift -e prod
    """
    from dectl.commands.drift.drift import check_drift
    from dectl.workspace.typed_options import shared_options

    workspace = run.surveyed_workspace()
    found = check_drift(workspace, timeout=timeout)
    run.console.result(DriftView(found, shared_options(workspace)))
    return Exit.DIFFERENCES if found.findings else Exit.DONE

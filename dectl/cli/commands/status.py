"""`status`."""

from typing import Annotated

import typer

from dectl.apply.options import ApplyOptions
from dectl.cli.flags import Timeout
from dectl.cli.invocation import Exit, Run


def status(
    run: Run,
    check: Annotated[
        bool, typer.Option("--check", help="Exit 2 if a pipeline is in error, stuck or failing.")
    ] = False,
    timeout: Timeout = ApplyOptions.timeout,
) -> Exit:
    """Show what runs, from which commit, and what waits to be applied.

    Example: dectl status -e prod --check
    """
    from dectl.commands.status.status import get_status
    from dectl.commands.status.view import health_view, status_view
    from dectl.workspace.typed_options import shared_options

    workspace = run.announced_workspace()
    objects = get_status(workspace, check=check, timeout=timeout)
    view = health_view(objects, shared_options(workspace)) if check else status_view(objects)
    run.console.result(view)
    is_sick = any(each.health and not each.health.ok for each in objects)
    return Exit.DIFFERENCES if is_sick else Exit.DONE

"""`rollback`."""

from typing import Annotated

import typer

from dectl.cli.approval import review_and_apply
from dectl.cli.flags import Applying, Guards, Yes
from dectl.cli.invocation import Exit, Run


def rollback(
    run: Run,
    guards: Guards,
    applying: Applying,
    addresses: Annotated[
        list[str] | None, typer.Argument(help="Only these. A pipeline brings its triggers.")
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="REF", help="The commit; else the previous Ready one.")
    ] = None,
    yes: Yes = False,
) -> Exit:
    """Apply an earlier commit, and hold what moves until Git agrees.

    Example: dectl rollback -e prod pipeline/thumbnails
    """
    from dectl.commands.rollback.restoring import restoring_commands
    from dectl.commands.rollback.rollback import plan_rollback

    workspace = run.announced_workspace()
    planned = plan_rollback(workspace, addresses or (), to, guards)
    commands = restoring_commands(workspace, planned) if planned.has_work else []
    return review_and_apply(run, workspace, planned, applying, yes=yes, git_commands=commands)

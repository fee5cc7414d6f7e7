"""Going back and letting go: `rollback`, `history`, `destroy` and `forget`."""

from typing import Annotated

import typer

from dectl.cli.flags import Applying, Guards, Yes
from dectl.cli.invocation import Exit, Run
from dectl.cli.reconcile import review_and_apply
from dectl.model.address import Address
from dectl.report.lines import Message


def rollback(
    run: Run,
    guards: Guards,
    applying: Applying,
    addresses: Annotated[
        list[str] | None, typer.Argument(help="Only these, and the declared objects they use.")
    ] = None,
    to: Annotated[
        str | None, typer.Option(metavar="REF", help="The commit; else the previous Ready one.")
    ] = None,
    yes: Yes = False,
) -> Exit:
    """Apply the files of an earlier commit, and hold what moves until Git agrees.

    Example: dectl rollback -e prod pipeline/thumbnails
    """
    from dectl.commands.rollback.restoring import restoring_command
    from dectl.commands.rollback.rollback import plan_rollback

    workspace = run.announced_workspace()
    planned = plan_rollback(workspace, addresses or (), to, guards)
    next_step = restoring_command(workspace, planned) if planned.has_work else None
    return review_and_apply(run, workspace, planned, applying, yes=yes, next_step=next_step)


def history(
    run: Run,
    address: Annotated[str | None, typer.Argument(help="Only commits that changed this.")] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many commits to show.")] = 20,
) -> Exit:
    """List the commits that changed the project's objects, and how. Needs no cluster.

    Example: dectl history -e prod pipeline/thumbnails
    """
    from dectl.commands.history.history import history
    from dectl.commands.history.view import HistoryView

    found = history(run.announced_workspace(), address, limit)
    run.console.diagnose(found.diagnostics)
    run.console.result(HistoryView(found))
    return Exit.DONE


def destroy(run: Run, guards: Guards, applying: Applying, yes: Yes = False) -> Exit:
    """Delete every pipeline, function and trigger that this environment owns.

    Example: dectl destroy -e preview --var pr=42 --yes
    """
    from dectl.commands.retire.destroy import plan_destroy

    workspace = run.announced_workspace()
    planned, name = plan_destroy(workspace, guards), workspace.environment.name
    return review_and_apply(run, workspace, planned, applying, yes=yes, word=name)


def forget(
    run: Run,
    addresses: Annotated[list[str], typer.Argument(help="The objects to give up.")],
    yes: Yes = False,
) -> Exit:
    """Stop owning objects: remove their stamps, and leave them running.

    Example: dectl forget -e prod pipeline/thumbnails
    """
    from dectl.commands.retire.forget import PartlyForgotten, forget

    def confirm(found: list[Address]) -> None:
        if not yes:
            run.console.confirm(f"Stop owning {', '.join(map(str, found))}?")

    try:
        with run.console.progress(run.host.clock.wall) as on_progress:
            found, warnings = forget(run.announced_workspace(), addresses, confirm, on_progress)
    except PartlyForgotten as failure:
        run.console.diagnose(failure.diagnostics)
        return Exit.INCOMPLETE
    run.console.diagnose(warnings)
    names = list(map(str, found))
    sentence = f"No longer owned, and left on the cluster: {', '.join(names)}."
    run.console.result(Message(sentence, {"forgotten": names}))
    return Exit.DONE

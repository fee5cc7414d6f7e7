"""Going back and letting go: `history`, `rollback`, `destroy` and `forget`."""

from dataclasses import replace
from typing import Annotated

import typer

from dectl.cli.approval import review_and_apply
from dectl.cli.flags import Applying, Guards, Yes
from dectl.cli.invocation import Exit, Run
from dectl.model.diagnostics import error
from dectl.model.results import Result
from dectl.report.lines import Line, PlainView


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
    from dectl.commands.history.history import history, history_view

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


def destroy(
    run: Run,
    guards: Guards,
    applying: Applying,
    target: Annotated[
        list[str] | None, typer.Option(metavar="ADDRESS", help="Delete only this.")
    ] = None,
    yes: Yes = False,
) -> Exit:
    """Delete every object that this environment owns, or only some.

    Example: dectl destroy -e preview --var pr=42 --yes
    """
    from dectl.commands.retire import plan_destroy

    workspace = run.announced_workspace()
    planned, warnings = plan_destroy(workspace, replace(guards, targets=tuple(target or ())))
    run.console.diagnose(warnings)
    name = workspace.environment.name
    return review_and_apply(run, workspace, planned, applying, yes=yes, word=name)


def forget(
    run: Run,
    addresses: Annotated[list[str], typer.Argument(help="The objects to give up.")],
    yes: Yes = False,
) -> Exit:
    """Stop owning objects: remove their stamps, but leave them running.

    Example: dectl forget -e prod pipeline/thumbnails
    """
    from dectl.commands.retire import plan_forget
    from dectl.engine.applying import apply_plan

    workspace = run.announced_workspace()
    planned, warnings = plan_forget(workspace, addresses)
    names = [str(change.address) for change in planned.changes]
    if not yes:
        run.console.confirm(f"Stop owning {', '.join(names)}?")
    with run.console.progress(run.host.clock.wall) as show:
        # Only the wait for the lease is worth a line: each object takes a moment.
        applied = apply_plan(
            workspace, planned, on_progress=lambda step: None if step.address else show(step)
        )
    if not applied.succeeded:
        undone = (outcome for outcome in applied.outcomes if outcome.result is not Result.DONE)
        run.console.diagnose(
            error(o.code or "stopped", f"{o.address}: {o.message}") for o in undone
        )
        return Exit.INTERRUPTED if applied.interrupted else Exit.INCOMPLETE
    run.console.diagnose([*warnings, *applied.diagnostics])
    sentence = f"No longer owned, and left on the cluster: {', '.join(names)}."
    run.console.result(PlainView([Line(sentence)], {"forgotten": names}))
    return Exit.DONE

"""`history`, `rollback`, `destroy` and `forget`."""

import threading
from dataclasses import replace
from typing import Annotated

import typer

from dectl.apply.values import ApplyOptions
from dectl.cli.approval import review_and_apply
from dectl.cli.flags import Applying, Guards, Yes
from dectl.cli.invocation import Exit, Run
from dectl.model.diagnostics import error
from dectl.model.results import Progress, Result
from dectl.report.lines import Line, PlainView


def history(
    run: Run,
    address: Annotated[
        str | None, typer.Argument(help="Only commits that changed this object.")
    ] = None,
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
        revisions = cluster_history(run.announced_workspace(), address, limit)
        run.console.result(cluster_history_view(revisions))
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
        list[str] | None,
        typer.Argument(help="Only these objects. A pipeline's triggers go back with it."),
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(
            metavar="REF",
            help="The commit to go back to. Default: the pipeline's previous Ready commit.",
        ),
    ] = None,
    yes: Yes = False,
) -> Exit:
    """Go back to what an earlier commit declared.

    What is rolled back is then held: apply leaves it alone until its files change.

    Example: dectl rollback -e prod pipeline/thumbnails
    """
    from dectl.commands.rollback.restoring import rollback_advice
    from dectl.commands.rollback.rollback import plan_rollback

    workspace = run.announced_workspace()
    planned = plan_rollback(workspace, addresses or (), to, guards)
    advice = rollback_advice(workspace, planned) if planned.has_work else None
    return review_and_apply(run, workspace, planned, applying, yes=yes, advice=advice)


def destroy(
    run: Run,
    guards: Guards,
    applying: Applying,
    target: Annotated[
        list[str] | None, typer.Option(metavar="ADDRESS", help="Delete only this object.")
    ] = None,
    name_prefix: Annotated[
        str | None,
        typer.Option(
            metavar="PREFIX", help="Delete the objects that still have this earlier name_prefix."
        ),
    ] = None,
    yes: Yes = False,
) -> Exit:
    """Delete every object that this environment owns, or only some.

    Example: dectl destroy -e preview --var pr=42 --yes
    """
    from dectl.commands.retire import plan_destroy

    workspace = run.announced_workspace()
    if name_prefix is not None:
        workspace.use_name_prefix(name_prefix)
    planned, warnings = plan_destroy(workspace, replace(guards, targets=tuple(target or ())))
    run.console.diagnose(warnings)
    name = workspace.environment.name
    return review_and_apply(run, workspace, planned, applying, yes=yes, word=name)


def forget(
    run: Run,
    addresses: Annotated[list[str], typer.Argument(help="The objects to stop owning.")],
    yes: Yes = False,
) -> Exit:
    """Stop owning objects, and leave them running on the cluster.

    This removes the stamps (tags) that mark them as this environment's.

    Example: dectl forget -e prod pipeline/thumbnails
    """
    from dectl.commands.retire import plan_forget
    from dectl.engine.applying import apply_plan

    workspace = run.announced_workspace()
    planned, warnings = plan_forget(workspace, addresses)
    names = [str(change.address) for change in planned.changes]
    if not yes:
        run.console.confirm(f"Stop owning {', '.join(names)}?")
    stop = threading.Event()
    with run.console.progress(run.host.clock.wall) as show:

        def on_progress(step: Progress) -> None:
            """Show only the wait for the lease, and stop at the first failure."""
            if step.address is None:
                show(step)
            elif step.result is Result.FAILED:
                stop.set()

        one_by_one = ApplyOptions(parallelism=1)
        applied = apply_plan(workspace, planned, one_by_one, on_progress=on_progress, cancel=stop)
    names = [str(outcome.address) for outcome in applied.outcomes if outcome.result is Result.DONE]
    failures = [outcome for outcome in applied.outcomes if outcome.is_failure]
    errors = [error(o.code or "failed", o.message, hint=o.hint) for o in failures]
    run.console.diagnose([*(errors or warnings), *applied.diagnostics])
    if not applied.succeeded:
        if names:
            run.console.note(Line(f"No longer owned before that: {', '.join(names)}."))
        return Exit.INCOMPLETE if failures else Exit.INTERRUPTED
    sentence = f"No longer owned, and left on the cluster: {', '.join(names)}."
    run.console.result(PlainView([Line(sentence)], {"forgotten": names}))
    return Exit.DONE

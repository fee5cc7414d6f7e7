"""`redrive`: sending failed events again."""

from typing import Annotated

import typer

from dectl.cli.flags import Yes, refuse_nan, seconds_option
from dectl.cli.invocation import Exit, Run
from dectl.commands.dead_letters.redrive.options import RedriveGuard, RedriveOptions


def redrive(
    run: Run,
    pipeline: Annotated[str, typer.Argument(help="The pipeline whose events failed.")],
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the N oldest events.")
    ] = None,
    rate: Annotated[
        float,
        typer.Option(
            min=0.01,
            max=1000,
            callback=refuse_nan,
            metavar="N",
            help="Send at most N events a second.",
        ),
    ] = RedriveOptions.rate,
    discard: Annotated[
        bool, typer.Option("--discard", help="Send nothing, and mark the events as dealt with.")
    ] = False,
    allow: Annotated[
        list[RedriveGuard] | None,
        typer.Option(
            metavar="GUARD", help=f"Go ahead despite this guard: {', '.join(RedriveGuard)}."
        ),
    ] = None,
    timeout: Annotated[
        float, seconds_option("How long to wait for a trace that shows an event as handled.")
    ] = RedriveOptions.timeout,
    lock_timeout: Annotated[
        float, seconds_option("How long to wait for another apply or redrive to end.")
    ] = RedriveOptions.lock_timeout,
    yes: Yes = False,
) -> Exit:
    """Send a pipeline's failed events again.

    The oldest goes first, alone. The rest follow once it has been handled.

    Example: dectl redrive -e prod thumbnails --limit 20
    """
    from dectl.commands.dead_letters.opening import open_broker
    from dectl.commands.dead_letters.redrive.planning import RedrivePlanner
    from dectl.commands.dead_letters.redrive.redrive import RedriveResult, redrive
    from dectl.commands.dead_letters.redrive.view import RedrivePlanView, RedriveResultView

    options = RedriveOptions(
        limit=limit,
        rate=rate,
        discard=discard,
        allow=frozenset(guard.value for guard in allow or ()),
        timeout=timeout,
        lock_timeout=lock_timeout,
    )
    workspace, console = run.announced_workspace(), run.console
    with open_broker(workspace) as broker:
        plan = RedrivePlanner(workspace, broker).plan(pipeline, options)
        console.diagnose(plan.diagnostics)
        console.preview(RedrivePlanView(plan))
        result = RedriveResult(plan)
        if plan.has_work and not plan.blocks:
            if not yes:
                verb = "Discard" if discard else "Redrive"
                console.confirm(f"{verb} these events in {workspace.environment.name}?")
            with console.progress(run.host.clock.wall) as on_progress:
                result = redrive(workspace, broker, plan, on_progress)
            if result.plan.blocks:
                console.preview(RedrivePlanView(result.plan))
    console.diagnose(result.errors)
    console.result(RedriveResultView(result))
    if result.interrupted:
        return Exit.INTERRUPTED
    return Exit.DONE if result.succeeded else Exit.INCOMPLETE

"""`logs` and `traces`."""

from typing import Annotated

import typer

from dectl.cli.flags import parse_duration
from dectl.cli.invocation import Exit, Run
from dectl.commands.telemetry.view import logs_view, traces_view, waterfall_view
from dectl.model.telemetry import SEVERITIES, Query

Pipeline = Annotated[str, typer.Argument(help="The pipeline's name.")]
Since = Annotated[str, typer.Option(metavar="TIME", help="How far back, such as 90s, 5m or 2d.")]
Limit = Annotated[int, typer.Option(min=1, metavar="N", help="Show only the newest N.")]


def logs(
    run: Run,
    pipeline: Pipeline,
    function: Annotated[
        str | None, typer.Option(metavar="NAME", help="One function or deployment.")
    ] = None,
    severity: Annotated[
        str | None, typer.Option(metavar="LEVEL", help="This level and above.")
    ] = None,
    scope: Annotated[str | None, typer.Option(metavar="NAME", help="user or vast-runtime.")] = None,
    trace_id: Annotated[str | None, typer.Option(metavar="ID", help="One trace.")] = None,
    since: Since = "1h",
    limit: Limit = 100,
) -> Exit:
    """Show what a pipeline's functions logged, oldest first, in UTC.

    Example: dectl logs -e prod thumbnails --severity error --since 15m
    """
    from dectl.commands.telemetry.telemetry import logs

    level = severity and severity.upper().replace("WARNING", "WARN")
    if level and level not in SEVERITIES:
        raise typer.BadParameter(f"use one of {', '.join(SEVERITIES)}", param_hint="--severity")
    query = Query(
        pipeline=pipeline,
        since=parse_duration(since),
        limit=limit,
        function=function,
        min_severity=level,
        scope=scope,
        trace_id=trace_id,
    )
    run.console.result(logs_view(logs(run.announced_workspace(), query)))
    return Exit.DONE


def traces(
    run: Run,
    pipeline: Pipeline,
    trace_id: Annotated[str | None, typer.Argument(help="Show this trace as a waterfall.")] = None,
    since: Since = "1h",
    limit: Limit = 20,
) -> Exit:
    """List a pipeline's traces, or show one.

    Example: dectl traces -e prod thumbnails
    """
    from dectl.commands.telemetry.telemetry import trace, traces

    query = Query(pipeline=pipeline, since=parse_duration(since), limit=limit)
    workspace = run.announced_workspace()
    if trace_id:
        run.console.result(waterfall_view(trace(workspace, trace_id)))
    else:
        run.console.result(traces_view(traces(workspace, query)))
    return Exit.DONE

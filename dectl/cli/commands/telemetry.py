"""`logs`, `traces` and `metrics`."""

import shutil
from contextlib import suppress
from typing import Annotated

import typer

from dectl.cli.flags import parse_duration
from dectl.cli.invocation import Exit, Run
from dectl.commands.telemetry.view import log_view, logs_view, traces_view, waterfall_view
from dectl.model.cluster.telemetry import (
    AGGREGATIONS,
    SEVERITIES,
    TRACE_STATUSES,
    MetricQuery,
    Query,
)
from dectl.model.naming import is_pattern

Pipeline = Annotated[str, typer.Argument(help="The pipeline's name.")]
Pipelines = Annotated[str, typer.Argument(help="A pipeline's name, or a pattern such as 'ocr-*'.")]
Since = Annotated[str, typer.Option(metavar="TIME", help="How far back, such as 90s, 5m or 2d.")]
Function = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only this function or deployment.")
]
Limit = Annotated[int, typer.Option(min=1, metavar="N", help="Show only the newest N.")]


def logs(
    run: Run,
    pipeline: Pipelines,
    function: Function = None,
    severity: Annotated[
        str | None, typer.Option(metavar="LEVEL", help="Only this level and above, such as error.")
    ] = None,
    scope: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Only lines from your code (user) or the runtime (vast-runtime)."
        ),
    ] = None,
    trace_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Only the lines of this trace.")
    ] = None,
    since: Since = "1h",
    limit: Limit = 100,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep showing new lines, until Ctrl-C.")
    ] = False,
) -> Exit:
    """Show what a pipeline's functions logged, oldest first, in UTC.

    Example: dectl logs -e prod thumbnails --severity error --since 15m
    """
    from dectl.commands.telemetry.telemetry import logs

    run.console.is_stream = follow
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
    if follow:
        _follow(run, query)
    else:
        records = logs(run.announced_workspace(), query)
        run.console.result(logs_view(records, with_pipeline=is_pattern(pipeline)))
    return Exit.DONE


def _follow(run: Run, query: Query) -> None:
    from dectl.commands.telemetry.follow import follow

    run.require_stream_format()
    with suppress(KeyboardInterrupt):
        for record in follow(run.announced_workspace(), query):
            if not run.console.stream(log_view(record, with_pipeline=is_pattern(query.pipeline))):
                return


def traces(
    run: Run,
    pipeline: Pipelines,
    trace_id: Annotated[str | None, typer.Argument(help="Show this trace as a waterfall.")] = None,
    status: Annotated[
        str | None,
        typer.Option(
            "--status", metavar="STATUS", help="Only traces with this status: ok, error or unset."
        ),
    ] = None,
    since: Since = "1h",
    limit: Limit = 20,
) -> Exit:
    """List a pipeline's traces, or show one.

    Example: dectl traces -e prod thumbnails --status error
    """
    from dectl.commands.telemetry.telemetry import trace, traces

    wanted = None if status is None else status.upper()
    if wanted not in (None, *TRACE_STATUSES):
        raise typer.BadParameter(f"use one of {', '.join(TRACE_STATUSES)}", param_hint="--status")
    if wanted and trace_id:
        raise typer.BadParameter("it filters the list, so give no trace id", param_hint="--status")
    query = Query(pipeline=pipeline, since=parse_duration(since), limit=limit, status=wanted)
    workspace = run.announced_workspace()
    if trace_id:
        run.console.result(waterfall_view(trace(workspace, trace_id)))
    else:
        run.console.result(
            traces_view(traces(workspace, query), with_pipeline=is_pattern(pipeline))
        )
    return Exit.DONE


def metrics(
    run: Run,
    pipeline: Pipeline,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these metrics.")
    ] = None,
    function: Function = None,
    since: Since = "1h",
    aggregation: Annotated[
        str | None,
        typer.Option(
            metavar="HOW",
            help=f"{', '.join(AGGREGATIONS)}. Default: sum for counters, else avg.",
        ),
    ] = None,
) -> Exit:
    """Show the metrics of a pipeline's functions and their runtime.

    Example: dectl metrics -e prod thumbnails --since 15m
    """
    from dectl.commands.telemetry.metrics_view import metrics_view
    from dectl.commands.telemetry.telemetry import metrics

    how = aggregation and aggregation.lower()
    if how and how not in AGGREGATIONS:
        choices = ", ".join(AGGREGATIONS)
        raise typer.BadParameter(f"use one of {choices}", param_hint="--aggregation")
    if (seconds := parse_duration(since)) < 1:
        raise typer.BadParameter("it must be at least 1s", param_hint="--since")
    query = MetricQuery(pipeline=pipeline, since=seconds, function=function, aggregation=how)
    series = metrics(run.announced_workspace(), query, names or ())
    width = shutil.get_terminal_size().columns if run.console.is_on_screen else None
    run.console.result(metrics_view(series, width=width))
    return Exit.DONE

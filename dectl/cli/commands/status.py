"""What runs, and how it differs from Git: `status` and `drift`."""

from typing import Annotated

import typer

from dectl.apply.values import ApplyOptions
from dectl.cli.flags import Timeout
from dectl.cli.invocation import Exit, Invocation, Run
from dectl.model.stamp import Owner


def status(
    run: Run,
    addresses: Annotated[list[str] | None, typer.Argument(help="Only these objects.")] = None,
    all_envs: Annotated[
        bool, typer.Option("--all-envs", help="Show every environment, side by side.")
    ] = False,
    check: Annotated[
        bool,
        typer.Option(
            "--check", help="Exit with 2 if a pipeline is in error, stuck, failing or deleted."
        ),
    ] = False,
    timeout: Timeout = ApplyOptions.timeout,
) -> Exit:
    """Show what runs, from which commit, and what is left to apply.

    Example: dectl status -e prod --check
    """
    from dectl.commands.status.view import health_view, status_view
    from dectl.engine.status import get_status
    from dectl.workspace.typed_options import shared_options

    if all_envs:
        return _every_environment(run, addresses or [], check, timeout)
    workspace = run.prefetched_workspace()
    objects = get_status(workspace, addresses or (), check=check, timeout=timeout)
    view = health_view(objects, shared_options(workspace)) if check else status_view(objects)
    run.console.result(view)
    return Exit.DIFFERENCES if any(row.is_unhealthy for row in objects) else Exit.DONE


def _every_environment(run: Invocation, addresses: list[str], check: bool, timeout: float) -> Exit:
    from dectl.commands.status.environments import narrowed, read_environments, unnamed_previews
    from dectl.commands.status.environments_view import environments_view

    if run.environment:
        raise typer.BadParameter("it cannot go with -e", param_hint="--all-envs")
    workspace = run.workspace()
    run.console.find_owner = lambda: Owner(run.owner().project, "*")
    skipped = unnamed_previews(workspace)
    columns = read_environments(workspace, skipped, check=check, timeout=timeout)
    run.console.diagnose(diagnostic for column in columns for diagnostic in column.diagnostics)
    columns = narrowed(columns, addresses, check=check)
    run.console.result(environments_view(columns, skipped, check=check))
    if any(column.failure for column in columns):
        return Exit.COULD_NOT
    is_unhealthy = any(row.is_unhealthy for column in columns for row in column.objects.values())
    return Exit.DIFFERENCES if is_unhealthy else Exit.DONE


def drift(run: Run, timeout: Timeout = ApplyOptions.timeout) -> Exit:
    """Report what is edited, deleted or broken on the cluster.

    Exits with 2 if there is drift. Changes in Git that are not applied yet are listed too,
    but are not drift. Never writes to the cluster.

    Example: dectl drift -e prod
    """
    from dectl.commands.drift.drift import check_drift
    from dectl.commands.drift.view import DriftView
    from dectl.workspace.typed_options import shared_options

    workspace = run.prefetched_workspace()
    report = check_drift(workspace, timeout=timeout)
    run.console.result(DriftView(report, shared_options(workspace)))
    return Exit.DIFFERENCES if report.findings else Exit.DONE

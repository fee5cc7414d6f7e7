"""`plan` and `apply`."""

from typing import TYPE_CHECKING, Annotated

import typer

from dectl.cli.flags import Applying, Planning, Yes
from dectl.cli.invocation import Exit, Invocation, Run
from dectl.commands import ApplyOptions, Plan
from dectl.report.applied import AppliedView
from dectl.report.lines import Line, Style
from dectl.report.plan import PlanView

if TYPE_CHECKING:
    from dectl.commands.workspace import Workspace


def plan(
    run: Run,
    planning: Planning,
    detailed_exitcode: Annotated[
        bool, typer.Option("--detailed-exitcode", help="Exit with 2 if there are changes.")
    ] = False,
) -> Exit:
    """Show what apply would change. Never writes to the cluster.

    Example: dectl plan -e prod --target pipeline/thumbnails
    """
    from dectl.commands.plan import make_plan

    planned = make_plan(run.announced_workspace(), planning)
    run.console.diagnose(planned.diagnostics)
    run.console.result(PlanView(planned))
    return Exit.DIFFERENCES if detailed_exitcode and planned.changes else Exit.DONE


def apply(run: Run, planning: Planning, applying: Applying, yes: Yes = False) -> Exit:
    """Show the plan, ask, make the changes, and wait until the pipelines are Ready.

    Example: dectl apply -e prod --yes
    """
    from dectl.commands.plan import make_plan

    workspace = run.announced_workspace()
    return review_and_apply(run, workspace, make_plan(workspace, planning), applying, yes=yes)


def review_and_apply(
    run: Invocation, workspace: "Workspace", planned: Plan, options: ApplyOptions, *, yes: bool
) -> Exit:
    """What a person approved is applied exactly or not at all; `--yes` follows a moved cluster."""
    from dectl.commands.apply import apply_plan

    console = run.console

    def show_new_plan(fresh: Plan) -> None:
        console.note(
            Line("The cluster has moved since that plan. This is the new one.", Style.YELLOW)
        )
        console.preview(PlanView(fresh))

    console.diagnose(planned.diagnostics)
    console.preview(PlanView(planned))
    if planned.has_work and not yes:
        console.confirm(f"Apply this plan to {workspace.environment.name}?")
    with console.progress(run.host.clock.wall) as on_progress:
        on_replan = show_new_plan if yes else None
        applied = apply_plan(
            workspace, planned, options, on_progress=on_progress, on_replan=on_replan
        )
    console.diagnose(applied.diagnostics)
    console.result(AppliedView(applied))
    if applied.interrupted:
        return Exit.INTERRUPTED
    return Exit.DONE if applied.succeeded else Exit.INCOMPLETE

"""Showing a plan, asking, and applying it: the end of every command that applies."""

from typing import TYPE_CHECKING

from dectl.apply.values import ApplyOptions
from dectl.cli.invocation import Exit, Invocation
from dectl.commands.reconcile.view import AppliedView
from dectl.engine.taking_back import Advice, advice_after
from dectl.plan.plan import Plan
from dectl.report.lines import Line, Style
from dectl.report.plan import PlanView

if TYPE_CHECKING:
    from dectl.workspace.workspace import Workspace


def review_and_apply(
    run: Invocation,
    workspace: "Workspace",
    planned: Plan,
    options: ApplyOptions,
    *,
    yes: bool,
    reviewed: bool = False,
    advice: Advice | None = None,
    word: str | None = None,
) -> Exit:
    """Show a plan, ask unless `yes`, and apply it.

    If the cluster changes meanwhile, a plan that was confirmed or `reviewed` is refused. With `yes`
    alone, the new plan is applied instead. `word` is what the user must type in place of "yes".
    """
    from dectl.engine.applying import apply_plan, require_applicable

    require_applicable(workspace, planned)
    console = run.console

    def show_new_plan(fresh: Plan) -> None:
        console.note(Line("dectl has planned again. This is the new plan.", Style.YELLOW))
        console.preview(PlanView(fresh))

    console.diagnose(planned.diagnostics)
    console.preview(PlanView(planned))
    if planned.has_work and not yes:
        console.confirm(f"Apply this plan to {workspace.environment.name}?", word)
    with console.progress(run.host.clock.wall) as on_progress:
        on_replan = show_new_plan if yes and not reviewed else None
        applied = apply_plan(
            workspace, planned, options, on_progress=on_progress, on_replan=on_replan
        )
    console.is_only_output = not (planned.has_work or applied.plan.has_work)
    console.diagnose(applied.diagnostics)
    console.result(AppliedView(applied, advice or advice_after(workspace, applied)))
    if applied.interrupted:
        return Exit.INTERRUPTED
    return Exit.DONE if applied.succeeded else Exit.INCOMPLETE

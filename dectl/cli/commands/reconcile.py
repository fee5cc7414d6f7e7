"""`plan`, `apply` and `unlock`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dectl.apply.values import ApplyOptions
from dectl.cli.commands.monorepo import All, plan_every_project, refuse_with_all
from dectl.cli.flags import Applying, DetailedExitcode, Planning, Yes
from dectl.cli.invocation import Exit, Invocation, Run
from dectl.plan.change import PlanOptions
from dectl.report.lines import Line, PlainView

if TYPE_CHECKING:
    from dectl.plan.plan import Plan


def plan(
    run: Run,
    planning: Planning,
    detailed_exitcode: DetailedExitcode = False,
    fail_on_blocked: Annotated[
        bool, typer.Option("--fail-on-blocked", help="Exit with 3 if any change is blocked.")
    ] = False,
    ref: Annotated[
        str | None,
        typer.Option(
            "--ref", metavar="REF", help="Plan the files of this commit, not the working tree."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the plan, for `dectl apply FILE`.")
    ] = None,
    every_project: All = False,
) -> Exit:
    """Show what apply would change. Never writes to the cluster.

    Example: dectl plan -e prod --target pipeline/thumbnails
    """

    def exit_for(planned: "Plan") -> Exit:
        if fail_on_blocked and any(change.block for change in planned.changes):
            return Exit.INCOMPLETE
        return Exit.DIFFERENCES if detailed_exitcode and planned.changes else Exit.DONE

    if every_project:
        refuse_with_all({"--out": out, "--ref": ref})
        return plan_every_project(run, planning, exit_for)
    workspace = run.prefetched_workspace()  # the cluster is read while the imports below run
    from dectl.engine.planning import make_plan
    from dectl.report.plan import PlanView

    planned = make_plan(workspace, planning, ref=ref, before_build=True)
    run.console.diagnose(planned.diagnostics)
    if out:
        from dectl.commands.reconcile.plan_file import write_plan_file
        from dectl.engine.requirements import foreseen_refusals

        run.console.diagnose(foreseen_refusals(workspace, planned))
        write_plan_file(run.host.cwd / out, workspace, planned, from_commit=bool(ref))
    run.console.result(PlanView(planned))
    return exit_for(planned)


def apply(
    run: Run,
    planning: Planning,
    applying: Applying,
    planfile: Annotated[
        Path | None,
        typer.Argument(help="A plan saved by `dectl plan --out`; applied without asking."),
    ] = None,
    yes: Yes = False,
    rollback_on_failure: Annotated[
        bool,
        typer.Option("--rollback-on-failure", help="Roll a pipeline back if its rollout fails."),
    ] = False,
) -> Exit:
    """Show the plan, ask, make the changes, and wait for Ready.

    Example: dectl apply -e prod --yes
    """
    applying = replace(applying, rollback_on_failure=rollback_on_failure)
    if planfile:
        return _apply_saved(run, planfile, planning, applying)
    workspace = run.prefetched_workspace()  # the cluster is read while the imports below run
    from dectl.cli.approval import review_and_apply
    from dectl.engine.planning import make_plan

    return review_and_apply(run, workspace, make_plan(workspace, planning), applying, yes=yes)


def unlock(run: Run, yes: Yes = False) -> Exit:
    """Clear the lease (the lock) that a killed apply left behind.

    If the lease has not expired, dectl first waits 10 seconds for that apply's last deploy to
    show. An apply that is still running then stops before its next write.

    Example: dectl unlock -e prod
    """
    from dectl.engine.leasing import unlock

    def confirm(holder: str) -> None:
        run.console.note(Line(f"The lease is held by {holder}, and has not expired."))
        if not yes:
            run.console.confirm("Clear it?")
        run.console.note(Line("Waiting until a deploy that it may just have sent would show."))

    holder = unlock(run.announced_workspace(), confirm)
    sentence = f"Cleared the lease of {holder}." if holder else "There is no lease."
    run.console.result(PlainView([Line(sentence)], {"holder": holder}))
    return Exit.DONE


def _apply_saved(
    run: Invocation, path: Path, planning: PlanOptions, applying: ApplyOptions
) -> Exit:
    from dectl.cli.approval import review_and_apply
    from dectl.commands.reconcile.plan_file import read_plan_file, resume_plan, saved_variables

    saved = read_plan_file(run.host.cwd / path)
    if planning not in (PlanOptions(), saved.options):
        raise typer.BadParameter("a saved plan brings its own flags; give these to `dectl plan`")
    variables = saved_variables(saved, run.variables)
    run = replace(run, environment=run.environment or saved.environment, variables=variables)
    workspace = run.announced_workspace()
    planned = resume_plan(workspace, saved)
    return review_and_apply(run, workspace, planned, applying, yes=True, reviewed=True)

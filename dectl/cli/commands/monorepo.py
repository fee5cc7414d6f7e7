"""`--all`: one command for every project, with one result and the worst exit code."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from dectl.cli.invocation import Exit, Invocation
from dectl.model.stamp import Owner
from dectl.plan.change import PlanOptions

if TYPE_CHECKING:
    from dectl.commands.monorepo.members import Member
    from dectl.commands.monorepo.view import Row
    from dectl.plan.plan import Plan

All = Annotated[bool, typer.Option("--all", help="Run for every project in or below this folder.")]

# Exit 1 ranks first, because 2 and 3 promise that every project was checked.
_WORST_FIRST = (Exit.COULD_NOT, Exit.INCOMPLETE, Exit.DIFFERENCES, Exit.DONE)


def refuse_with_all(given: Mapping[str, object]) -> None:
    if names := [name for name, value in given.items() if value]:
        message = f"it cannot go with {' or '.join(names)}; choose one project with -C DIR"
        raise typer.BadParameter(message, param_hint="--all")


def validate_every_project(run: Invocation, *, strict: bool) -> Exit:
    from dectl.commands.monorepo.monorepo import validate_all
    from dectl.commands.monorepo.view import validation_row

    members = _members(run)
    checked = validate_all(members)
    return _finish(run, [validation_row(m, checked.get(m.folder), strict=strict) for m in members])


def plan_every_project(
    run: Invocation, options: PlanOptions, exit_for: Callable[["Plan"], Exit]
) -> Exit:
    from dectl.commands.monorepo.monorepo import plan_all
    from dectl.commands.monorepo.view import plan_row

    refuse_with_all(
        {
            "--target": options.targets,
            "--exclude": options.excludes,
            "--redeploy": options.redeploy,
            "--replace": options.replace,
        }
    )
    members = _members(run)
    plans, chosen = plan_all(members, options, run.host)
    code = _finish(run, [plan_row(m, plans.get(m.folder), chosen.get(m.folder)) for m in members])
    return min([code, *map(exit_for, plans.values())], key=_WORST_FIRST.index)


def _members(run: Invocation) -> list["Member"]:
    from dectl.commands.monorepo.members import find_members

    environment = run.environment or run.host.environ.get("DECTL_ENV", "")
    run.console.root = run.host.cwd / run.directory
    run.console.find_owner = lambda: Owner((run.directory / "*").as_posix(), environment)
    host = replace(run.host, trace=run.console.trace)
    return find_members(run.directory, environment, run.variables, host)


def _finish(run: Invocation, rows: Sequence["Row"]) -> Exit:
    from dectl.commands.monorepo.view import MonorepoView, ProjectResult

    for row in rows:
        run.console.diagnose(row.member.diagnostics)
    run.console.result(MonorepoView(rows))
    has_failed = any(row.result in (ProjectResult.FAILED, ProjectResult.INVALID) for row in rows)
    return Exit.COULD_NOT if has_failed else Exit.DONE

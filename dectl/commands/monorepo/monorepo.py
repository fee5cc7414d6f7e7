"""Validating or planning each project in turn. One that fails does not stop the next."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dectl.commands.monorepo.claims import report_clashes
from dectl.commands.monorepo.members import Member
from dectl.engine.planning import make_plan
from dectl.local.validation import validate_with_fixtures
from dectl.model.diagnostics import Validation
from dectl.plan.change import PlanOptions
from dectl.plan.plan import Plan
from dectl.project import Environment
from dectl.workspace.host import Host
from dectl.workspace.logins import Logins
from dectl.workspace.workspace import Workspace


def validate_all(members: Sequence[Member]) -> dict[str, Validation]:
    """Validate each project that can be read, and return the results by folder."""
    checked: dict[str, Validation] = {}
    for member, workspace in _runnable(members):
        with member.catching_failures():
            validation = validate_with_fixtures(workspace)
            member.report(validation.diagnostics)
            checked[member.folder] = validation

    def is_checked(member: Member, environment: Environment) -> bool:
        return member.folder in checked and environment.name in checked[member.folder].environments

    report_clashes(members, is_checked)
    _excuse_unused_variables([member for member in members if member.folder in checked])
    return {
        member.folder: replace(checked[member.folder], diagnostics=tuple(member.diagnostics))
        for member in members
        if member.folder in checked
    }


def plan_all(
    members: Sequence[Member], options: PlanOptions, host: Host
) -> tuple[dict[str, Plan], dict[str, Environment]]:
    """By folder: the plans that could be made, and the environments that were chosen."""
    used: set[str] = set()  # one set for all, as a --var need only be used by one project
    for _, workspace in _runnable(members):
        workspace.variables_used_elsewhere = used
        workspace.share_variables([workspace.environment_name])
    chosen: dict[str, Environment] = {}
    for member, workspace in _runnable(members):
        with member.catching_failures():
            chosen[member.folder] = workspace.environment
    logins = Logins(chosen.values(), host.environ)
    plans: dict[str, Plan] = {}
    for member, workspace in _runnable([member for member in members if member.folder in chosen]):
        with member.catching_failures(), workspace:
            if refusal := logins.refusal(chosen[member.folder]):
                workspace.load()  # faults in the files come first, as in any plan
                raise refusal
            with logins.noting_failure(chosen[member.folder], member.folder):
                plans[member.folder] = make_plan(workspace, options, before_build=True)
            member.report(plans[member.folder].diagnostics)

    def is_chosen(member: Member, environment: Environment) -> bool:
        return member.folder in chosen and environment.name == chosen[member.folder].name

    report_clashes(members, is_chosen)
    return plans, chosen


def _runnable(members: Sequence[Member]) -> Iterator[tuple[Member, Workspace]]:
    return (
        (member, member.workspace) for member in members if member.workspace and not member.skipped
    )


def _excuse_unused_variables(members: Sequence[Member]) -> None:
    """Drop the error about an unused --var if another project uses it."""
    unused = [
        {diagnostic.variable for diagnostic in member.diagnostics if diagnostic.variable}
        for member in members
    ]
    for member in members:
        member.diagnostics = [
            diagnostic
            for diagnostic in member.diagnostics
            if not diagnostic.variable or all(diagnostic.variable in names for names in unused)
        ]

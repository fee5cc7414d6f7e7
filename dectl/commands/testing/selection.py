"""Which cases a run takes."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dectl.model.address import Address, Kind
from dectl.model.cases import Case
from dectl.model.desired import Desired
from dectl.model.diagnostics import DectlError, warning
from dectl.project.cases.reading import WHERE_CASES_ARE, read_cases
from dectl.workspace.workspace import Workspace


def asked_for(workspace: Workspace, paths: Sequence[Path | str], keyword: str) -> list[Case]:
    cases = read_cases(workspace.tree, workspace.environment.variables, workspace.from_root(paths))
    if not cases:
        raise DectlError.of("no-cases", "the project has no test cases", hint=WHERE_CASES_ARE)
    if chosen := [case for case in cases if keyword.casefold() in case.name.casefold()]:
        return chosen
    raise DectlError.of("no-cases", f'no case has "{keyword}" in its name')


def in_this_environment(cases: list[Case], workspace: Workspace, desired: Desired) -> list[Case]:
    """Leave out the cases of pipelines that only other environments have, unless that is all."""
    named = {name for case in cases for name in case.pipelines}
    absent = {name for name in named if Address(Kind.PIPELINE, name) not in desired.objects}
    elsewhere = absent and absent & _pipelines_anywhere(workspace)
    kept = [case for case in cases if elsewhere.isdisjoint(case.pipelines)]
    for name in sorted(elsewhere) if kept else ():
        message = f"skipped the cases of {name}: this environment does not have it"
        workspace.host.warn([warning("cases-not-run", message)])
    return kept or cases


def _pipelines_anywhere(workspace: Workspace) -> set[str]:
    project, names = workspace.project, set()
    for environment in project.environment_names:
        with suppress(DectlError):
            desired = project.load(project.environment(environment, workspace.variables)).desired
            pipelines = (name for kind, name in desired.objects if kind is Kind.PIPELINE)
            names |= {name.removeprefix(desired.owner.prefix) for name in pipelines}
    return names

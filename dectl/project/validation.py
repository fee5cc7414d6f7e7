"""Validates a project in all of its environments, together with its test cases."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from dectl.model.diagnostics import (
    DectlError,
    Diagnostic,
    Location,
    Severity,
    Validation,
    has_errors,
)
from dectl.model.files.cases import Case
from dectl.model.files.desired import Desired
from dectl.project.cases.names import unknown_names
from dectl.project.cases.reading import misnamed_case_files, read_cases
from dectl.project.config import Environment
from dectl.project.objects.discovery import find_case_files, is_within
from dectl.project.overrides import unused_errors
from dectl.project.project import Loaded, Project, exceeds_a_limit, sorted_by_location
from dectl.project.templates.rendering import UNDEFINED_VARIABLE
from dectl.project.templates.variables import combine


def validate_project(
    project: Project, name: str | None, variables: Mapping[str, str], paths: Sequence[str] = ()
) -> Validation:
    """Check the environment `name`, or with None, every environment whose variables are all set."""
    if name is None and not project.has_config:
        load = partial(project.load_without_config, combine((), variables, None).values)
        loaded = _load_and_lint(project, load, None, paths)
        return Validation((), len(loaded.desired.objects), loaded.diagnostics)
    if name is None:
        environments, diagnostics = _usable_environments(project, variables)
    else:
        environments, diagnostics = [project.environment(name, variables)], []
    loads: dict[str, Loaded] = {}
    for environment in environments:
        load = partial(project.load, environment)
        loads[environment.name] = _load_and_lint(project, load, environment, paths)
        if exceeds_a_limit(loads[environment.name].diagnostics):
            break
    addresses = {
        (address.kind, address.name.removeprefix(loaded.desired.owner.prefix))
        for loaded in loads.values()
        for address in loaded.desired.objects
    }
    diagnostics += _merge({name: loaded.diagnostics for name, loaded in loads.items()})
    for environment in environments:
        diagnostics += project.reader.check_secret_files(environment, paths)
        if not paths:
            diagnostics += project.check_required_branch(environment)
    if environments and not exceeds_a_limit(diagnostics):
        used = set[str]().union(*map(project.used_overrides, environments))
        diagnostics += unused_errors(variables.keys() - used, environments)
    diagnostics += _check_cases(project, environments, variables, paths)
    unchecked = [other for other in project.environment_names if other not in loads]
    is_finished = name is None and not exceeds_a_limit(diagnostics)
    left_out = tuple(unchecked) if loads and is_finished else ()
    return Validation(tuple(loads), len(addresses), sorted_by_location(diagnostics), left_out)


def _usable_environments(
    project: Project, variables: Mapping[str, str]
) -> tuple[list[Environment], list[Diagnostic]]:
    """The environments whose settings can be filled in, and the diagnostics of the others.

    A missing variable is only a note, as long as some environment is usable.
    """
    environments: list[Environment] = []
    failures: list[tuple[str, Diagnostic]] = []
    for name in project.environment_names:
        try:
            environments.append(project.environment(name, variables))
        except DectlError as problem:
            failures += [(name, diagnostic) for diagnostic in problem.diagnostics]
            if exceeds_a_limit(problem.diagnostics):
                break
    return environments, [
        replace(diagnostic, severity=Severity.NOTE, message=f"skipped {name}: {diagnostic.message}")
        if environments and diagnostic.code == UNDEFINED_VARIABLE
        else diagnostic
        for name, diagnostic in failures
    ]


def _check_cases(
    project: Project, checked: list[Environment], variables: Mapping[str, str], paths: Sequence[str]
) -> Iterator[Diagnostic]:
    """Check the case files. A case is fine if one environment has everything that it names."""
    named = [posixpath.normpath(path) for path in paths]
    files = [path for path in find_case_files(project.source.paths()) if is_within(path, named)]
    if not paths:
        yield from misnamed_case_files(project.source)
    if not (files and checked):
        return
    usable, _ = _usable_environments(project, variables)
    environments = {environment.name: environment for environment in (*checked, *usable)}
    failures = []
    # For each case, the unknown names in the environment that fits it best so far.
    unknown_by_case: dict[Location, list[Diagnostic]] = {}
    for environment in environments.values():
        try:
            cases = read_cases(project.source, environment.variables, files)
        except DectlError as problem:
            failures.append(problem.diagnostics)
            if exceeds_a_limit(problem.diagnostics):
                break
            continue
        for case, unknown in _unknown_names(project, cases, environment):
            unknown_by_case[case] = min(unknown_by_case.get(case, unknown), unknown, key=_distance)
        if not any(unknown_by_case.values()):
            return
    # These are only warnings, since a skipped environment may have what a case names.
    for unknown in unknown_by_case.values():
        yield from (replace(diagnostic, severity=Severity.WARNING) for diagnostic in unknown)
    if not unknown_by_case:  # no environment could read the cases
        yield from min(failures, key=len)


def _unknown_names(
    project: Project, cases: list[Case], environment: Environment
) -> Iterator[tuple[Location, list[Diagnostic]]]:
    """Yield each case's location, and the names in it that the environment does not have.

    Cases use names without the prefix. If the project has errors, no name is reported, because a
    broken file might declare it.
    """
    unprefixed = replace(environment, owner=environment.owner._replace(prefix=""))
    objects, diagnostics = project.reader.declare(unprefixed, unprefixed.variables, ())
    desired, is_complete = Desired(unprefixed.owner, objects), not has_errors(diagnostics)
    for case in cases:
        yield case.location, list(unknown_names(case, desired)) if is_complete else []


def _load_and_lint(
    project: Project,
    load: Callable[[Sequence[str]], Loaded],
    environment: Environment | None,
    paths: Sequence[str],
) -> Loaded:
    return project.linted(load(paths), environment, load(()) if paths else None)


def _distance(unknown: list[Diagnostic]) -> tuple[bool, int]:
    """A sort key for how badly an environment fits a case. A missing pipeline is the worst."""
    return any(diagnostic.code == "unknown-pipeline" for diagnostic in unknown), len(unknown)


def _merge(by_environment: Mapping[str, Sequence[Diagnostic]]) -> Iterator[Diagnostic]:
    """Yield each diagnostic once, and name its environments unless all of them have it."""
    environments_of: dict[Diagnostic, list[str]] = {}
    for name, diagnostics in by_environment.items():
        for diagnostic in diagnostics:
            environments_of.setdefault(diagnostic, []).append(name)
    for diagnostic, names in environments_of.items():
        if len(names) == len(by_environment) or diagnostic.code == "environment-clash":
            yield diagnostic
        else:
            yield replace(diagnostic, message=f"{diagnostic.message} (in {', '.join(names)})")

"""What is wrong with a project, across its environments and its cases."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from dectl.model.cases import Case
from dectl.model.desired import Desired
from dectl.model.diagnostics import (
    DectlError,
    Diagnostic,
    Location,
    Severity,
    Validation,
    has_errors,
)
from dectl.project.cases.names import unknown_names
from dectl.project.cases.reading import misnamed_case_files, read_cases
from dectl.project.config import Environment
from dectl.project.objects.discovery import find_case_files, is_within
from dectl.project.project import Loaded, Project, exceeds_a_limit, sorted_by_location
from dectl.project.templates.rendering import UNDEFINED_VARIABLE
from dectl.project.templates.variables import combine


def validate_project(
    project: Project, name: str | None, variables: Mapping[str, str], paths: Sequence[str] = ()
) -> Validation:
    """Check one environment, or each whose settings need no variable that is missing."""
    if name is None and not project.has_config:
        load = partial(project.load_without_config, combine((), variables, None).values)
        loaded = _load_and_lint(project, load, None, paths)
        return Validation((), len(loaded.desired.objects), loaded.diagnostics)
    if name is None:
        environments, diagnostics = _known_environments(project, variables)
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
    diagnostics += _check_cases(project, environments, variables, paths)
    unchecked = [each for each in project.environment_names if each not in loads]
    is_finished = name is None and not exceeds_a_limit(diagnostics)
    left_out = tuple(unchecked) if loads and is_finished else ()
    return Validation(tuple(loads), len(addresses), sorted_by_location(diagnostics), left_out)


def _known_environments(
    project: Project, variables: Mapping[str, str]
) -> tuple[list[Environment], list[Diagnostic]]:
    environments: list[Environment] = []
    failures: list[tuple[str, Diagnostic]] = []
    for name in project.environment_names:
        try:
            environments.append(project.environment(name, variables))
        except DectlError as problem:
            failures += [(name, found) for found in problem.diagnostics]
            if exceeds_a_limit(problem.diagnostics):
                break
    return environments, [
        replace(found, severity=Severity.NOTE, message=f"skipped {name}: {found.message}")
        if environments and found.code == UNDEFINED_VARIABLE
        else found
        for name, found in failures
    ]


def _check_cases(
    project: Project, checked: list[Environment], variables: Mapping[str, str], paths: Sequence[str]
) -> Iterator[Diagnostic]:
    """Cases run in one environment, so it is enough that one has what they use."""
    named = [posixpath.normpath(path) for path in paths]
    files = [path for path in find_case_files(project.source.paths()) if is_within(path, named)]
    yield from () if paths else misnamed_case_files(project.source)
    if not (files and checked):
        return
    known = {each.name: each for each in (*checked, *_known_environments(project, variables)[0])}
    failures = []
    unfit: dict[Location, list[Diagnostic]] = {}
    for environment in known.values():
        try:
            cases = read_cases(project.source, environment.variables, files)
        except DectlError as problem:
            failures.append(problem.diagnostics)
            if exceeds_a_limit(problem.diagnostics):
                break
            continue
        for place, found in _unknown_names(project, cases, environment):
            unfit[place] = min(unfit.get(place, found), found, key=_distance)
        if not any(unfit.values()):
            return
    # Only warnings: an environment that was left out may have what a case names.
    for found in unfit.values():
        yield from (replace(each, severity=Severity.WARNING) for each in found)
    yield from () if unfit else min(failures, key=len)


def _unknown_names(
    project: Project, cases: list[Case], environment: Environment
) -> Iterator[tuple[Location, list[Diagnostic]]]:
    """Cases use names without the prefix. A broken file may hold any name."""
    plain = replace(environment, owner=environment.owner._replace(prefix=""))
    objects, diagnostics = project.reader.declare(plain, plain.variables, ())
    desired, is_whole = Desired(plain.owner, objects), not has_errors(diagnostics)
    for case in cases:
        yield case.location, list(unknown_names(case, desired)) if is_whole else []


def _load_and_lint(
    project: Project,
    load: Callable[[Sequence[str]], Loaded],
    environment: Environment | None,
    paths: Sequence[str],
) -> Loaded:
    return project.linted(load(paths), environment, load(()) if paths else None)


def _distance(unknown: list[Diagnostic]) -> tuple[bool, int]:
    """How far a case is from running in an environment."""
    return any(found.code == "unknown-pipeline" for found in unknown), len(unknown)


def _merge(by_environment: Mapping[str, Sequence[Diagnostic]]) -> Iterator[Diagnostic]:
    """Say each finding once, naming its environments if it does not hold for all."""
    holders: dict[Diagnostic, list[str]] = {}
    for name, diagnostics in by_environment.items():
        for found in diagnostics:
            holders.setdefault(found, []).append(name)
    for found, names in holders.items():
        if len(names) == len(by_environment) or found.code == "environment-clash":
            yield found
        else:
            yield replace(found, message=f"{found.message} (in {', '.join(names)})")

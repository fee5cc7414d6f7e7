"""Choosing a project's cases, and running them through its pipelines and function code."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from dectl.commands.testing.checks import (
    missing_buckets,
    missing_objects,
    unmet,
    unrecorded_metrics,
)
from dectl.commands.testing.code import CaseCode
from dectl.commands.testing.logged_errors import unexpected_errors
from dectl.commands.testing.objects import bytes_of, fill
from dectl.commands.testing.placeholders import Placeholders
from dectl.commands.testing.requests import unexpected_requests
from dectl.commands.testing.services import Services
from dectl.local.function_code import CodeOptions, open_code
from dectl.local.journal import journal_lines
from dectl.local.scratch import ScratchCluster
from dectl.local.values import CodeWithValues
from dectl.model.address import Address, Kind
from dectl.model.diagnostics import DectlError, Severity, warning
from dectl.model.files.cases import Action, Case, CaseResult, Failure
from dectl.model.files.desired import Desired
from dectl.project.cases.names import (
    keys_like_patterns,
    unconfirmed_buckets,
    unknown_names,
    unreachable_services,
    unwatched_buckets,
)
from dectl.project.cases.reading import WHERE_CASES_ARE, misnamed_case_files, read_cases
from dectl.simulator import SimulatorError
from dectl.simulator.errors import EndlessChainError, MissingRuntimeError
from dectl.simulator.events.buckets import Buckets
from dectl.simulator.events.code import Code
from dectl.simulator.events.masking import Mask
from dectl.simulator.events.metrics import BUILT_IN
from dectl.simulator.events.plane import EventPlane
from dectl.simulator.events.s3_access import WithS3
from dectl.workspace.workspace import Workspace


def run_cases(
    workspace: Workspace,
    paths: Sequence[Path | str] = (),
    *,
    keyword: str = "",
    options: CodeOptions,
) -> list[CaseResult]:
    """Run each case on a simulator of its own; `paths` are relative to the workspace's folder."""
    with TemporaryDirectory(prefix="dectl-test-") as folder:
        cluster = ScratchCluster(workspace, Path(folder))
        misnamed = list(misnamed_case_files(workspace.tree))
        if misnamed and not paths and not keyword:  # a pass would claim that every case ran
            raise DectlError(
                replace(diagnostic, severity=Severity.ERROR) for diagnostic in misnamed
            )
        workspace.host.warn(misnamed)
        cases = _selected_cases(workspace, paths, keyword)
        cases = _in_this_environment(cases, workspace, cluster.desired)
        unknown = [
            diagnostic for c in cases for diagnostic in unknown_names(c, cluster.desired, BUILT_IN)
        ]
        if unknown:
            raise DectlError(dict.fromkeys(unknown))
        for case in cases:
            for diagnostic in (
                *unwatched_buckets(case, cluster.desired),
                *keys_like_patterns(case),
            ):
                workspace.host.warn([diagnostic])
            workspace.host.warn(list(unreachable_services(case)))
        workspace.host.warn(list(unconfirmed_buckets(cases, cluster.desired)))
        cluster.apply()
        return [_run(case, workspace, cluster, options) for case in cases]


def _run(
    case: Case, workspace: Workspace, cluster: ScratchCluster, options: CodeOptions
) -> CaseResult:
    began = workspace.host.clock.now()
    with ExitStack() as cleanup:

        def real_code() -> Code:
            placeholders = Placeholders(case, workspace.root, folder / "tmp", buckets, services)
            placeholders.write_files()
            env, secrets = placeholders.env(), placeholders.secrets()
            code = cleanup.enter_context(open_code(workspace, lambda: cluster.desired, options))
            return CodeWithValues(
                WithS3(code, buckets),
                workspace.environment,
                env,
                secrets,
                allow_hosts=case.allow_hosts,
            )

        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="dectl-case-")))
        (folder / "tmp").mkdir()
        services = cleanup.enter_context(Services(case.http, workspace.root))
        simulator = cleanup.enter_context(cluster.copy(folder / "cluster"))
        buckets = cleanup.enter_context(Buckets())
        buckets.create(*workspace.environment.simulate.buckets)
        fill(buckets, case, workspace.root)
        plane = EventPlane(
            simulator,
            CaseCode(case, real_code),
            only_pipelines=case.pipelines,
            buckets=buckets,
            flat_events=workspace.environment.simulate.flat_events,
        )
        mask = plane.mask()
        failures = tuple(_play(case, plane, services, mask, workspace))
        failures = (*unexpected_requests(case, services, mask), *failures)
    seconds = workspace.host.clock.now() - began
    errors = unexpected_errors(case, plane.journal, mask)
    return CaseResult(case, failures, tuple(journal_lines(plane.journal, mask)), seconds, errors)


def _play(
    case: Case, plane: EventPlane, services: Services, mask: Mask, workspace: Workspace
) -> Iterator[Failure]:
    host, location = workspace.host, case.location
    try:
        for action in case.actions:
            location = case.locate(action.path)
            for doubt in _perform(action, plane, workspace.root):
                host.warn([warning("doubtful-event", doubt, location)])
        plane.drain()
    except MissingRuntimeError as failure:
        raise DectlError.of("missing-extra", mask(str(failure))) from None
    except SimulatorError as failure:
        message, *details = mask(str(failure)).split("\n")
        yield Failure(message, location, tuple(details), isinstance(failure, EndlessChainError))
    else:
        for diagnostic in (*unrecorded_metrics(case, plane), *missing_buckets(case, plane)):
            host.warn([diagnostic])
        if failures := list(unmet(case, plane, services, workspace.root, mask)):
            host.warn(list(missing_objects(case, plane, mask)))
        yield from failures


def _perform(action: Action, plane: EventPlane, root: Path) -> list[str]:
    """Do one action of a case, and return the simulator's warnings about it."""
    if action.verb == "event":
        return plane.send(**action.arguments)
    arguments = dict(action.arguments)
    if "body" in arguments:
        arguments["body"] = bytes_of(arguments["body"], root)
    getattr(plane, action.verb)(**arguments)
    return []


def _selected_cases(workspace: Workspace, paths: Sequence[Path | str], keyword: str) -> list[Case]:
    cases = read_cases(workspace.tree, workspace.environment.variables, workspace.from_root(paths))
    if not cases:
        raise DectlError.of("no-cases", "the project has no test cases", hint=WHERE_CASES_ARE)
    if chosen := [case for case in cases if keyword.casefold() in case.name.casefold()]:
        return chosen
    raise DectlError.of("no-cases", f'no case has "{keyword}" in its name')


def _in_this_environment(cases: list[Case], workspace: Workspace, desired: Desired) -> list[Case]:
    """Leave out the cases of pipelines that only other environments have, unless that is all."""
    named = {name for case in cases for name in case.pipelines}
    absent = {name for name in named if Address(Kind.PIPELINE, name) not in desired.objects}
    elsewhere = absent and absent & _pipelines_anywhere(workspace)
    kept = [case for case in cases if elsewhere.isdisjoint(case.pipelines)]
    if not kept:
        return cases
    for name in sorted(elsewhere):
        message = f"skipped the cases of {name}: this environment does not have it"
        workspace.host.warn([warning("cases-not-run", message)])
    return kept


def _pipelines_anywhere(workspace: Workspace) -> set[str]:
    project, names = workspace.project, set()
    for environment in project.environment_names:
        with suppress(DectlError):
            desired = project.load(project.environment(environment, workspace.variables)).desired
            pipelines = (name for kind, name in desired.objects if kind is Kind.PIPELINE)
            names |= {name.removeprefix(desired.owner.prefix) for name in pipelines}
    return names

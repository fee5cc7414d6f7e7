"""Running a project's cases through its pipelines and function code."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from dectl.commands.sim.code_options import CodeOptions
from dectl.commands.sim.function_code import open_code
from dectl.commands.sim.journal import told
from dectl.commands.sim.scratch import ScratchCluster
from dectl.commands.sim.values import CodeWithValues
from dectl.commands.testing.checks import missing_buckets, unmet, unrecorded_metrics
from dectl.commands.testing.code import CaseCode, with_folders
from dectl.commands.testing.objects import bytes_of, fill
from dectl.commands.testing.selection import asked_for, in_this_environment
from dectl.model.cases import Action, Case, Failure, Verdict
from dectl.model.diagnostics import DectlError, warning
from dectl.project.cases.names import (
    doubtful_buckets,
    keys_like_patterns,
    unknown_names,
    unwatched_buckets,
)
from dectl.project.cases.reading import misnamed_case_files
from dectl.simulator import SimulatorError
from dectl.simulator.errors import EndlessChainError, MissingRuntimeError
from dectl.simulator.events.buckets import Buckets
from dectl.simulator.events.code import Code
from dectl.simulator.events.masking import Mask
from dectl.simulator.events.metrics import BUILT_IN
from dectl.simulator.events.plane import EventPlane
from dectl.simulator.events.s3_access import PLACEHOLDER, WithS3
from dectl.workspace.workspace import Workspace


def run_cases(
    workspace: Workspace,
    paths: Sequence[Path | str] = (),
    *,
    keyword: str = "",
    options: CodeOptions,
) -> list[Verdict]:
    """Run each case on a simulator of its own; `paths` are relative to the workspace's folder."""
    with TemporaryDirectory(prefix="dectl-test-") as folder:
        cluster = ScratchCluster(workspace, Path(folder))
        for found in misnamed_case_files(workspace.tree):
            workspace.host.warn([found])
        cases = asked_for(workspace, paths, keyword)
        cases = in_this_environment(cases, workspace, cluster.desired)
        unknown = [each for c in cases for each in unknown_names(c, cluster.desired, BUILT_IN)]
        if unknown:
            raise DectlError(dict.fromkeys(unknown))
        for case in cases:
            for found in (*unwatched_buckets(case, cluster.desired), *keys_like_patterns(case)):
                workspace.host.warn([found])
        workspace.host.warn(list(doubtful_buckets(cases, cluster.desired)))
        cluster.apply()
        return [_run(case, workspace, cluster, options) for case in cases]


def _run(
    case: Case, workspace: Workspace, cluster: ScratchCluster, options: CodeOptions
) -> Verdict:
    began = workspace.host.clock.now()
    with ExitStack() as cleanup:

        def real_code() -> Code:
            code = cleanup.enter_context(open_code(workspace, lambda: cluster.desired, options))
            env = with_folders(case.env, folders)
            return CodeWithValues(
                WithS3(code, buckets), workspace.environment, env, case.secrets, masked=False
            )

        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="dectl-case-")))
        folders = {"tmp": folder / "tmp", "here": (workspace.root / case.location.file).parent}
        folders["tmp"].mkdir()
        simulator = cleanup.enter_context(cluster.copy(folder / "cluster"))
        buckets = cleanup.enter_context(Buckets())
        fill(buckets, case, workspace.root)
        plane = EventPlane(
            simulator,
            CaseCode(case, real_code),
            only_pipeline=case.pipelines,
            buckets=buckets,
            flat_events=workspace.environment.simulate.flat_events,
        )
        mask = plane.mask(*_secret_values(case, buckets))
        failures = tuple(_play(case, plane, mask, workspace))
    seconds = workspace.host.clock.now() - began
    return Verdict(case, failures, tuple(told(plane.journal, mask)), seconds)


def _secret_values(case: Case, buckets: Buckets) -> Iterator[str]:
    """As written, and as code sees them. The server's URL alone is no secret."""
    for value in (value for keys in case.secrets.values() for value in keys.values()):
        yield value
        if PLACEHOLDER in value and value != PLACEHOLDER:
            yield value.replace(PLACEHOLDER, buckets.function_url)


def _play(case: Case, plane: EventPlane, mask: Mask, workspace: Workspace) -> Iterator[Failure]:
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
        for found in (*unrecorded_metrics(case, plane), *missing_buckets(case, plane)):
            host.warn([found])
        yield from unmet(case, plane, workspace.root, mask)


def _perform(action: Action, plane: EventPlane, root: Path) -> list[str]:
    """Return the plane's warnings."""
    if action.verb == "event":
        return plane.send(**action.arguments)
    arguments = dict(action.arguments)
    if "body" in arguments:
        arguments["body"] = bytes_of(arguments["body"], root)
    getattr(plane, action.verb)(**arguments)
    return []

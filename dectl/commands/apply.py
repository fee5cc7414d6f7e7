"""Applying a plan under the environment's lease."""

import getpass
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from dectl.apply.lease import LEASE_SECONDS, LeaseKeeper
from dectl.apply.options import ApplyOptions
from dectl.apply.runner import Runner
from dectl.commands.plan import plan_loaded
from dectl.commands.workspace import Workspace
from dectl.model.diagnostics import DectlError, Diagnostic, error, warning
from dectl.model.pipeline import Place, place
from dectl.model.progress import Progress
from dectl.plan.applied import Applied
from dectl.plan.basis import basis_of, moved_since
from dectl.plan.change import Plan
from dectl.project import Loaded


def apply_plan(
    workspace: Workspace,
    plan: Plan,
    options: ApplyOptions | None = None,
    *,
    on_progress: Callable[[Progress], None] = lambda _: None,
    on_replan: Callable[[Plan], None] | None = None,
) -> Applied:
    """Carry out `plan`, after checking under the lease that it still holds.

    If the cluster has moved, raise `DectlError`; or, given `on_replan`, tell it the new plan and
    carry out that one.
    """
    options = options or ApplyOptions()

    def run(plan: Plan, lease: LeaseKeeper | None) -> Applied:
        runner = Runner(plan, workspace.backend, workspace.host.clock, options, lease, on_progress)
        outcomes = runner.run()
        return Applied(plan, outcomes, runner.interrupted)

    if not plan.has_work:
        return run(plan, None)
    leftovers: list[Diagnostic] = []
    with _leased(workspace, plan, options, on_progress, leftovers.append) as lease:
        fresh = plan_loaded(workspace, Loaded(plan.desired, ()), plan.options)
        if moved := moved_since(basis_of(plan), fresh):
            if on_replan:
                on_replan(fresh)
            elif fresh.changes:
                raise stale_plan(moved)
        applied = run(replace(fresh, diagnostics=plan.diagnostics), lease)
    return replace(applied, diagnostics=tuple(leftovers))


def stale_plan(moved: list[str]) -> DectlError:
    *others, last = (f"the plan is stale: {what}" for what in moved)
    hint = "Nothing was changed. Plan again, and review the new plan."
    return DectlError(
        [*(error("stale-plan", m) for m in others), error("stale-plan", last, hint=hint)]
    )


@contextmanager
def _leased(
    workspace: Workspace,
    plan: Plan,
    options: ApplyOptions,
    on_progress: Callable[[Progress], None],
    warn: Callable[[Diagnostic], None],
) -> Iterator[LeaseKeeper | None]:
    if not workspace.environment.lock:
        yield None
        return
    host = workspace.host
    lease = LeaseKeeper(
        workspace.backend, host.clock, plan.desired.owner, _holder(workspace), _lease_place(plan)
    )
    try:
        lease.acquire(options.lock_timeout, lambda message: on_progress(Progress(None, message)))
        yield lease
    finally:
        if not lease.release():
            message = f"the lease could not be released; it expires within {LEASE_SECONDS}s"
            warn(warning("lease-kept", message, hint="`dectl unlock` clears it sooner."))


def _holder(workspace: Workspace) -> str:
    environ = workspace.host.environ
    if run := environ.get("GITHUB_RUN_ID"):
        return f"GitHub Actions run {run} of {environ.get('GITHUB_REPOSITORY')}"
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = "someone"
    return environ.get("CI_JOB_URL") or f"{user}@{socket.gethostname()}"


def _lease_place(plan: Plan) -> Place:
    """A Draft runs nothing, so any namespace does; one of our own is surest to be allowed."""
    ours = [place(change.write.spec) for change in plan.changes if change.write and change.rolls]
    namespaces = plan.observed.platform.namespaces
    every = [Place(cluster, name) for cluster in namespaces for name in sorted(namespaces[cluster])]
    if not every:
        hint = "Set `lock: false` for this environment to apply without one."
        raise DectlError.of("no-namespace", "the tenant has no namespace for the lease", hint=hint)
    return next((each for each in ours if each in every), every[0])

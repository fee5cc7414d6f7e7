"""Applying a plan under the environment's lease."""

import threading
from collections.abc import Callable
from dataclasses import replace

from dectl.apply.gate import Gate
from dectl.apply.lease import LeaseKeeper
from dectl.apply.rollout import SETTLE_SECONDS
from dectl.apply.runner import Runner
from dectl.apply.values import Applied, ApplyOptions
from dectl.engine.aftermath import with_aftermath, with_error_logs, with_stranded_pipelines
from dectl.engine.leasing import leased
from dectl.engine.planning import plan_loaded
from dectl.engine.requirements import missing_values, unmet_requirements
from dectl.model.address import listed
from dectl.model.diagnostics import DectlError, Diagnostic, error
from dectl.model.results import Progress, Result
from dectl.plan.basis import basis_of, stale_parts
from dectl.plan.change import Action
from dectl.plan.facts import Traffic
from dectl.plan.plan import Plan
from dectl.project import Loaded
from dectl.workspace.workspace import Workspace


def apply_plan(
    workspace: Workspace,
    plan: Plan,
    options: ApplyOptions | None = None,
    *,
    on_progress: Callable[[Progress], None] = lambda _: None,
    on_replan: Callable[[Plan], None] | None = None,
    cancel: threading.Event | None = None,
    gate: Gate | None = None,
) -> Applied:
    """Carry out `plan`, after checking under the lease that it still holds.

    If the plan is stale, raise `DectlError`; or, given `on_replan`, call it with the new plan and
    carry out that one. It is also called with the plan for what can follow once a held image has
    passed. `on_progress` gets the reason first.

    Setting `cancel`, from any thread, stops the run as Ctrl-C does.
    A `gate` is asked before each wave, and may stop the run in the same way.
    """
    options, cancel = options or ApplyOptions(), cancel or threading.Event()
    clock, gate = workspace.host.clock, gate or Gate()
    if plan.facts.identity != workspace.identity:
        message = f"the plan was made for {plan.facts.identity}, not for {workspace.identity}"
        raise DectlError.of("other-workspace", message, hint="Plan again in this workspace.")
    require_applicable(workspace, plan)

    def run(plan: Plan, lease: LeaseKeeper | None) -> Applied:
        runner = Runner(plan, workspace.backend, clock, options, lease, on_progress, cancel, gate)
        outcomes = runner.run()
        is_interrupted, ledger = runner.interrupted or cancel.is_set(), runner.ledger
        return Applied(
            plan,
            outcomes,
            is_interrupted,
            holds=ledger.holds,
            has_freed_an_image=ledger.has_freed_an_image,
        )

    def plan_now(traffic: Traffic | None = None) -> Plan:
        fresh = plan_loaded(workspace, Loaded(plan.desired, ()), plan.options, traffic)
        return replace(fresh, diagnostics=plan.diagnostics)

    def planned_again() -> Plan:
        if cancel.is_set():
            return plan
        fresh = plan_now(plan.facts.traffic)
        if stale := stale_parts(basis_of(plan), fresh):
            if on_replan:
                on_progress(Progress(None, "the cluster has changed since the plan was made"))
                on_replan(fresh := plan_now())
            elif fresh.changes:
                raise stale_plan(stale)
            else:
                on_progress(Progress(None, "another run has made these changes already"))
        return fresh

    if not plan.has_work and _may_be_rolling(workspace):
        on_progress(Progress(None, "another run holds the lease; checking that Ready is not stale"))
        clock.sleep(SETTLE_SECONDS, cancel)
        plan = planned_again()
    if not plan.has_work:
        return with_stranded_pipelines(workspace, run(plan, None))
    started = clock.now()
    lease_warnings: list[Diagnostic] = []
    where, timeout = plan.lease_place, options.lock_timeout
    with leased(workspace, where, timeout, on_progress, lease_warnings.append, cancel) as lease:
        if _may_trust_a_stale_ready(plan):
            # Wait before trusting Ready: after a killed run it may describe the old revision.
            clock.sleep(max(0, started + SETTLE_SECONDS - clock.now()), cancel)
        applied = run(planned_again(), lease)
        while on_replan and _has_unblocked_others(applied):
            on_progress(Progress(None, "the held image has passed, so the others can follow"))
            on_replan(rest := plan_now())
            applied = _followed_by(applied, run(rest, lease))
    if not (applied.succeeded or applied.interrupted):
        applied = with_error_logs(workspace, applied, clock.now() - started)
        applied = with_aftermath(workspace, applied)
    return replace(applied, diagnostics=(*applied.diagnostics, *lease_warnings))


def require_applicable(workspace: Workspace, plan: Plan) -> None:
    """Raise if `require` refuses the plan's commit, or a secret value or image is missing."""
    if plan.to_be_built:
        raise DectlError.of(
            "missing-image",
            f"the plan needs {listed(plan.to_be_built)}, which the registry lacks",
            hint=f"Nothing was changed. Run {plan.facts.command('build')}, and apply again.",
        )
    if unmet := [*unmet_requirements(workspace, plan)] or missing_values(plan):
        raise DectlError(unmet)


def stale_plan(reasons: list[str]) -> DectlError:
    *others, last = (f"the plan is stale: {what}" for what in reasons)
    hint = "Nothing was changed. Plan again, and review the new plan."
    return DectlError(
        [*(error("stale-plan", m) for m in others), error("stale-plan", last, hint=hint)]
    )


def _has_unblocked_others(applied: Applied) -> bool:
    """Whether a run has freed an image that other changes were blocked for, and nothing failed."""
    results = {outcome.result for outcome in applied.outcomes}
    is_sound = results <= {Result.DONE, Result.BLOCKED, Result.SKIPPED} and not applied.interrupted
    return applied.has_freed_an_image and is_sound and Result.BLOCKED in results


def _followed_by(first: Applied, rest: Applied) -> Applied:
    """Return the second run, with the outcomes of what only the first one did."""
    again = {outcome.address for outcome in rest.outcomes}
    done = [o for o in first.outcomes if o.result is Result.DONE and o.address not in again]
    return replace(rest, outcomes=(*rest.outcomes, *done))


def _may_trust_a_stale_ready(plan: Plan) -> bool:
    """Whether a pipeline is only verified, although a run may just have died while deploying it."""
    return any(
        live.unverified_since is not None and not plan.facts.failure_of(live)
        for change in plan.changes
        if change.action is Action.VERIFY and (live := change.live)
    )


def _may_be_rolling(workspace: Workspace) -> bool:
    """Whether another run holds the lease, and may have begun a rollout that is not shown."""
    environment = workspace.environment
    lease = workspace.backend.read_lease(environment.owner) if environment.lock else None
    return lease is not None and lease.is_held

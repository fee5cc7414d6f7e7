"""Reading the cluster and planning against it. Never writes."""

from collections.abc import Collection
from dataclasses import replace

from dectl.backend.protocol import Backend, KnowsUsers, Verifies
from dectl.backend.rest.parallel import in_parallel
from dectl.backend.serving import with_earlier_versions
from dectl.git.ancestry import commits_missing_from
from dectl.model.address import Address, Kind
from dectl.model.desired import Desired
from dectl.model.diagnostics import DectlError, has_errors
from dectl.model.observed import Observed, Pin
from dectl.model.stamp import Stamp
from dectl.plan.change import Change, Plan, PlanOptions
from dectl.plan.older_commit import check_older, stamped_commits
from dectl.plan.planner import Planner
from dectl.plan.registries import check_registries, deletes_registry, pins_after
from dectl.plan.sharing import check_sharing, touches_shared, with_unseen_users
from dectl.plan.written import absorbed_edits
from dectl.project import Loaded
from dectl.workspace.past import cached_commit_reader
from dectl.workspace.workspace import Workspace


def make_plan(
    workspace: Workspace, options: PlanOptions | None = None, *, ref: str | None = None
) -> Plan:
    """Plan the working tree, or a commit; raise `DectlError` if the plan could not be applied."""
    workspace.refresh()
    options = with_settings(workspace, options)
    return plan_loaded(workspace, workspace.load_to_apply(ref), options)


def with_settings(workspace: Workspace, options: PlanOptions | None) -> PlanOptions:
    options = options or PlanOptions()
    return replace(options, prune=options.prune or workspace.environment.prune)


def plan_loaded(workspace: Workspace, loaded: Loaded, options: PlanOptions) -> Plan:
    return applicable(workspace, loaded, survey(workspace, loaded.desired, options))


def applicable(workspace: Workspace, loaded: Loaded, plan: Plan) -> Plan:
    """Add the guards that a survey leaves out; raise if the plan could not be applied."""
    plan = replace(plan, diagnostics=loaded.diagnostics + plan.diagnostics)
    if has_errors(plan.diagnostics):
        raise DectlError(plan.diagnostics)
    if plan.verify and not isinstance(workspace.backend, Verifies):
        message = "`rollout.verify` is set, but this backend cannot verify"
        raise DectlError.of("verify", message, hint="Upgrade its plug-in, or remove the setting.")
    if (commit := plan.desired.commit) and (others := set(stamped_commits(plan).values())):
        plan = check_older(plan, commits_missing_from(workspace.root, commit.sha, others))
    return _check_tenant(plan, workspace.backend) if touches_shared(plan) else plan


def _check_tenant(plan: Plan, backend: Backend) -> Plan:
    """The guards that depend on other owners' objects, from one reading of them."""
    tenant, needs_all = plan.observed, any(map(deletes_registry, plan.changes))
    if needs_all or not tenant.has_every_pipeline:
        tenant = backend.observe(lambda address, _: needs_all or address.kind is Kind.PIPELINE)
    if any(change.deletes and change.address.kind is not Kind.PIPELINE for change in plan.changes):
        tenant = replace(tenant, objects=with_earlier_versions(backend, tenant.objects))
    pipelines = {a: live for a, live in tenant.objects.items() if a.kind is Kind.PIPELINE}
    plan = check_sharing(plan, pipelines.values())
    if isinstance(backend, KnowsUsers):
        plan = _check_users(plan, backend, pipelines)
    if needs_all:
        plan = check_registries(plan, with_images(backend, tenant, pins_after(plan, tenant)))
    return plan


def with_images(backend: Backend, observed: Observed, pins: Collection[Pin]) -> Observed:
    behind = {pin.function for pin in pins if observed.image(pin) is None}
    functions = [observed.objects[address] for address in behind if address in observed.objects]
    return replace(observed, images=backend.images(functions))


def _check_users(plan: Plan, backend: KnowsUsers, seen: Collection[Address]) -> Plan:
    def checked(change: Change) -> Change:
        assert change.live
        users = backend.users(change.live)
        return with_unseen_users(change, seen, users.pipelines, hidden=users.hidden)

    deletes = [c for c in plan.changes if c.deletes and c.address not in seen]
    found = {change.address: change for change in in_parallel(checked, deletes)}
    return replace(plan, changes=tuple(found.get(c.address, c) for c in plan.changes))


def survey(workspace: Workspace, desired: Desired, options: PlanOptions) -> Plan:
    """Compare Git with the cluster, even where the result could not be applied."""
    backend, planner = workspace.backend, Planner(desired)
    passed_over: set[Kind] = set()

    def matters(address: Address, stamp: Stamp | None) -> bool:
        if address in planner.mentioned or (stamp and stamp.is_of(desired.owner)):
            return True
        passed_over.add(address.kind)
        return False

    observed = backend.observe(matters)
    observed = with_images(backend, observed, planner.pins(observed, options))
    observed = replace(observed, has_every_pipeline=Kind.PIPELINE not in passed_over)
    return compare(workspace, planner, observed, options)


def compare(
    workspace: Workspace, planner: Planner, observed: Observed, options: PlanOptions
) -> Plan:
    plan = planner.plan(observed, options)
    past = cached_commit_reader(workspace)
    absorbed: set[Address] = set()
    # A pipeline is judged again once the inputs that it follows are no longer blocked.
    while more := absorbed_edits(plan, past) - absorbed:
        absorbed |= more
        plan = planner.plan(observed, options, absorbed)
    return replace(plan, made_for=workspace.identity)

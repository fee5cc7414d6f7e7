"""Making a plan in a workspace: gather the facts, then build the plan once. Never writes."""

from dataclasses import replace

from dectl.backend.protocol import Verifies
from dectl.engine.gathering import gather, gather_for_guards, gather_for_waves, read_cluster
from dectl.model.diagnostics import DectlError, Diagnostic, has_errors
from dectl.model.files.desired import Desired
from dectl.plan.change import PlanOptions
from dectl.plan.facts import Declarations, Traffic
from dectl.plan.plan import Plan
from dectl.plan.planner import Draft, build_plan
from dectl.project import Loaded
from dectl.workspace.code_changes import with_changed_code
from dectl.workspace.workspace import Workspace


def make_plan(
    workspace: Workspace,
    options: PlanOptions | None = None,
    *,
    ref: str | None = None,
    before_build: bool = False,
) -> Plan:
    """Plan the working tree, or a commit; raise `DectlError` if the plan could not be applied.

    With `before_build`, a source tag that the registry lacks blocks nothing. Such a plan is for
    review, and `apply_plan` refuses it.
    """
    workspace.refresh()
    options = with_settings(workspace, options)
    loaded = with_changed_code(workspace, workspace.load_to_apply(ref), ref=ref)
    return plan_loaded(workspace, loaded, options, before_build=before_build)


def with_settings(workspace: Workspace, options: PlanOptions | None) -> PlanOptions:
    """Add to the flags what the environment's settings turn on."""
    options = options or PlanOptions()
    environment = workspace.environment
    allow = tuple(sorted({*options.allow, *environment.allow}))
    return replace(options, prune=options.prune or environment.prune, allow=allow)


def plan_loaded(
    workspace: Workspace,
    loaded: Loaded,
    options: PlanOptions,
    traffic: Traffic | None = None,
    *,
    before_build: bool = False,
) -> Plan:
    """Plan what is loaded. Given an earlier plan's `traffic`, the same pipelines go first."""
    draft = compare(workspace, loaded.desired, options)
    return applicable_plan(workspace, loaded, draft, traffic, before_build=before_build)


def survey(workspace: Workspace, desired: Desired) -> Plan:
    """Return a plan that only describes the cluster. It may hold errors, and lacks some guards."""
    return build_plan(compare(workspace, desired, PlanOptions()))


def compare(workspace: Workspace, desired: Desired, options: PlanOptions) -> Draft:
    """Read the cluster, and draft the changes that would make it match `desired`."""
    declarations = Declarations(desired)
    observed = read_cluster(workspace.backend, declarations, options)
    return gather(workspace, declarations, observed, options)


def applicable_plan(
    workspace: Workspace,
    loaded: Loaded,
    draft: Draft,
    traffic: Traffic | None = None,
    *,
    before_build: bool = False,
) -> Plan:
    """Build the plan under every guard; raise if it could not be applied."""
    if not has_errors(draft.diagnostics):
        if draft.facts.desired.build:
            from dectl.engine.images import gather_images

            draft = gather_images(workspace, draft, before_build=before_build)
        draft = gather_for_waves(workspace.backend, gather_for_guards(workspace, draft), traffic)
    plan = build_plan(draft, loaded.diagnostics)
    if has_errors(plan.diagnostics):
        raise DectlError(_with_fixture_hint(problem, workspace) for problem in plan.diagnostics)
    if plan.verify and not isinstance(workspace.backend, Verifies):
        message = "`rollout.verify` is set, but this backend cannot verify"
        raise DectlError.of("verify", message, hint="Upgrade its plug-in, or remove the setting.")
    return plan


def _with_fixture_hint(problem: Diagnostic, workspace: Workspace) -> Diagnostic:
    """Say how to give the simulator something that the files name and its fixture lacks."""
    environment = workspace.environment
    lacking = ("registry", "cluster", "namespace", "function", "trigger")
    if not (environment.fixture and environment.url.startswith("sim:")) or (
        problem.code not in ("registry-not-linked", *(f"unknown-{what}" for what in lacking))
    ):
        return problem
    [file] = workspace.from_root([environment.fixture])
    refresh = f"If the name is right, add it to {file}, or delete that file and run `dectl init`."
    return replace(problem, hint=f"{problem.hint}\n{refresh}")

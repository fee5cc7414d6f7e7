"""`destroy` and `forget`: two plans in which nothing is declared any more."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from glob import escape

from dectl.backend.protocol import DeletesSecrets
from dectl.engine.planning import plan_loaded
from dectl.git.source import CONFIG_FILE
from dectl.model.address import Address
from dectl.model.diagnostics import DectlError, Diagnostic, Location, warning
from dectl.model.files.desired import Desired
from dectl.model.files.lifecycle import Lifecycle, Removal
from dectl.model.naming import require
from dectl.plan.change import PlanOptions
from dectl.plan.compare.edits import SOURCE_TYPES_HINT, SOURCE_TYPES_UNKNOWN
from dectl.plan.plan import Plan
from dectl.project import Loaded
from dectl.workspace.workspace import Workspace, observe_owned


def plan_destroy(workspace: Workspace, options: PlanOptions) -> tuple[Plan, list[Diagnostic]]:
    """Plan to delete what is owned, and warn of each target that is still declared.

    Stamps say what is owned, so this works even while the object files have errors.
    """
    if misdirected := workspace.project.misdirected_overrides(workspace.environment):
        raise DectlError(misdirected)
    workspace.require_variables_used()
    desired = workspace.project.load(workspace.environment).desired
    can_delete = isinstance(workspace.backend, DeletesSecrets)
    nothing = replace(
        desired,
        objects={},
        skipped_file_with=lambda name: None,
        lifecycle=replace(desired.lifecycle, destroys_all=True, deletes_secrets=can_delete),
    )
    plan = plan_loaded(workspace, Loaded(nothing, ()), options)
    targeted = [change.address for change in plan.changes if options.targets and not change.block]
    return plan, _still_declared(targeted, desired, "the next apply creates it again")


def plan_forget(workspace: Workspace, typed: Sequence[str]) -> tuple[Plan, list[Diagnostic]]:
    """Plan to remove the objects' stamps, and warn of each one that is still declared."""
    owner, owned = workspace.environment.owner, observe_owned(workspace, typed).objects
    chosen: set[Address] = set()
    for text in typed:
        missing = f"{text} is not on the cluster, or is not owned by this environment"
        hint = "`dectl status` lists the objects that it owns."
        chosen.update(require(text, owned, owner.prefix, missing, code="not-owned", hint=hint))
    desired = workspace.project.load(workspace.environment).desired
    lifecycle = Lifecycle(
        removed=tuple(Removal(address, True, Location(CONFIG_FILE)) for address in chosen),
        source_types={
            address: declared.document.get("source_types", ())
            for address, declared in desired.objects.items()
        },
    )
    nothing = Desired(owner, {}, ignore=desired.ignore, lifecycle=lifecycle)
    options = PlanOptions(targets=tuple(escape(str(address)) for address in chosen))
    plan = plan_loaded(workspace, Loaded(nothing, ()), options)
    if blocked := next((change for change in plan.changes if change.block), None):
        message = f"{blocked.address} cannot be saved unchanged: {SOURCE_TYPES_UNKNOWN}"
        raise DectlError.of("unknown-source-types", message, hint=f"{SOURCE_TYPES_HINT}.")
    effect, hint = "plans will show it as blocked", "Remove it from the project."
    return plan, _still_declared(sorted(chosen), desired, effect, hint)


def _still_declared(
    addresses: Iterable[Address], desired: Desired, effect: str, hint: str | None = None
) -> list[Diagnostic]:
    return [
        warning("still-declared", f"{address} is still declared, so {effect}", file.location, hint)
        for address in addresses
        if (file := desired.objects.get(address))
    ]

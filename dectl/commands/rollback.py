"""Planning a return to a commit, without touching the checkout."""

from collections.abc import Sequence
from dataclasses import replace

from dectl.commands.plan import plan_loaded
from dectl.commands.workspace import Workspace
from dectl.model.address import Address, Kind
from dectl.model.diagnostics import DectlError, Severity, warning
from dectl.model.stamp import Commit
from dectl.plan.change import Plan, PlanOptions

_NAME_A_COMMIT = "Find one with `dectl history`, and pass it with --to."


def plan_rollback(
    workspace: Workspace,
    addresses: Sequence[str] = (),
    to: str | None = None,
    options: PlanOptions | None = None,
) -> Plan:
    """Plan `addresses`, or everything, as commit `to` had it, or else the previous Ready one."""
    commit = Commit(to) if to else _previous_ready(workspace, addresses)
    loaded = workspace.load_at(commit.sha)
    # Advice on old files is noise: nobody can edit them.
    diagnostics = tuple(found for found in loaded.diagnostics if found.severity is Severity.NOTE)
    if commit.dirty:
        message = f"what was Ready had uncommitted changes or --var on top of {commit.sha}"
        diagnostics += (warning("dirty-commit", message, hint="Only the commit is restored."),)
    for address in addresses:
        if "*" not in address and Address.parse(address) not in loaded.desired.objects:
            message = f"{address} is not declared at {commit.sha}, and a rollback never deletes"
            raise DectlError.of("unknown-address", message)
    options = replace(options or PlanOptions(), targets=tuple(addresses), rollback=True)
    return plan_loaded(workspace, replace(loaded, diagnostics=diagnostics), options)


def _previous_ready(workspace: Workspace, addresses: Sequence[str]) -> Commit:
    if not addresses:
        hint = "Name a pipeline to return it to its previous Ready commit, or pass --to REF."
        raise DectlError.of("usage", "roll back what, and to where?", hint=hint)
    commits = {address: _previous_of(workspace, Address.parse(address)) for address in addresses}
    if len({commit.sha for commit in commits.values()}) > 1:
        each = ", ".join(f"{address} at {commit}" for address, commit in commits.items())
        hint = "Roll them back one at a time, or pass --to REF."
        raise DectlError.of(
            "no-previous", f"they were last Ready at different commits: {each}", hint=hint
        )
    return max(commits.values())


def _previous_of(workspace: Workspace, address: Address) -> Commit:
    if address.kind is not Kind.PIPELINE:
        message = f"only pipelines remember a previous commit, and {address} is not one"
        raise DectlError.of("no-previous", message, hint=_NAME_A_COMMIT)
    live = workspace.backend.find(address)
    if live is None or live.stamp is None or not live.is_owned_by(workspace.environment.owner):
        message = f"{address} is not on the cluster, or is not owned by this environment"
        raise DectlError.of("no-previous", message, hint="`dectl status` lists what is.")
    if live.stamp.previous is None:
        why = "its stamps record no earlier Ready commit"
        if live.stamp.held:
            why = f"it is already rolled back to {live.stamp.commit}"
        elif live.stamp.commit is None:
            why = "it was applied from outside a Git repository"
        message = f"{address} has no previous commit to return to: {why}"
        raise DectlError.of("no-previous", message, hint=_NAME_A_COMMIT)
    return live.stamp.previous

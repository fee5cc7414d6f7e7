"""Planning a return to a commit, without touching the checkout."""

from collections.abc import Sequence
from dataclasses import replace

from dectl.commands.reconcile.plan import plan_loaded
from dectl.model.address import Address, Kind
from dectl.model.diagnostics import DectlError, Diagnostic, Severity, warning
from dectl.model.observed import Live
from dectl.model.stamp import Commit
from dectl.plan.change import Plan, PlanOptions
from dectl.plan.selection import matches
from dectl.workspace.workspace import Workspace

_NAME_A_COMMIT = "Find one with `dectl history`, and pass it with --to."


def plan_rollback(
    workspace: Workspace,
    addresses: Sequence[str] = (),
    to: str | None = None,
    options: PlanOptions | None = None,
) -> Plan:
    """Plan `addresses`, or everything, as commit `to` had it, or else the previous Ready one."""
    workspace.refresh()
    passed_over: list[Diagnostic] = []
    if to is None:
        previous = _previous_commits(workspace, addresses, passed_over)
        commit, addresses = _one_commit(previous), [str(address) for address in previous]
    else:
        commit = Commit(to)
    loaded = workspace.load_at(commit.sha)
    # Advice on old files is noise: nobody can edit them.
    diagnostics = tuple(found for found in loaded.diagnostics if found.severity is Severity.NOTE)
    diagnostics += tuple(passed_over)
    if commit.dirty:
        message = f"what was Ready had uncommitted changes or --var on top of {commit.sha}"
        diagnostics += (warning("dirty-commit", message, hint="Only the commit is restored."),)
    for address in addresses:
        if not _is_pattern(address) and Address.parse(address) not in loaded.desired.objects:
            message = f"{address} is not declared at {commit.sha}, and a rollback never deletes"
            raise DectlError.of("unknown-address", message)
    options = replace(options or PlanOptions(), targets=tuple(addresses), rollback=True)
    return plan_loaded(workspace, replace(loaded, diagnostics=diagnostics), options)


def _is_pattern(address: str) -> bool:
    return any(sign in address for sign in "*?[")


def _previous_commits(
    workspace: Workspace, addresses: Sequence[str], passed_over: list[Diagnostic]
) -> dict[Address, Commit]:
    """A pattern leaves, with a warning, the pipelines that have nowhere to go back to."""
    if not addresses:
        hint = "Name a pipeline to return it to its previous Ready commit, or pass --to REF."
        raise DectlError.of("usage", "roll back what, and to where?", hint=hint)
    commits = {}
    for typed in addresses:
        if not _is_pattern(typed):
            address = Address.parse(typed)
            commits[address] = _previous_of(address, _owned_pipeline(workspace, address))
            continue
        for address, live in _owned_pipelines(workspace, typed):
            try:
                commits[address] = _previous_of(address, live)
            except DectlError as failure:
                passed_over += failure.diagnostics
    if not commits:
        raise DectlError(passed_over)
    passed_over[:] = [replace(found, severity=Severity.WARNING) for found in passed_over]
    return commits


def _owned_pipelines(workspace: Workspace, pattern: str) -> list[tuple[Address, Live]]:
    def is_meant(address: Address) -> bool:
        return address.kind is Kind.PIPELINE and matches(address, [pattern])

    objects = workspace.backend.observe(lambda address, _: is_meant(address)).objects
    owner = workspace.environment.owner
    owned = [a for a in sorted(objects) if is_meant(a) and objects[a].is_owned_by(owner)]
    if not owned:
        message = f"{pattern} matches no pipeline that this environment owns"
        hint = "`dectl status` lists them. Other objects go back with --to REF."
        raise DectlError.of("no-previous", message, hint=hint)
    return [(address, objects[address]) for address in owned]


def _one_commit(commits: dict[Address, Commit]) -> Commit:
    if len({commit.sha for commit in commits.values()}) > 1:
        each = ", ".join(f"{address} at {commit}" for address, commit in commits.items())
        hint = "Roll them back one at a time, or pass --to REF."
        raise DectlError.of(
            "no-previous", f"they were last Ready at different commits: {each}", hint=hint
        )
    return max(commits.values())


def _owned_pipeline(workspace: Workspace, address: Address) -> Live:
    if address.kind is not Kind.PIPELINE:
        message = f"only pipelines remember a previous commit, and {address} is not one"
        raise DectlError.of("no-previous", message, hint=_NAME_A_COMMIT)
    live = workspace.backend.find(address)
    if live is None or not live.is_owned_by(workspace.environment.owner):
        message = f"{address} is not on the cluster, or is not owned by this environment"
        raise DectlError.of("no-previous", message, hint="`dectl status` lists what is.")
    return live


def _previous_of(address: Address, live: Live) -> Commit:
    assert live.stamp
    if live.stamp.previous is None:
        why, hint = "its stamps record no earlier Ready commit", _NAME_A_COMMIT
        if live.stamp.held:
            why = f"it is already rolled back to {live.stamp.commit}"
            hint = (
                f"To go further back, pick a commit from `dectl history {address}`,"
                f" and run `dectl rollback {address} --to COMMIT`."
            )
        elif live.stamp.commit is None:
            why = "it was applied from outside a Git repository"
        message = f"{address} has no previous commit to return to: {why}"
        raise DectlError.of("no-previous", message, hint=hint)
    return live.stamp.previous

"""Planning a return to a commit, without touching the checkout."""

import glob
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from dectl.commands.rollback.checks import require_what_ran, working_images
from dectl.commands.rollback.pins import require_same_numbering
from dectl.engine.planning import plan_loaded, with_settings
from dectl.git.history import first_parents
from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.command import dectl
from dectl.model.diagnostics import DectlError, Diagnostic, Severity
from dectl.model.files.build import BuildSettings
from dectl.model.files.desired import Desired
from dectl.model.naming import is_pattern, require, resolve
from dectl.model.stamp import Commit
from dectl.plan.change import PlanOptions
from dectl.plan.facts import Declarations
from dectl.plan.plan import Plan
from dectl.project.objects.renames import names_among, renamed
from dectl.workspace.past import commit_reader
from dectl.workspace.typed_options import shared_options
from dectl.workspace.workspace import Workspace, observe_owned

_NAME_A_COMMIT = "Find one with `dectl history`, and pass it with --to."
_MOST_COMMITS = 50
"""How far back to look for the commit before a rename."""


def plan_rollback(
    workspace: Workspace,
    addresses: Sequence[str] = (),
    to: str | None = None,
    options: PlanOptions | None = None,
) -> Plan:
    """Plan `addresses`, or everything, as commit `to` had it, or else the previous Ready one."""
    workspace.refresh()
    skipped: list[Diagnostic] = []
    previous: dict[Address, Commit] = {}
    if to is None:
        previous = _previous_commits(workspace, addresses, skipped)
        commit, addresses = _one_commit(previous), [str(address) for address in previous]
    else:
        commit = Commit(to)
    loaded = workspace.load_at(commit.sha)
    desired = loaded.desired.for_rollback(workspace.environment.lifecycle.moved)
    names = _names_on_cluster(workspace, desired)
    desired = renamed(desired, names)
    if workspace.environment.build and not desired.build:
        # The commit is older than `build`, so its images are in the registries that it declares.
        desired = replace(desired, build=BuildSettings())
    loaded = replace(loaded, desired=desired)
    addresses = [name for text in addresses for name in _followed(text, names, desired)]
    # Advice on old files is noise: nobody can edit them.
    diagnostics = tuple(note for note in loaded.diagnostics if note.severity is Severity.NOTE)
    diagnostics += tuple(skipped)
    for text in (text for text in addresses if not is_pattern(text)):
        missing = f"{text} is not declared at {commit.sha}, and a rollback never deletes"
        hint = _under_old_name(text, loaded.desired, commit)
        require(text, loaded.desired.objects, loaded.desired.owner.prefix, missing, hint=hint)
    options = with_settings(workspace, options)
    options = replace(options, targets=tuple(addresses), prune=False, rollback=True)
    plan = plan_loaded(workspace, replace(loaded, diagnostics=diagnostics), options)
    require_same_numbering(workspace, plan)
    in_doubt = [a for a, earlier in previous.items() if earlier.dirty or workspace.variables]
    require_what_ran(workspace, plan, [a for a in in_doubt if a in desired.objects])
    desired = replace(plan.desired, working_images=working_images(workspace, plan))
    return replace(plan, facts=replace(plan.facts, declarations=Declarations(desired)))


def _names_on_cluster(workspace: Workspace, desired: Desired) -> dict[Address, Address]:
    """Map the commit's names to those under which the objects have been moved since."""
    moves = desired.lifecycle.successors
    if not moves:
        return {}
    named = {*moves, *moves.values()}
    objects = workspace.backend.observe(lambda address, _: address in named).objects
    ours = [
        a for a, live in objects.items() if live.is_owned_by(desired.owner) and not live.is_deleting
    ]
    return names_among(ours, desired.objects, desired.lifecycle)


def _followed(text: str, names: Mapping[Address, Address], desired: Desired) -> list[str]:
    """Let a name or a pattern that fits an object's old name select it under its new one."""
    prefix = desired.owner.prefix
    new = [glob.escape(str(names[old])) for old in sorted(resolve([text], names, prefix))]
    return [text, *new] if not new or resolve([text], desired.objects, prefix) else new


def _under_old_name(text: str, desired: Desired, commit: Commit) -> str | None:
    for old, new in desired.lifecycle.successors.items():
        if old in desired.objects and resolve([text], [new], desired.owner.prefix):
            return f"It had another name then: `dectl rollback {old} --to {commit.sha}`."
    return None


def _previous_commits(
    workspace: Workspace, addresses: Sequence[str], skipped: list[Diagnostic]
) -> dict[Address, Commit]:
    """Find each pipeline's previous Ready commit. A pattern skips those that have none."""
    if not addresses:
        hint = "Name a pipeline to return it to its previous Ready commit, or pass --to REF."
        raise DectlError.of("usage", "roll back what, and to where?", hint=hint)
    owned, prefix = observe_owned(workspace, addresses).objects, workspace.environment.owner.prefix
    pipelines = [address for address in owned if address.kind is Kind.PIPELINE]
    hint = "`dectl status` lists what it owns. Only a pipeline can go back without --to REF."
    commits = {}
    for text in addresses:
        known: Collection[Address] = owned
        missing = f"{text} is not on the cluster, or is not owned by this environment"
        if is_pattern(text):
            known, missing = pipelines, f"{text} matches no pipeline that this environment owns"
        for address in require(text, known, prefix, missing, code="no-previous", hint=hint):
            try:
                commits[address] = _previous_of(workspace, address, owned[address])
            except DectlError as failure:
                if not is_pattern(text):
                    raise
                skipped += failure.diagnostics
    if not commits:
        raise DectlError(skipped)
    skipped[:] = [replace(reason, severity=Severity.WARNING) for reason in skipped]
    return commits


def _one_commit(commits: dict[Address, Commit]) -> Commit:
    if len({commit.sha for commit in commits.values()}) > 1:
        listing = ", ".join(f"{address} at {commit}" for address, commit in commits.items())
        hint = "Roll them back one at a time, or pass --to REF."
        raise DectlError.of(
            "no-previous", f"they were last Ready at different commits: {listing}", hint=hint
        )
    return max(commits.values())


def _previous_of(workspace: Workspace, address: Address, live: Live) -> Commit:
    if address.kind is not Kind.PIPELINE:
        message = f"only pipelines remember a previous commit, and {address} is not one"
        raise DectlError.of("no-previous", message, hint=_NAME_A_COMMIT)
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
        elif earlier := _before_rename(workspace, address, live.stamp.commit):
            old, sha = earlier
            why = f"it was renamed from {old}, and its stamps record no earlier Ready commit"
            back = dectl("", "rollback", address, "--to", sha[:12], *shared_options(workspace))
            hint = f"To return to the last commit before the rename, run `{back}`."
        message = f"{address} has no previous commit to return to: {why}"
        raise DectlError.of("no-previous", message, hint=hint)
    return live.stamp.previous


def _before_rename(
    workspace: Workspace, address: Address, applied: Commit
) -> tuple[Address, str] | None:
    """Return a renamed pipeline's old name, and the last commit that declared it so."""
    moves = workspace.environment.lifecycle.successors
    if not (old_names := {old for old, new in moves.items() if new == address}):
        return None
    with suppress(DectlError):  # this clone may lack the applied commit
        hashes = [entry.sha for entry in first_parents(workspace.root, applied.sha, _MOST_COMMITS)]
        read = commit_reader(workspace, hashes)
        for sha in hashes:
            if (then := read(sha)) and (declared := old_names & then.objects.keys()):
                return min(declared), sha
    return None

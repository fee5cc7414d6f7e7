"""How one environment's final objects differ from another's. Needs no cluster."""

from dataclasses import replace
from typing import Any

from dectl.commands.review.diff import Comparison
from dectl.git import CommitTree, merge_base
from dectl.model.diagnostics import DectlError, close_or_all
from dectl.model.files.desired import Desired
from dectl.model.masking import map_leaves
from dectl.model.naming import file_address
from dectl.model.stamp import Commit
from dectl.plan.between import changes_between
from dectl.plan.change import Action, Change, Reason, Why
from dectl.project import Environment, Project
from dectl.project.objects.prefixes import without_prefix
from dectl.workspace.workspace import Workspace

_SETTINGS = ("url", "tenant", "prune", "lock", "protect", "ignore", "rollout", "require")


def diff_against(workspace: Workspace, against: str, base: str | None = None) -> Comparison:
    """Compare the working tree with `against`: today's, or that of where the branch left `base`."""
    other = workspace.sibling(against)
    here, names = workspace.environment, workspace.project.environment_names
    if against not in names:
        hint = close_or_all(against, names)
        message = f'there is no environment "{against}"'
        raise DectlError.of("unknown-environment", message, hint=f"{hint} A ref goes in --base.")
    if against == here.name and base is None:
        hint = "Choose the other one with -e."
        raise DectlError.of("usage", f"{against} would be compared with itself", hint=hint)
    loaded = workspace.load()
    fork = None if base is None else Commit(merge_base(workspace.root, base))
    if fork:
        theirs = other.load_at(str(fork), own_rules=True).desired
        project = Project.open(CommitTree(workspace.root, fork.sha))
        there = project.environment(against, workspace.variables)
    else:
        theirs, there = other.load().desired, other.environment
    changes = changes_between(_as_in_files(theirs), _as_in_files(loaded.desired))
    worded = tuple(_worded(change, here.name, against) for change in changes)
    return Comparison(fork, worded, loaded.diagnostics, against, _differing(here, there))


def _as_in_files(desired: Desired) -> Desired:
    """The objects alone, without the prefix, even where a variable passes a name on to code."""
    prefix, addresses = desired.owner.prefix, desired.addresses
    names = {address.name: file_address(address, prefix).name for address in addresses}

    def plain(path: tuple[str, ...], value: Any) -> Any:
        is_variable = "environment_variables" in path and isinstance(value, str)
        return names.get(value, value) if is_variable else value

    objects = {}
    for address, declared in desired.objects.items():
        renamed = file_address(address, prefix)
        own_prefix = prefix if renamed != address else ""
        document = without_prefix(declared.document, own_prefix, addresses)
        objects[renamed] = replace(declared, address=renamed, document=map_leaves(document, plain))
    return Desired(desired.owner._replace(prefix=""), objects)


def _worded(change: Change, here: str, there: str) -> Change:
    """Reword a change as a difference between environments, and drop its block."""
    if change.action is Action.CREATE:
        why = Why(Reason.NEW, f"only in {here}")
    elif change.action is Action.DELETE:
        why = Why(Reason.UNDECLARED, f"only in {there}")
    elif change.reason_code is Reason.FOLLOWS:
        why = change.why
    else:
        why = Why(Reason.CHANGED, f"{there} -> {here}")
    return replace(change, why=why, block=None)


def _differing(one: Environment, other: Environment) -> tuple[str, ...]:
    keys = [key for key in _SETTINGS if getattr(one, key) != getattr(other, key)]
    return (*keys, "secrets") if one.secrets.keys() != other.secrets.keys() else tuple(keys)

"""What a branch changes in the final objects. Needs Git, but no cluster."""

from dectl.commands.workspace import Workspace
from dectl.git import merge_base
from dectl.model.desired import Desired
from dectl.model.diagnostics import DectlError
from dectl.model.stamp import Commit
from dectl.plan.between import Comparison, changes_between, specs

_NO_PROJECT_YET = ("no-project", "not-in-commit", "unknown-environment")


def diff(workspace: Workspace, base: str) -> Comparison:
    """Compare the working tree with the commit at which it left `base`."""
    loaded = workspace.load()
    fork = Commit(merge_base(workspace.root, base))
    old, new = _desired_at(workspace, fork), loaded.desired
    return Comparison(fork, changes_between(old, new), loaded.diagnostics, specs(old), specs(new))


def _desired_at(workspace: Workspace, commit: Commit) -> Desired:
    try:
        return workspace.load_at(str(commit)).desired
    except DectlError as failure:
        if failure.diagnostics[0].code in _NO_PROJECT_YET:
            return Desired(workspace.environment.owner, {})
        raise

"""What a branch changes in the final objects. Needs Git, but no cluster."""

from dectl.commands.past import desired_at
from dectl.commands.workspace import Workspace
from dectl.git import merge_base
from dectl.model.stamp import Commit
from dectl.plan.between import Comparison, changes_between, specs


def diff(workspace: Workspace, base: str) -> Comparison:
    """Compare the working tree with the commit at which it left `base`."""
    loaded = workspace.load()
    fork = Commit(merge_base(workspace.root, base))
    old, new = desired_at(workspace, str(fork)), loaded.desired
    return Comparison(fork, changes_between(old, new), loaded.diagnostics, specs(old), specs(new))

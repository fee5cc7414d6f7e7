"""What earlier commits declared."""

from functools import cache

from dectl.model.desired import Desired
from dectl.model.diagnostics import DectlError
from dectl.plan.written import Past
from dectl.workspace.workspace import Workspace

_NO_PROJECT_YET = ("no-project", "not-in-commit", "unknown-environment")


def desired_at(workspace: Workspace, ref: str) -> Desired:
    """A commit from before the project or the environment declares nothing."""
    try:
        return workspace.load_at(ref, own_rules=True).desired
    except DectlError as failure:
        if failure.diagnostics[0].code in _NO_PROJECT_YET:
            return Desired(workspace.environment.owner, {})
        raise


def past_of(workspace: Workspace) -> Past:
    """Read each commit at most once; one that is missing or has errors is unknown."""

    @cache
    def known_at(sha: str) -> Desired | None:
        try:
            return desired_at(workspace, sha)
        except DectlError:
            return None

    return known_at

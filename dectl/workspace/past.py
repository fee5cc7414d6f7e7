"""What earlier commits declared."""

from collections.abc import Callable, Sequence
from functools import cache

from dectl.git.commits import Commits
from dectl.model.desired import Desired
from dectl.model.diagnostics import DectlError
from dectl.plan.written import Past
from dectl.project import Loaded
from dectl.project.objects.memo import Memo
from dectl.workspace.workspace import Workspace

_NO_PROJECT_YET = ("no-project", "not-in-commit", "unknown-environment")


def desired_at(workspace: Workspace, ref: str) -> Desired:
    return _desired(workspace, lambda: workspace.load_at(ref, own_rules=True))


def cached_commit_reader(workspace: Workspace, expected: Sequence[str] = ()) -> Past:
    """As `commit_reader`, but each commit is read at most once, and kept."""
    return cache(commit_reader(workspace, expected))


def commit_reader(workspace: Workspace, expected: Sequence[str]) -> Past:
    """Read commits; one that is missing or has errors is unknown.

    What it shares with the commits read before is not read again, so rely on no line number.
    `expected` are the full hashes that will be asked for, in that order, if that is known.
    """
    commits, memo = Commits(workspace.root, expected), Memo()

    def known_at(sha: str) -> Desired | None:
        try:
            return _desired(
                workspace, lambda: workspace.load_tree(commits.tree(sha), memo, own_rules=True)
            )
        except DectlError:
            return None

    return known_at


def _desired(workspace: Workspace, load: Callable[[], Loaded]) -> Desired:
    """A commit from before the project or the environment declares nothing."""
    try:
        return load().desired
    except DectlError as failure:
        if failure.diagnostics[0].code in _NO_PROJECT_YET:
            return Desired(workspace.environment.owner, {})
        raise

"""What earlier commits declared."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from dectl.git import LogEntry, Source, log
from dectl.git.repository import Repository
from dectl.git.source import is_document
from dectl.git.tree_reader import TreeReader
from dectl.model.diagnostics import DectlError
from dectl.model.files.desired import Desired
from dectl.plan.compare.written import CommitReader
from dectl.project import Loaded
from dectl.project.documents.files import decode
from dectl.project.objects.memo import Memo
from dectl.project.templates import source_tag
from dectl.workspace.workspace import Workspace

_NO_PROJECT_YET = ("no-project", "not-in-commit", "unknown-environment")


def project_log(workspace: Workspace, limit: int) -> list[LogEntry]:
    """The commits that touched the project, or code elsewhere that today's source tags cover."""
    elsewhere: list[str] = []
    if Repository.require(workspace.root).prefix and _mentions_source_tag(workspace.project.source):
        with suppress(DectlError):  # an error in today's files must not hide the history
            workspace.project.load(workspace.environment)
            elsewhere = workspace.project.source.stored.areas_outside
    return log(workspace.root, limit, elsewhere)


def _mentions_source_tag(source: Source) -> bool:
    """Whether any file mentions `source_tag`. This is much quicker than loading the project."""
    for path in filter(is_document, source.paths()):
        with suppress(DectlError, FileNotFoundError):
            if source_tag.NAME in decode(path, source.read(path)):
                return True
    return False


def desired_at(workspace: Workspace, ref: str) -> Desired:
    return _desired(workspace, lambda: workspace.load_at(ref, own_rules=True))


def cached_commit_reader(workspace: Workspace, expected: Sequence[str] = ()) -> CommitReader:
    """Like `commit_reader`, but the function remembers its answer for each commit."""
    return cache(commit_reader(workspace, expected))


def commit_reader(workspace: Workspace, expected: Sequence[str]) -> CommitReader:
    """Return a function that tells what a commit declared, or None if it is missing or broken.

    Parts that are unchanged since an earlier commit are reused, so line numbers may be stale.
    `expected` are the full hashes that will be asked for, in that order, if that is known.
    """
    trees, memo = TreeReader(workspace.root, expected), Memo()

    def read(sha: str) -> Desired | None:
        try:
            return _desired(
                workspace, lambda: workspace.load_tree(trees.tree(sha), memo, own_rules=True)
            )
        except DectlError:
            return None

    return read


def _desired(workspace: Workspace, load: Callable[[], Loaded]) -> Desired:
    """Call `load`. A commit older than the project or environment declares no objects."""
    try:
        return load().desired
    except DectlError as failure:
        if failure.diagnostics[0].code in _NO_PROJECT_YET:
            return Desired(workspace.environment.owner, {})
        raise

"""The commits that changed a project's folder, and those that lead up to a ref."""

import os
from collections.abc import Collection
from pathlib import Path

from dectl.git.graph import LogEntry, open_graph
from dectl.git.project_folder import folder_at
from dectl.git.repository import Repository, literal
from dectl.git.source import CONFIG_FILE

_PARENTS_OF_ADDING_COMMITS = (
    *("log", "--first-parent", "--diff-filter=A", "--format=%P", "-z"),
    *("--no-patch", "--no-show-signature", "--no-follow"),
)
_PARENTS_AND_FILES = (
    *("log", "--first-parent", "-m", "--format=%x01%P", "-z", "--name-only", "--no-renames"),
    *("--no-show-signature", "--no-follow"),
)


def log(root: Path, limit: int, other_paths: Collection[str] = ()) -> list[LogEntry]:
    """The first-parent commits that touched the project's folder, wherever it was, newest first.

    Commits that touched `other_paths`, which start at the top of the repository, count too.
    """
    repository = Repository.require(root)
    entries: list[LogEntry] = []
    with open_graph(repository) as graph:
        newest = graph.head()
        while newest and len(entries) < limit:
            folder = folder_at(repository, newest)
            elsewhere = _last_commit_elsewhere(repository, folder, newest)
            span = [newest, f"^{elsewhere}"] if elsewhere else [newest]
            wanted = limit - len(entries)
            paths = [literal(path) for path in (folder, *other_paths)]
            entries += graph.log(span, paths, first_parent=True, max_count=wanted)
            newest = elsewhere
    return entries


def first_parents(root: Path, ref: str, limit: int) -> list[LogEntry]:
    """A commit and its first parents, newest first."""
    repository = Repository.require(root)
    sha = repository.resolve(ref)
    with open_graph(repository) as graph:
        return graph.log([sha], first_parent=True, max_count=limit)


def changes_to(
    repository: Repository, paths: Collection[str], span: str, limit: int
) -> list[tuple[str, list[str]]]:
    """For each first-parent commit of `span` that touched `paths`: its parent, and what it touched.

    Paths are from the top of the repository. The newest commit comes first.
    """
    arguments = (*_PARENTS_AND_FILES, f"--max-count={limit}", span, "--", *map(literal, paths))
    changes = []
    for record in os.fsdecode(repository.from_top().run(*arguments)).split("\x01")[1:]:
        parents, _, files = record.partition("\0")
        if parents:
            changes.append((parents.split()[0], files.removeprefix("\n").split("\0")[:-1]))
    return changes


def is_shallow(root: Path) -> bool:
    return Repository.require(root).is_shallow()


def _last_commit_elsewhere(repository: Repository, folder: str, newest: str) -> str | None:
    """The last commit before `newest` at which the project was in another folder than `folder`.

    It can only be the parent of a commit that added a dectl.yaml to `folder`.
    """
    config = literal(folder + CONFIG_FILE)
    for parents in repository.from_top().records(*_PARENTS_OF_ADDING_COMMITS, newest, "--", config):
        parent = parents.partition(" ")[0]
        if parent and folder_at(repository, parent) != folder:
            return parent
    return None

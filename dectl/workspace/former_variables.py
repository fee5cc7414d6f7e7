"""Finds a `--var` that only earlier commits use. `rollback`, `history` and `--ref` need it."""

from contextlib import suppress
from pathlib import Path

from dectl.git import CommitTree
from dectl.git.ancestry import commits_before_edits
from dectl.git.repository import Repository
from dectl.model.diagnostics import DectlError
from dectl.project import Environment, Project


def was_used(root: Path, environment: Environment, key: str) -> bool:
    """Whether the environment used this key of `--var` in an earlier commit."""
    word = key.rpartition(".")[2]
    if not (word.isidentifier() and (repository := Repository.find(root))):
        return False
    for commit in commits_before_edits(repository, word):
        with suppress(DectlError):
            project = Project.open(CommitTree(root, commit))
            then = project.environment(environment.name, environment.overrides)
            if key in project.used_overrides(then):
                return True
    return False

"""Where a project's folder was at another commit."""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from dectl.git.repository import Repository
from dectl.git.source import CONFIG_FILE
from dectl.git.working_tree import WorkingTree
from dectl.model.diagnostics import DectlError

_SAFE_DEPTH = 2_500


def folder_at(repository: Repository, sha: str) -> str:
    """The project's folder in a commit, from the top: empty, or ending in a slash.

    A project is known by its name. Git's guess at renames would take one short dectl.yaml for
    another's, and lose one that was edited as it moved.
    """
    here, name = repository.prefix, name_on_disk(repository.folder)

    def is_ours(folder: str) -> bool:
        return name_in(repository.ask("cat-file", "blob", f"{sha}:{folder}{CONFIG_FILE}")) == name

    if name is None or is_ours(here):
        return here
    files = repository.records("ls-tree", "-r", "-z", "--name-only", "--full-tree", sha)
    folders = (f.removesuffix(CONFIG_FILE) for f in files if PurePosixPath(f).name == CONFIG_FILE)
    # A namesake that is still in its place was copied, not moved.
    left = [f for f in folders if is_ours(f) and name_on_disk(repository.top / f) != name]
    if len(left) > 1:
        places = ", ".join(folder or "./" for folder in left)
        raise DectlError.of(
            "ambiguous-project",
            f"{sha[:12]} has project {name} in several folders: {places}",
            hint="Check that commit out, and run dectl in the folder that you mean.",
        )
    return left[0] if left else here


def name_on_disk(folder: Path) -> str | None:
    with suppress(FileNotFoundError, DectlError):
        return name_in(WorkingTree(folder).read(CONFIG_FILE))
    return None


def name_in(settings: str | bytes | None) -> str | None:
    """Only composed: checking the file, within limits, is for whoever loads the project."""
    with suppress(yaml.YAMLError, RecursionError, ValueError):
        root = yaml.compose(settings or "", _loader_for(os.fsencode(settings or "")))
        for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
            if key.value == "project" and isinstance(value, yaml.ScalarNode):
                return str(value.value)
    return None


def _loader_for(data: bytes) -> Any:
    """libyaml is ten times as fast, but recurses in C, where deep nesting would crash."""
    most_levels = data.count(b"[") + data.count(b"{") + max(map(len, data.split(b"\n")))
    is_safe = yaml.__with_libyaml__ and most_levels < _SAFE_DEPTH
    return yaml.CSafeLoader if is_safe else yaml.SafeLoader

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

    It is the folder whose dectl.yaml names the same project. Git's rename detection is not used:
    it confuses short files that look alike, and misses a file that was also edited.
    """
    here, name = repository.prefix, project_name_on_disk(repository.folder)

    def holds_the_project(folder: str) -> bool:
        config = repository.ask("cat-file", "blob", f"{sha}:{folder}{CONFIG_FILE}")
        return project_name(config) == name

    if name is None or holds_the_project(here):
        return here
    files = repository.records("ls-tree", "-r", "-z", "--name-only", "--full-tree", sha)
    folders = (
        path.removesuffix(CONFIG_FILE) for path in files if PurePosixPath(path).name == CONFIG_FILE
    )
    # If a folder still holds a project of this name today, ours is a copy and did not come from it.
    candidates = [
        path
        for path in folders
        if holds_the_project(path) and project_name_on_disk(repository.top / path) != name
    ]
    if len(candidates) > 1:
        places = ", ".join(folder or "./" for folder in candidates)
        raise DectlError.of(
            "ambiguous-project",
            f"{sha[:12]} has project {name} in several folders: {places}",
            hint="Check that commit out, and run dectl in the folder that you mean.",
        )
    return candidates[0] if candidates else here


def project_name_on_disk(folder: Path) -> str | None:
    with suppress(FileNotFoundError, DectlError):
        return project_name(WorkingTree(folder).read(CONFIG_FILE))
    return None


def project_name(settings: str | bytes | None) -> str | None:
    """The value of `project` in a dectl.yaml, if it has one. Nothing else in it is checked."""
    with suppress(yaml.YAMLError, RecursionError, ValueError):
        root = yaml.compose(settings or "", _loader_for(os.fsencode(settings or "")))
        for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
            if key.value == "project" and isinstance(value, yaml.ScalarNode):
                return str(value.value)
    return None


def _loader_for(data: bytes) -> Any:
    """Choose the fast libyaml, unless the file may be nested deeply enough to crash it."""
    most_levels = data.count(b"[") + data.count(b"{") + max(map(len, data.split(b"\n")))
    is_safe = yaml.__with_libyaml__ and most_levels < _SAFE_DEPTH
    return yaml.CSafeLoader if is_safe else yaml.SafeLoader

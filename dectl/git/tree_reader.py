"""Many commits of one project, each read as its difference from the one read before."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from dectl.git.commit_tree import Blob, CommitTree, fetch_contents, is_prefetched
from dectl.git.project_folder import project_name, project_name_on_disk
from dectl.git.repository import SUBMODULE_MODE, Repository
from dectl.git.source import CONFIG_FILE
from dectl.model.diagnostics import DectlError

_READ_AHEAD = 50
_DIFF = ("diff-tree", "--stdin", "--always", "-r", "-z", "--no-renames", "--ignore-submodules=none")
_RECORD = re.compile(r"(\w{40,64})\0|:(\d{6}) (\d{6}) \w{40,64} (\w{40,64}) (\w)\0([^\0]*)\0")

Step = tuple[str, str]
"""A pair of commits: the one to start from, and the one to reach."""
ChangedFiles = dict[str, Blob | None]
"""The new blob of each path that a step changes; None if it is deleted."""


class _Difference(NamedTuple):
    path: str
    """From the top of the repository."""
    modes: tuple[str, str]
    """Before and after."""
    sha: str
    is_deleted: bool


class TreeReader:
    """Builds each commit's tree from the one before, which is much faster than listing it."""

    def __init__(self, root: Path, expected: Sequence[str] = ()) -> None:
        """`expected` lists the full hashes that will be asked for, so they are read in batches."""
        self._root = root
        self._expected = list(expected)
        self._positions = {sha: position for position, sha in enumerate(expected)}
        self._last: CommitTree | None = None
        self._steps: dict[Step, ChangedFiles | None] = {}
        self._contents: dict[str, bytes] = {}

    def tree(self, ref: str) -> CommitTree:
        """The same as `CommitTree(root, ref)`."""
        tree = None
        with suppress(DectlError, FileNotFoundError):  # a real error recurs when it is read whole
            tree = self._last and self._derive(self._last, ref)
        self._last = tree or CommitTree(self._root, ref, self._contents)
        return self._last

    def _derive(self, last: CommitTree, ref: str) -> CommitTree | None:
        """Build the tree at `ref` from `last`; None if it has to be read whole."""
        sha = ref if ref in self._positions else self._repository.resolve(ref)
        step = (last.commit().sha, sha)
        if step not in self._steps:
            start = self._positions.get(sha, len(self._expected))
            ahead = pairwise(self._expected[start : start + _READ_AHEAD])
            self._steps = self._read([step, *ahead], last)
        changed = self._steps[step]
        derived = None if changed is None else last.with_changes(ref, sha, changed)
        if derived is None:
            self._steps = {}  # they were read for a folder that may no longer be the project's
        return derived

    def _read(self, steps: list[Step], last: CommitTree) -> dict[Step, ChangedFiles | None]:
        """The project's files that each step changes; None if its commit must be read whole."""
        folder = last.folder
        is_in_todays_folder = (
            last.old_folder is None and project_name(last.read(CONFIG_FILE)) == self._name
        )
        by_step = dict(zip(steps, self._differences(steps), strict=True))
        blobs = self._blobs(
            [change for step in steps for change in by_step[step] if change.path.startswith(folder)]
        )
        wanted = [blob for change, blob in blobs.items() if is_prefetched(change.path, blob)]
        self._contents |= fetch_contents(blob for blob in wanted if blob.sha not in self._contents)

        def can_be_applied(change: _Difference) -> bool:
            if change.path == folder + CONFIG_FILE:
                new_name = project_name(self._contents.get(change.sha))
                return self._name is not None and new_name == self._name
            if not is_in_todays_folder and change.path.rpartition("/")[2] == CONFIG_FILE:
                return False  # the project may be in another folder after this step
            if not change.path.startswith(folder):
                return True
            return SUBMODULE_MODE not in change.modes and (change.is_deleted or change in blobs)

        return {
            step: {
                change.path.removeprefix(folder): blobs.get(change)
                for change in changes
                if change.path.startswith(folder)
            }
            if all(map(can_be_applied, changes))
            else None
            for step, changes in by_step.items()
        }

    def _differences(self, steps: list[Step]) -> list[list[_Difference]]:
        """What each step changes anywhere in the repository, read with one command."""
        pairs = (f"{new} {old}" for old, new in steps)
        text = os.fsdecode(self._repository.from_top().run(*_DIFF, lines=pairs))
        by_step: list[list[_Difference]] = []
        for header, old, new, sha, status, path in _RECORD.findall(text):
            if header:
                by_step.append([])
            else:
                by_step[-1].append(_Difference(path, (old, new), sha, is_deleted=status == "D"))
        return by_step

    def _blobs(self, differences: list[_Difference]) -> dict[_Difference, Blob]:
        """The new blob of each changed file, unless it is deleted or this clone lacks it."""
        files = [change for change in differences if not change.is_deleted]
        if not files:
            return {}
        command = ("cat-file", "--batch-check=%(objectsize)")
        sizes = self._repository.run(*command, lines=(change.sha for change in files)).splitlines()
        return {
            change: Blob(self._repository, change.sha, int(size), change.modes[1])
            for change, size in zip(files, sizes, strict=True)
            if size.isdigit()
        }

    @cached_property
    def _name(self) -> str | None:
        return project_name_on_disk(self._repository.folder)

    @cached_property
    def _repository(self) -> Repository:
        return Repository.require(self._root)

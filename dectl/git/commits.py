"""Many commits of one project, each read as its difference from the one read before."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from dectl.git.commit_tree import Blob, CommitTree, fetch_contents, is_fetched
from dectl.git.moves import name_in, name_on_disk
from dectl.git.repository import LINK_MODE, SUBMODULE_MODE, Repository
from dectl.git.source import CONFIG_FILE
from dectl.model.diagnostics import DectlError

_READ_AHEAD = 50
_DIFF = ("diff-tree", "--stdin", "--always", "-r", "-z", "--no-renames", "--ignore-submodules=none")
_RECORD = re.compile(r"(\w{40,64})\0|:(\d{6}) (\d{6}) \w{40,64} (\w{40,64}) (\w)\0([^\0]*)\0")

Step = tuple[str, str]
"""From one commit to another."""


class _Difference(NamedTuple):
    path: str
    """From the top of the repository."""
    modes: tuple[str, str]
    """Before and after."""
    sha: str
    is_deleted: bool


class Commits:
    """`expected` are full hashes, in the order they will be asked for: Git then runs less often."""

    def __init__(self, root: Path, expected: Sequence[str] = ()) -> None:
        self._root = root
        self._expected = list(expected)
        self._places = {sha: place for place, sha in enumerate(expected)}
        self._last: CommitTree | None = None
        self._steps: dict[Step, dict[str, Blob | None] | None] = {}
        self._contents: dict[str, bytes] = {}

    def tree(self, ref: str) -> CommitTree:
        """The same as `CommitTree(root, ref)`."""
        tree = None
        with suppress(DectlError, FileNotFoundError):  # reading it whole tells if it is at fault
            tree = self._last and self._derived(self._last, ref)
        self._last = tree or CommitTree(self._root, ref, self._contents)
        return self._last

    def _derived(self, last: CommitTree, ref: str) -> CommitTree | None:
        sha = ref if ref in self._places else self._repository.resolve(ref)
        step = (last.commit().sha, sha)
        if step not in self._steps:
            start = self._places.get(sha, len(self._expected))
            ahead = pairwise(self._expected[start : start + _READ_AHEAD])
            self._steps = self._read([step, *ahead], last)
        changed = self._steps[step]
        derived = None if changed is None else last.at(ref, sha, changed)
        if derived is None:
            self._steps = {}  # they were read for a folder that may no longer be the project's
        return derived

    def _read(
        self, steps: list[Step], last: CommitTree
    ) -> dict[Step, dict[str, Blob | None] | None]:
        """The project's files that each step changes; None where that does not tell all."""
        folder = last.folder
        is_home = last.old_folder is None and name_in(last.read(CONFIG_FILE)) == self._name
        found = dict(zip(steps, self._differences(steps), strict=True))
        blobs = self._blobs(
            [each for step in steps for each in found[step] if each.path.startswith(folder)]
        )
        wanted = [blob for each, blob in blobs.items() if is_fetched(each.path, blob)]
        self._contents |= fetch_contents(b for b in wanted if b.sha not in self._contents)

        def is_plain(each: _Difference) -> bool:
            if each.path == folder + CONFIG_FILE:
                return self._name is not None and self._name_in(each) == self._name
            if not is_home and each.path.rpartition("/")[2] == CONFIG_FILE:
                return False  # the project may have moved
            is_known = SUBMODULE_MODE not in each.modes and (each.is_deleted or each in blobs)
            return is_known or not each.path.startswith(folder)

        return {
            step: {
                each.path.removeprefix(folder): blobs.get(each)
                for each in differences
                if each.path.startswith(folder)
            }
            if all(map(is_plain, differences))
            else None
            for step, differences in found.items()
        }

    def _differences(self, steps: list[Step]) -> list[list[_Difference]]:
        whole = Repository(self._repository.top, self._repository.top)
        text = os.fsdecode(whole.run(*_DIFF, lines=(f"{new} {old}" for old, new in steps)))
        found: list[list[_Difference]] = []
        for header, old, new, sha, status, path in _RECORD.findall(text):
            if header:
                found.append([])
            else:
                found[-1].append(_Difference(path, (old, new), sha, is_deleted=status == "D"))
        return found

    def _blobs(self, differences: list[_Difference]) -> dict[_Difference, Blob]:
        """Leaves out files whose content this clone lacks."""
        files = [d for d in differences if not d.is_deleted]
        if not files:
            return {}
        asking = ("cat-file", "--batch-check=%(objectsize)")
        sizes = self._repository.run(*asking, lines=(each.sha for each in files)).splitlines()
        return {
            each: Blob(self._repository, each.sha, int(size), each.modes[1] == LINK_MODE)
            for each, size in zip(files, sizes, strict=True)
            if size.isdigit()
        }

    def _name_in(self, settings: _Difference) -> str | None:
        return name_in(self._contents.get(settings.sha))

    @cached_property
    def _name(self) -> str | None:
        return name_on_disk(self._repository.folder)

    @cached_property
    def _repository(self) -> Repository:
        return Repository.require(self._root)

"""A project's files as they are on disk."""

import os
import posixpath
import stat
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from dectl.git.repository import SUBMODULE_MODE, Repository, has_repository
from dectl.git.source import (
    check_size,
    in_dot_folder,
    is_document,
    missing_submodule,
    outside_project,
    unreadable,
)
from dectl.git.walk import IgnoredByGit, IgnoreFiles, walk
from dectl.model.stamp import Commit

_STATUS = ("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored=matching", "--", ".")


@dataclass(frozen=True)
class _Status:
    changed: frozenset[str]
    ignored: frozenset[str]


class WorkingTree:
    """The folder at `root`, in Git or not. Git is asked once, when an answer is first needed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._real_root = root.resolve()
        self._real_folder = cache(_real)

    def paths(self) -> list[str]:
        if self._status is None:
            return sorted(walk(self._real_root, IgnoreFiles()))
        for path, mode in self._tracked.items():
            if mode == SUBMODULE_MODE and self._is_empty_submodule(path):
                raise missing_submodule(path)
        return sorted(walk(self._real_root, IgnoredByGit(self._status.ignored)))

    def read(self, path: str) -> bytes:
        try:
            file = self._follow(path)
            found = file.stat()
            if not stat.S_ISREG(found.st_mode):
                raise unreadable(path, "it is not a regular file")
            check_size(path, found.st_size)
            return file.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            if (self._real_root / path).is_symlink():
                raise unreadable(path, "it is a link to nothing") from None
            raise FileNotFoundError(path) from None
        except OSError as problem:
            raise unreadable(path, problem.strerror) from problem
        except ValueError as problem:
            raise unreadable(path, str(problem)) from problem

    def commit(self, bystanders: Collection[str] = ()) -> Commit | None:
        """`bystanders` are files that do not make the tree dirty by being untracked."""
        sha = self._repository.ask("rev-parse", "--verify", "HEAD") if self._repository else None
        if sha is None or self._status is None:
            return None
        # A changed folder is a submodule, a nested repository or a link: it may hold documents.
        dirty = any(
            is_document(path) or (self.root / path).is_dir()
            for path in self._status.changed
            if path not in bystanders or path in self._tracked
        )
        return Commit(sha, dirty)

    def is_uncommitted(self, path: str) -> bool:
        """Whether overwriting the file would lose something that no commit holds."""
        if not (self.root / path).exists():
            return False
        target = self._target(path)
        return self._status is None or target not in self._tracked or target in self._status.changed

    def is_tracked(self, path: str) -> bool:
        """Whether Git tracks the file's content; for a link, that of its target."""
        return self._target(path) in self._tracked

    def _follow(self, path: str) -> Path:
        file = self._real_root / path
        # Resolving walks the whole path, so do it once a folder, and for links.
        if file.name == ".." or file.is_symlink():
            file = _real(file)
        else:
            file = self._real_folder(file.parent) / file.name
        if file.parts[: len(self._real_root.parts)] != self._real_root.parts:
            raise outside_project(path)
        return file

    def _target(self, path: str) -> str:
        return posixpath.relpath(os.path.realpath(self._real_root / path), self._real_root)

    def _is_empty_submodule(self, path: str) -> bool:
        folder = self._real_root / path
        return not in_dot_folder(f"{path}/") and folder.is_dir() and not has_repository(folder)

    @cached_property
    def _repository(self) -> Repository | None:
        return Repository.find(self.root)

    @cached_property
    def _tracked(self) -> dict[str, str]:
        """The mode of each path in the index."""
        records = self._repository.records("ls-files", "--stage", "-z") if self._repository else []
        return {record.partition("\t")[2]: record.partition(" ")[0] for record in records}

    @cached_property
    def _status(self) -> _Status | None:
        if self._repository is None:
            return None
        prefix = f"{self._real_root.relative_to(self._repository.top).as_posix()}/"
        entries = [
            (record[:2], record[3:].removeprefix(prefix))
            for record in self._repository.records(*_STATUS)
        ]
        return _Status(
            changed=frozenset(path for state, path in entries if state != "!!"),
            ignored=frozenset(path for state, path in entries if state == "!!"),
        )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))

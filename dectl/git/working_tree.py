"""A project's files as they are on disk."""

import os
import posixpath
import stat
from collections.abc import Callable, Collection
from functools import cache, cached_property, partial
from io import FileIO
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dectl.git.graph import open_graph
from dectl.git.repository import LINK_MODE, SUBMODULE_MODE, Repository, has_repository
from dectl.git.source import (
    check_size,
    in_dot_folder,
    is_document,
    link_as_text,
    link_to_nothing,
    missing_submodule,
    not_checked_out,
    outside_project,
    real_content,
    unreadable,
)
from dectl.git.walk import IgnoredByGit, IgnoreFiles, walk
from dectl.model.diagnostics import DectlError
from dectl.model.stamp import Commit

if TYPE_CHECKING:
    from dectl.git.stored import StoredFiles

_INDEX = ("ls-files", "--stage", "-v", "-z")
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored=matching", "--", ".")


class _Status(NamedTuple):
    changed: frozenset[str]
    ignored: frozenset[str]


class _IndexEntry(NamedTuple):
    mode: str
    sha: str
    is_watched: bool
    """False if `git status` is told not to look at it, as in a sparse checkout."""


class WorkingTree:
    """The folder at `root`, in Git or not. Git is asked once, when an answer is first needed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._real_root = root.resolve()
        self._root_prefix = _real_folder(self._real_root, "")
        self._real_folder = cache(partial(_real_folder, self._real_root))

    @cached_property
    def stored(self) -> "StoredFiles":
        from dectl.git.stored_on_disk import stored_on_disk  # few commands need it

        return stored_on_disk(self.root, self._repository)

    def paths(self) -> list[str]:
        if self._repository is None:
            return sorted(walk(self._real_root, IgnoreFiles()))
        on_disk = walk(self._real_root, IgnoredByGit(self._status.ignored))
        return sorted({*on_disk, *(path for path in self._missing if not in_dot_folder(path))})

    def read(self, path: str) -> bytes:
        if path.endswith("/"):
            self._refuse_if_missing(path)
        try:
            file = self._follow(path)
            info = os.stat(file)  # noqa: PTH116
            if not stat.S_ISREG(info.st_mode):
                raise unreadable(path, "it is not a regular file")
            check_size(path, info.st_size)
            with FileIO(file) as opened:
                data = opened.readall()
            if b"\n" not in data:  # it may be a link that Git checked out as a plain file
                self._refuse_if_missing(path)
            return real_content(path, data)
        except (FileNotFoundError, NotADirectoryError):
            self._refuse_if_missing(path)
            if (self._real_root / path).is_symlink():
                raise link_to_nothing(path) from None
            raise FileNotFoundError(path) from None
        except OSError as problem:
            raise unreadable(path, problem.strerror) from problem
        except ValueError as problem:
            raise unreadable(path, str(problem)) from problem

    def commit(self, without_objects: Collection[str] = ()) -> Commit | None:
        """The checked-out commit, which is dirty if a document differs from it.

        The files in `without_objects` declare nothing, and count only if Git tracks them.
        """
        if self._repository is None:
            return None
        with open_graph(self._repository) as graph:
            sha = graph.head()
        if sha is None:
            return None
        # A changed folder is a submodule, a nested repository or a link: it may hold documents.
        dirty = any(
            is_document(path) or (self.root / path).is_dir()
            for path in self.changed_paths
            if path not in without_objects or path in self._tracked
        )
        return Commit(sha, dirty)

    def is_uncommitted(self, path: str) -> bool:
        """Whether overwriting the file would lose something that no commit holds."""
        if not (self.root / path).exists():
            return False
        target = self._target(path)
        return target not in self._tracked or target in self.changed_paths

    def is_tracked(self, path: str) -> bool:
        """Whether Git tracks the file's content; for a link, that of its target."""
        return self._target(path) in self._tracked

    def _follow(self, path: str) -> str:
        """The file's real path, which must be inside the project.

        It is a string, because making a `Path` costs more than reading a small file.
        """
        folder, name = os.path.split(path)
        file = self._real_folder(folder) + name
        # The folder is resolved already, so only a link or a special name can lead elsewhere.
        if name in ("", ".", "..") or os.path.islink(file):  # noqa: PTH114
            file = os.path.realpath(file)
        if not (file + os.sep).startswith(self._root_prefix):
            raise outside_project(path)
        return file

    def _target(self, path: str) -> str:
        """Where `path` leads once its links are followed, relative to the project."""
        return posixpath.relpath(os.path.realpath(self._real_root / path), self._real_root)

    def _refuse_if_missing(self, path: str) -> None:
        target = self._target(path)
        for missing, refusal in self._missing.items():
            if missing == target or (missing.endswith("/") and f"{target}/".startswith(missing)):
                raise refusal(path)
        if path in self._missing:
            raise self._missing[path](path)

    @cached_property
    def _missing(self) -> dict[str, Callable[[str], DectlError]]:
        """The paths that Git tracks but did not check out, each with the error for reading it."""
        missing: dict[str, Callable[[str], DectlError]] = {}
        for path, entry in self._tracked.items():
            if entry.mode == SUBMODULE_MODE:
                if has_repository(folder := self._real_root / path):
                    missing |= {
                        f"{path}/{inner}": refusal
                        for inner, refusal in WorkingTree(folder)._missing.items()
                    }
                else:
                    missing[f"{path}/"] = missing_submodule
            elif not entry.is_watched and not os.path.lexists(self._real_root / path):
                may_be_folder = entry.mode == LINK_MODE and not is_document(path)
                missing[f"{path}/" if may_be_folder else path] = not_checked_out
            elif entry.mode == LINK_MODE:
                missing |= self._broken_link(path, entry)
        for link in (path for path, entry in self._tracked.items() if entry.mode == LINK_MODE):
            if (target := f"{self._target(link)}/") != f"{link}/":
                behind = {
                    inner: refusal for inner, refusal in missing.items() if inner.startswith(target)
                }
                missing |= {
                    f"{link}/{inner.removeprefix(target)}": refusal
                    for inner, refusal in behind.items()
                }
        return missing

    def _broken_link(self, path: str, entry: _IndexEntry) -> dict[str, Callable[[str], DectlError]]:
        """The entry for `_missing`, if a link leads to nothing or was checked out as a plain file.

        Otherwise it would be skipped as an unrelated file, and the objects behind it be pruned.
        """
        link = self._real_root / path
        if os.path.islink(link):  # noqa: PTH114
            is_inside = _real(link).is_relative_to(self._real_root)
            is_lost_folder = is_inside and not link.suffix and not os.path.exists(link)  # noqa: PTH110
            return {f"{path}/": link_to_nothing} if is_lost_folder else {}
        if not (self._repository and link.is_file()):
            return {}
        if path in self._status.changed:  # someone put a real file in its place
            return {}
        target = os.fsdecode(self._repository.run("cat-file", "blob", entry.sha))
        return {f"{path}/" if (link.parent / target).is_dir() else path: link_as_text}

    @cached_property
    def changed_paths(self) -> frozenset[str]:
        """The paths in the project's folder that differ from the commit and are not ignored.

        This includes edited documents that `git status` is told not to look at.
        """
        if self._repository is None:
            return frozenset()
        unwatched = {
            path: entry.sha
            for path, entry in self._tracked.items()
            if not entry.is_watched and entry.mode != LINK_MODE and is_document(path)
            if (self._real_root / path).is_file()
        }
        shas = self._repository.run("hash-object", "--", *unwatched).split() if unwatched else []
        edited = (p for p, sha in zip(unwatched, shas, strict=True) if sha.decode() != unwatched[p])
        return self._status.changed.union(edited)

    @cached_property
    def _repository(self) -> Repository | None:
        return Repository.find(self.root)

    @cached_property
    def _tracked(self) -> dict[str, _IndexEntry]:
        """The entries of Git's index, by path."""
        entries = {}
        for record in self._repository.records(*_INDEX) if self._repository else ():
            facts, _, path = record.partition("\t")
            tag, mode, sha, _ = facts.split()
            entries[path] = _IndexEntry(mode, sha, is_watched=tag.isupper() and tag != "S")
        return entries

    @cached_property
    def _status(self) -> _Status:
        prefix = self._repository.prefix if self._repository else ""
        records = self._repository.records(*_STATUS) if self._repository else ()
        entries = [(record[:2], record[3:].removeprefix(prefix)) for record in records]
        return _Status(
            changed=frozenset(path for state, path in entries if state != "!!"),
            ignored=frozenset(path for state, path in entries if state == "!!"),
        )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _real_folder(root: Path, path: str) -> str:
    """The folder's real path, ending in a separator."""
    return os.path.realpath(root / path).removesuffix(os.sep) + os.sep

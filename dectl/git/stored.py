"""Files as Git stores them, or would if they were committed, anywhere in the repository.

A file is identified by the hash of its stored content and by its executable bit. So file times and
the line endings of a checkout make no difference, and a working tree compares equal to its commit.
"""

import os
import posixpath
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from dectl.git.repository import LINK_MODE, MAX_LINKS, SUBMODULE_MODE
from dectl.model.diagnostics import DectlError


class StoredFile(NamedTuple):
    """A file, a link, or a submodule that this clone lacks."""

    mode: str
    sha: str
    read: Callable[[], bytes]
    is_tracked: bool = True
    """False for a file on disk that nobody has added to Git."""


Listing = Mapping[str, StoredFile | None]
"""Files by their paths from the top of the repository. None is a file that is not hashed yet."""


class FoundFile(NamedTuple):
    path: str
    """The file's path from the project's root, after following links."""
    stored: StoredFile


class StoredFiles:
    """Finds a repository's files, and follows its links.

    Public methods take paths from the project's root, which may begin with `..`.
    """

    def __init__(
        self,
        project_folder: str,
        list_area: Callable[[str], Listing],
        hash_files: Callable[[list[str]], Mapping[str, StoredFile]] = lambda _: {},
    ) -> None:
        """All arguments use paths from the top of the repository.

        `project_folder` is empty, or ends in a slash. `list_area` lists everything at or below a
        path. `hash_files` hashes the files that `list_area` listed as None.
        """
        self._list, self._hash = list_area, hash_files
        self._project_folder = project_folder
        self._areas: dict[str, tuple[Listing, list[str]]] = {}

    def below(self, path: str) -> dict[str, FoundFile]:
        """The files in a folder by their paths in it, or a lone file under the name "".

        Links are followed, so every result is a regular file. Raises if one cannot be followed.
        """
        if posixpath.isabs(path):
            raise outside_repository(path)
        return dict(self._walk(self._real(self._project_folder + path, path), ()))

    @property
    def areas_outside(self) -> list[str]:
        """The folders and files outside the project that were looked at, from the top."""
        return [area for area in self._areas if not f"{area}/".startswith(self._project_folder)]

    def _walk(self, real: str, links: tuple[str, ...]) -> Iterator[tuple[str, FoundFile]]:
        """Yield the files at or below `real`, which was reached by way of `links`."""
        for path, file in self._at_or_below(real).items():
            name, shown = path.removeprefix(real).removeprefix("/"), self._from_root(path)
            if file.mode == SUBMODULE_MODE:
                raise _missing_submodule(shown)
            if file.mode != LINK_MODE:
                yield name, FoundFile(shown, file)
                continue
            if path in links:
                raise _bad_link(f"the link {shown} leads to a folder that holds it")
            behind = dict(self._walk(self._real(path, shown), (*links, path)))
            if not behind:
                raise _bad_link(f"the link {shown} leads to nothing, or to what Git ignores")
            for rest, target in behind.items():
                yield posixpath.join(name, rest).removesuffix("/"), target

    def _real(self, path: str, shown: str) -> str:
        """Where a path from the top leads once its links are followed."""
        steps: list[str] = []
        pending, links = path.split("/"), 0
        while pending:
            step = pending.pop(0)
            if step == ".." and not steps:
                raise outside_repository(shown)
            if step == "..":
                steps.pop()
            elif step not in ("", "."):
                file = self._file("/".join([*steps, step]))
                if file and file.mode == SUBMODULE_MODE:
                    raise _missing_submodule(shown)
                if not file or file.mode != LINK_MODE:
                    steps.append(step)
                elif (links := links + 1) > MAX_LINKS:
                    raise _bad_link(f"{shown} is a loop of links")
                elif posixpath.isabs(target := os.fsdecode(file.read())):
                    raise outside_repository(shown)
                else:
                    pending[:0] = target.split("/")
        return "/".join(steps)

    def _file(self, path: str) -> StoredFile | None:
        if self._project_folder.startswith(f"{path}/"):
            return None  # a folder above the project, which need not be listed
        listing, _ = self._area_of(path)
        if path not in listing:
            return None
        return listing[path] or self._hash([path])[path]

    def _at_or_below(self, path: str) -> dict[str, StoredFile]:
        listing, paths = self._area_of(path)
        if path in listing:
            paths = [path]
        elif path:  # "0" sorts right after "/", so this slice is the folder's content
            paths = paths[bisect_left(paths, f"{path}/") : bisect_left(paths, f"{path}0")]
        unhashed = [file for file in paths if listing[file] is None]
        hashed = self._hash(unhashed) if unhashed else {}
        return {file: listing[file] or hashed[file] for file in paths}

    def _area_of(self, path: str) -> tuple[Listing, list[str]]:
        """The listing that holds a path, and its sorted paths.

        The repository may be huge, so only the project and the needed folders beside it are listed.
        """
        area = self._project_folder.removesuffix("/")
        if not f"{path}/".startswith(self._project_folder):
            shared = posixpath.commonpath([path, area])
            depth = shared.count("/") + 1 if shared else 0
            area = "/".join(path.split("/")[: depth + 1])
        if area not in self._areas:
            listing = self._list(area)
            self._areas[area] = listing, sorted(listing)
        return self._areas[area]

    def _from_root(self, path: str) -> str:
        if path.startswith(self._project_folder):
            return path.removeprefix(self._project_folder)
        return posixpath.relpath(f"/{path}", f"/{self._project_folder}")


def outside_repository(path: str) -> DectlError:
    hint = "Move the files into the repository, and name them by a relative path."
    return DectlError.of("outside-repository", f"{path} leads outside the repository", hint=hint)


def _missing_submodule(path: str) -> DectlError:
    message = f"the submodule with {path} is not checked out, or lacks the commit"
    return DectlError.of(
        "unreadable", message, hint="Run `git submodule update --init --recursive`."
    )


def _bad_link(message: str) -> DectlError:
    return DectlError.of("unreadable", message, hint="Correct the link, or remove it.")

"""A project's files as a commit holds them, read without a checkout."""

import copy
import io
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, Self

from dectl.git.project_folder import folder_at
from dectl.git.repository import (
    LINK_MODE,
    MAX_LINKS,
    SUBMODULE_MODE,
    Repository,
    has_repository,
    literal,
)
from dectl.git.source import (
    CONFIG_FILE,
    MAX_FILE_BYTES,
    check_size,
    in_dot_folder,
    is_document,
    missing_submodule,
    outside_project,
    real_content,
    unreadable,
)
from dectl.git.stored import Listing, StoredFile, StoredFiles
from dectl.git.walk import IgnoreFiles, walk
from dectl.model.diagnostics import DectlError
from dectl.model.stamp import Commit


class Blob(NamedTuple):
    """One version of a file or a link, as Git stores it."""

    repository: Repository
    sha: str
    size: int
    mode: str

    @property
    def is_link(self) -> bool:
        return self.mode == LINK_MODE


class CommitTree:
    """The project at `root` as it was at `ref`, wherever its folder was then."""

    def __init__(self, root: Path, ref: str, cache: dict[str, bytes] | None = None) -> None:
        """Trees that are given the same `cache` of contents by hash fetch each file only once."""
        self.root, self.ref = root, ref
        self._cache = {} if cache is None else cache
        self._paths: list[str] | None = None
        self._real_root = root.resolve()
        self._repository = repository = Repository.require(root)
        self._sha = repository.resolve(ref)
        self.folder = folder = folder_at(repository, self._sha)
        self.old_folder = None if folder == repository.prefix else folder
        """The project's folder in this commit, from the top; None if it is the same as today."""
        tree = [self._sha] if self.old_folder is None else ["--full-tree", f"{self._sha}:{folder}"]
        listed = dict(_list_blobs(repository, tree))
        self._blobs = {path: blob for path, blob in listed.items() if blob}
        self._missing = [path for path, blob in listed.items() if not blob]
        if not listed:
            raise DectlError.of(
                "not-in-commit",
                f'{root} has no files at "{ref}".',
                hint="Choose a commit made after the project was added.",
            )

    def with_changes(self, ref: str, sha: str, changed: Mapping[str, Blob | None]) -> Self | None:
        """Build another commit's tree from this one and the files that differ (None if deleted).

        Return None if this tree lacks content or a dectl.yaml: the other must then be read whole.
        """
        if self._missing or CONFIG_FILE not in self._blobs:
            return None
        tree = copy.copy(self)
        tree.ref, tree._sha = ref, sha
        vars(tree).pop("stored", None)
        tree._blobs = self._blobs | {path: blob for path, blob in changed.items() if blob}
        for path, blob in changed.items():
            if not blob:
                del tree._blobs[path]
        if not all(self._is_regular_file(path) and tree._is_regular_file(path) for path in changed):
            tree._paths = None
        return tree

    @cached_property
    def stored(self) -> StoredFiles:
        return StoredFiles(self.folder, self._list_stored)

    def paths(self) -> list[str]:
        if self._paths is None:
            self._paths = sorted(p for p in self._walk("", frozenset()) if not in_dot_folder(p))
        return list(self._paths)

    def read(self, path: str) -> bytes:
        target = path if self._is_regular_file(path) else self._follow(path)
        if target is None:
            raise outside_project(path)
        for missing in self._missing:
            if missing == target:
                raise unreadable(path, "the repository lacks its content", "Run `git fsck`.")
            if missing.endswith("/") and f"{target}/".startswith(missing):
                raise missing_submodule(path)
        if blob := self._blobs.get(target):
            check_size(path, blob.size)
            if blob.sha in self._contents:
                return real_content(path, self._contents[blob.sha])
            return real_content(path, blob.repository.run("cat-file", "blob", blob.sha))
        if self._is_folder(target):
            raise unreadable(path, "it is not a regular file")
        if path in self._blobs:
            raise unreadable(path, "it is a link to nothing")
        raise FileNotFoundError(path)

    def commit(self) -> Commit:
        return Commit(self._sha)

    def _list_stored(self, area: str) -> Listing:
        listed: Iterable[tuple[str, Blob | None]]
        if area == self.folder.removesuffix("/"):
            own = self._blobs | dict.fromkeys(self._missing)
            listed = ((self.folder + path, blob) for path, blob in own.items())
        else:
            listed = _list_blobs(self._repository.from_top(), [self._sha, "--", literal(area)])
        return {
            path.removesuffix("/"): StoredFile(blob.mode, blob.sha, partial(self._read_blob, blob))
            if blob
            else StoredFile(SUBMODULE_MODE, "", bytes)
            for path, blob in listed
        }

    def _read_blob(self, blob: Blob) -> bytes:
        content = self._cache.get(blob.sha)
        if content is None:
            content = blob.repository.run("cat-file", "blob", blob.sha)
        if blob.size <= MAX_FILE_BYTES:
            self._cache[blob.sha] = content
        return content

    def _walk(self, folder: str, above: frozenset[str]) -> Iterator[str]:
        """The files under `folder`, which is empty or ends in a slash, relative to it."""
        yield from (path.removeprefix(folder) for path in self._missing if path.startswith(folder))
        for path in self._blobs:
            if not path.startswith(folder):
                continue
            name = path.removeprefix(folder)
            try:
                target = self._follow(path) if self._is_link(path) else path
            except DectlError:
                target = path  # a loop of links; reading it says so
            if target is None and (self.root / path).is_dir():
                # A link to a folder outside the project. List its files, so reading them fails.
                outside = walk(
                    self._real_root, IgnoreFiles(), f"{path}/", frozenset([self._real_root])
                )
                yield from (file.removeprefix(folder) for file in outside)
            elif target is None or not self._is_folder(target):
                yield name
            elif target and not any(link.startswith(f"{target}/") for link in {path, *above}):
                yield from (f"{name}/{file}" for file in self._walk(f"{target}/", above | {path}))

    def _follow(self, path: str) -> str | None:
        """Where `path` leads once its links are followed; None if that is outside the project."""
        place, pending, links = self._real_root, list(Path(path).parts), 0
        while pending:
            place = Path(posixpath.normpath(place / pending.pop(0)))
            inside = posixpath.relpath(place, self._real_root)
            if self._is_link(inside):
                links += 1
                if links > MAX_LINKS:
                    raise unreadable(path, "it is a loop of links")
                pending[:0] = Path(os.fsdecode(self._contents[self._blobs[inside].sha])).parts
                place = place.parent
        if not place.is_relative_to(self._real_root):
            return None
        return "/".join(place.relative_to(self._real_root).parts)

    def _is_regular_file(self, path: str) -> bool:
        return path in self._blobs and not self._blobs[path].is_link

    def _is_link(self, path: str) -> bool:
        return path in self._blobs and self._blobs[path].is_link

    def _is_folder(self, path: str) -> bool:
        if path in self._blobs:
            return False
        return not path or any(
            file.startswith(f"{path}/") for file in (*self._blobs, *self._missing)
        )

    @cached_property
    def _contents(self) -> dict[str, bytes]:
        wanted = (blob for path, blob in self._blobs.items() if is_prefetched(path, blob))
        self._cache |= fetch_contents(blob for blob in wanted if blob.sha not in self._cache)
        return self._cache


def is_prefetched(path: str, blob: Blob) -> bool:
    """Whether a file is fetched in one batch with the others, as documents and links are."""
    return blob.is_link or (is_document(path) and blob.size <= MAX_FILE_BYTES)


def fetch_contents(blobs: Iterable[Blob]) -> dict[str, bytes]:
    """The content of each blob by its hash, read with one command for each repository."""
    wanted = defaultdict(list)
    for blob in blobs:
        wanted[blob.repository].append(blob)
    contents = {}
    for repository, its_blobs in wanted.items():
        batch = io.BytesIO(
            repository.run("cat-file", "--batch", lines=[blob.sha for blob in its_blobs])
        )
        for blob in its_blobs:
            batch.readline()  # the header
            contents[blob.sha] = batch.read(blob.size)
            batch.readline()
    return contents


def _list_blobs(
    repository: Repository, tree: list[str], prefix: str = ""
) -> Iterator[tuple[str, Blob | None]]:
    """Each path in a tree and its submodules, with its blob; None if this clone lacks that."""
    for record in repository.records("ls-tree", "-r", "-z", "--long", *tree):
        facts, _, name = record.partition("\t")
        mode, _, entry, size = facts.split()
        path = prefix + name
        if mode != SUBMODULE_MODE:
            yield path, Blob(repository, entry, int(size), mode) if size.isdigit() else None
            continue
        folder = repository.folder / name
        submodule = Repository(folder, folder)
        if has_repository(folder) and submodule.ask("cat-file", "-e", entry) is not None:
            yield from _list_blobs(submodule, [entry], f"{path}/")
        else:
            yield f"{path}/", None

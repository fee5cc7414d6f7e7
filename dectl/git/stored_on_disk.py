"""A working tree's files as Git would store them if all were committed. Git is not changed."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from dectl.git.repository import (
    EXECUTABLE_MODE,
    FILE_MODE,
    SHA1_LENGTH,
    SUBMODULE_MODE,
    Repository,
    has_repository,
    literal,
)
from dectl.git.stored import Listing, StoredFile, StoredFiles, outside_repository
from dectl.git.walk import IgnoreFiles, walk
from dectl.model.diagnostics import DectlError

_CHANGED = ("ls-files", "-z", "--modified", "--others", "--exclude-standard")
_HASH_INTO_INDEX = ("update-index", "--add", "--replace", "--info-only", "--")
# Without these, Git may refuse mixed line endings, write into .git, or run a hook.
_ONLY_HASH = ("core.safecrlf=false", "core.splitIndex=false", f"core.hooksPath={os.devnull}")
_PATHS_PER_COMMAND = 500


def stored_on_disk(root: Path, repository: Repository | None) -> StoredFiles:
    files = _Checkout(repository) if repository else _PlainFolder(root)
    return StoredFiles(repository.prefix if repository else "", files.list_area, files.hash_files)


class _Checkout:
    """The files of a clone that Git tracks or does not ignore, with its submodules'."""

    def __init__(self, repository: Repository) -> None:
        self._top = repository.from_top()
        self._unhashed: dict[str, tuple[Repository, str]] = {}
        """For each changed or new file, its repository and its path within that repository."""
        self._untracked: set[str] = set()

    def list_area(self, area: str) -> Listing:
        return dict(self._list_repository(self._top, area, ""))

    def _list_repository(
        self, repository: Repository, area: str, prefix: str
    ) -> Iterator[tuple[str, StoredFile | None]]:
        indexed = _index(repository, literal(area))
        changed = {path.rstrip("/") for path in repository.records(*_CHANGED, "--", literal(area))}
        for path in indexed.keys() | changed:
            is_submodule = path in indexed and indexed[path].mode == SUBMODULE_MODE
            if not (is_submodule or path in changed):
                yield prefix + path, indexed[path]
                continue
            place = repository.top / path
            if place.parent != place.parent.resolve():
                continue  # a link has taken the place of its folder
            if place.is_symlink() or place.is_file():
                self._unhashed[prefix + path] = repository, path
                if path not in indexed:
                    self._untracked.add(prefix + path)
                yield prefix + path, None
            elif has_repository(place):
                yield from self._list_repository(Repository(place, place), "", f"{prefix}{path}/")
            elif is_submodule:
                yield prefix + path, indexed[path]

    def hash_files(self, paths: list[str]) -> Mapping[str, StoredFile]:
        full_paths: dict[Repository, dict[str, str]] = defaultdict(dict)
        for path in paths:
            repository, own_path = self._unhashed[path]
            full_paths[repository][own_path] = path
        hashed = {}
        for repository, by_own_path in full_paths.items():
            for own_path, file in _as_if_added(repository, by_own_path).items():
                path = by_own_path[own_path]
                hashed[path] = file._replace(is_tracked=path not in self._untracked)
        return hashed


class _PlainFolder:
    """The files of a project that is in no repository, without what a .gitignore names."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()

    def list_area(self, area: str) -> Listing:
        return dict.fromkeys(walk(self._root, IgnoreFiles(), with_dot_folders=True))

    def hash_files(self, paths: list[str]) -> Mapping[str, StoredFile]:
        return {path: self._hash_file(path) for path in paths}

    def _hash_file(self, path: str) -> StoredFile:
        file = Path(os.path.realpath(self._root / path))
        if not file.is_relative_to(self._root):
            raise outside_repository(path)
        sha = _blob_hash(_read(file), "sha1")

        def read() -> bytes:
            if _blob_hash(data := _read(file), "sha1") != sha:
                raise _changed_meanwhile(path)
            return data

        is_executable = file.stat().st_mode & stat.S_IXUSR
        return StoredFile(
            EXECUTABLE_MODE if is_executable else FILE_MODE, sha, read, is_tracked=False
        )


def _index(
    repository: Repository, *paths: str, environ: Mapping[str, str] | None = None
) -> dict[str, StoredFile]:
    files = {}
    for record in repository.records("ls-files", "--stage", "-z", "--", *paths, environ=environ):
        facts, _, path = record.partition("\t")
        mode, sha, _ = facts.split()
        files[path] = StoredFile(mode, sha, partial(_content, repository, path, sha))
    return files


def _as_if_added(repository: Repository, paths: Collection[str]) -> dict[str, StoredFile]:
    """What `git add` would store for these files, found with a copy of the index.

    `git hash-object` would not do: how Git treats line endings and modes depends on the index.
    """
    index = os.fsdecode(repository.run("rev-parse", "--git-path", "index")).removesuffix("\n")
    files: dict[str, StoredFile] = {}
    ordered = sorted(paths)
    with tempfile.TemporaryDirectory(prefix="dectl-index-") as folder:
        environ = {"GIT_INDEX_FILE": f"{folder}/index"}
        with suppress(FileNotFoundError):  # nothing was ever added
            shutil.copy2(repository.top / index, environ["GIT_INDEX_FILE"])
        for start in range(0, len(ordered), _PATHS_PER_COMMAND):
            batch = ordered[start : start + _PATHS_PER_COMMAND]
            repository.run(*_HASH_INTO_INDEX, *batch, environ=environ, config=_ONLY_HASH)
            files |= _index(repository, *map(literal, batch), environ=environ)
    return files


def _content(repository: Repository, path: str, sha: str) -> bytes:
    """The content that was hashed, with its stored line endings.

    A file that passes through a filter, such as Git LFS or git-crypt, is taken as checked out.
    """
    file, algorithm = repository.top / path, "sha1" if len(sha) == SHA1_LENGTH else "sha256"
    if os.path.lexists(file):
        data = os.fsencode(file.readlink()) if file.is_symlink() else _read(file)
        for candidate in (data, data.replace(b"\r\n", b"\n")):
            if _blob_hash(candidate, algorithm) == sha:
                return candidate
        if repository.ask("hash-object", "--", path) == sha:
            return data
    if repository.ask("cat-file", "-e", sha) is None:
        raise _changed_meanwhile(path)
    return repository.run("cat-file", "blob", sha)  # as for a file outside a sparse checkout


def _blob_hash(data: bytes, algorithm: str) -> str:
    digest = hashlib.new(algorithm, b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


def _read(file: Path) -> bytes:
    try:
        if stat.S_ISREG(file.stat().st_mode):
            return file.read_bytes()
        reason: str | None = "it is not a regular file"
    except OSError as problem:
        reason = problem.strerror
    raise DectlError.of("unreadable", f"cannot read {file}: {reason}")


def _changed_meanwhile(path: str) -> DectlError:
    message = f"{path} changed after its source tag was worked out"
    return DectlError.of("changed-meanwhile", message, hint="Run the command again.")

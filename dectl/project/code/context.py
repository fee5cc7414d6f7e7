"""Which files make up a function's build context, and where each lies in it."""

import codecs
import hashlib
import json
import os
import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from dectl.git.repository import EXECUTABLE_MODE
from dectl.git.source import is_lfs_pointer
from dectl.git.stored import FoundFile, StoredFiles, outside_repository
from dectl.model.diagnostics import DectlError, Location
from dectl.model.files.build import ContextFile, FunctionCode
from dectl.model.files.desired import Declared

_CUSTOM_DEPS = "customDeps"
_BUILD_LOG = "build.log"

Context = dict[str, FoundFile]
"""Files by their paths in the build context."""


class BuildContexts:
    """Finds each function's files. Methods raise `DectlError` if its code cannot be used."""

    def __init__(self, stored: StoredFiles, is_left_out: Callable[[str], bool]) -> None:
        """`is_left_out` takes a path from the project's root, and says if that is not code."""
        self._stored = stored
        self._is_left_out = is_left_out
        self._folders: dict[str, Context] = {}

    def fingerprint(self, function: Declared) -> str:
        """A hash of the context: each file's path in it, its content and its executable bit."""
        files = [
            (path, file.stored.sha, file.stored.mode == EXECUTABLE_MODE)
            for path, file in sorted(self._context(function).items())
        ]
        return hashlib.sha256(json.dumps(files).encode()).hexdigest()

    def files(self, function: Declared) -> Iterator[ContextFile]:
        context = self._context(function)
        return (_read(path, context[path]) for path in sorted(context))

    def _context(self, function: Declared) -> Context:
        code = function.code
        assert code, "only functions have code"
        with _reported_at(partial(function.locate, ("source",))):
            context = dict(self._own_files(code))
        for index, path in enumerate(code.include):
            with _reported_at(partial(function.locate, ("build", "include", index))):
                self._put_beside_handler(path, context)
        if _CUSTOM_DEPS in context:
            self._add_custom_deps(code, context)
        return context

    def _own_files(self, code: FunctionCode) -> Context:
        files = self._below(code.folder)
        if not files or "" in files:
            message = f"{code.folder} is not a folder of code, or Git ignores all of it"
            hint = "Set `source` to the function's folder or its .py file, relative to this file."
            raise DectlError.of("missing-source", message, hint=hint)
        return files

    def _put_beside_handler(self, path: str, context: Context) -> str:
        """Add a folder or a file to the context, under its own name. Return that name."""
        name, files = posixpath.basename(path), self._below(path)
        if name in (".", ".."):
            message, hint = f"{path} holds the project itself", "Name a folder of code."
            raise DectlError.of("bad-value", message, hint=hint)
        if not files:
            message = f"{path} does not exist, or Git ignores all of it"
            hint = "Write the path relative to this file."
            raise DectlError.of("missing-source", message, hint=hint)
        placed = {f"{name}/{rest}".removesuffix("/"): file for rest, file in files.items()}
        existing = {at: file for at, file in context.items() if at.partition("/")[0] == name}
        if existing and existing != placed:
            message = f"{path} cannot lie beside the handler, where there is another {name}"
            raise DectlError.of("name-clash", message, hint="Rename or remove one of them.")
        context |= placed
        return name

    def _add_custom_deps(self, code: FunctionCode, context: Context) -> None:
        """Add the libraries that customDeps names outside the folder, and rewrite its paths."""
        listing = context[_CUSTOM_DEPS]
        written = os.fsdecode(listing.stored.read().removeprefix(codecs.BOM_UTF8)).splitlines()
        lines = list(written)
        for index, line in enumerate(map(str.strip, written)):
            path = posixpath.normpath(line)
            with _reported_at(partial(Location, listing.path, index + 1)):
                if posixpath.isabs(path):
                    raise outside_repository(path)
                if path.partition("/")[0] == ".." and not line.startswith("#"):
                    library = posixpath.normpath(posixpath.join(code.folder, path))
                    lines[index] = f"./{self._put_beside_handler(library, context)}"
        if lines != written:
            content = os.fsencode("".join(f"{line}\n" for line in lines))
            context[_CUSTOM_DEPS] = listing._replace(
                stored=listing.stored._replace(read=lambda: content)
            )

    def _below(self, path: str) -> Context:
        if path not in self._folders:
            self._folders[path] = {
                name: file
                for name, file in self._stored.below(path).items()
                if not (_is_by_product(name) or (name and self._is_left_out(file.path)))
            }
        return self._folders[path]


def _is_by_product(path: str) -> bool:
    """Whether a builder or Python wrote the file."""
    *folders, name = path.split("/")
    return name == _BUILD_LOG or "__pycache__" in folders


def _read(path: str, file: FoundFile) -> ContextFile:
    content = file.stored.read()
    if is_lfs_pointer(content):
        message = f"{file.path} is a Git LFS pointer, not the file"
        raise DectlError.of("unreadable", message, Location(file.path), "Run `git lfs pull`.")
    untracked_path = None if file.stored.is_tracked else file.path
    return ContextFile(path, content, file.stored.mode == EXECUTABLE_MODE, untracked_path)


@contextmanager
def _reported_at(locate: Callable[[], Location]) -> Iterator[None]:
    """Give errors of the block a location. `locate` is slow, so it is called only on an error."""
    try:
        yield
    except DectlError as problem:
        raise DectlError(
            replace(diagnostic, location=locate()) for diagnostic in problem.diagnostics
        ) from None

"""Reading and parsing a large project's files on another core, while this one checks them.

Only a shortcut: whatever the second process does not deliver is parsed here, errors included.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from dectl.git import Source, WorkingTree
from dectl.model.diagnostics import DectlError
from dectl.project.documents.files import Written, read_documents
from dectl.project.documents.parsing import NodeReader

FEWEST_FILES = 2_000
"""Fewer are parsed in little more time than a process takes to start."""

_BATCH = 50
_PIPE_BYTES = 1024**2
# It imports from where this process does, and never from the project's folder.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"

_Batch = dict[str, list[Written] | None]


class Ahead:
    """Hands out the documents of `paths`, soonest if they are asked for in that order."""

    def __init__(self, source: Source, paths: Sequence[str]) -> None:
        self._source, self._paths = source, paths
        self._process: subprocess.Popen[bytes] | None = None
        self._awaited: set[str] = set()
        self._ready: _Batch = {}

    def __enter__(self) -> Self:
        is_on_disk = type(self._source) is WorkingTree  # a subclass may hold unsaved edits
        can_start = sys.executable and _usable_cores() > 1
        if len(self._paths) >= FEWEST_FILES and is_on_disk and can_start:
            with suppress(OSError):
                self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._awaited.clear()
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()

    def take(self, path: str) -> list[Written] | None:
        """None if the caller must parse the file."""
        while path in self._awaited:
            assert self._process
            assert self._process.stdout
            try:
                batch: _Batch = pickle.load(self._process.stdout)
            except Exception:  # it ended, or Python printed something else as it started
                self._awaited.clear()
            else:
                self._ready |= batch
                self._awaited.difference_update(batch)
        return self._ready.pop(path, None)

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-c", _PROGRAM, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pipesize=_PIPE_BYTES,
        )
        assert self._process.stdin
        with self._process.stdin as requests:
            pickle.dump((os.fspath(self._source.root), self._paths), requests)
        self._awaited = set(self._paths)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):  # a container may have one of the machine's many
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def serve() -> None:
    root, paths = pickle.load(sys.stdin.buffer)
    tree = WorkingTree(Path(root))
    for start in range(0, len(paths), _BATCH):
        batch = {path: _plainly_parsed(tree, path) for path in paths[start : start + _BATCH]}
        pickle.dump(batch, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _plainly_parsed(tree: WorkingTree, path: str) -> list[Written] | None:
    """What aliases add counts towards a limit of the whole project, which only the caller sees."""
    reader = NodeReader()
    documents = None
    with suppress(DectlError):
        documents = read_documents(tree, path, reader=reader)
    return None if reader.aliased else documents

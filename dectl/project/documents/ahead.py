"""Parsing a large project's files on another core, while this one checks them.

Only a shortcut: whatever the second process does not deliver is parsed here, errors included.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Self

from dectl.git import Source
from dectl.model.diagnostics import DectlError
from dectl.project.documents.files import Written, parse_documents
from dectl.project.documents.parsing import NodeReader

FEWEST_FILES = 2_000
"""Fewer are parsed in little more time than a process takes to start."""

_BATCH = 50
_PIPE_BYTES = 1024**2
_MOST_BYTES = 16 * 1024**2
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
        if len(self._paths) >= FEWEST_FILES and sys.executable and (os.cpu_count() or 1) > 1:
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
            except (EOFError, pickle.UnpicklingError):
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
        files = dict(self._contents())
        assert self._process.stdin
        with self._process.stdin as requests:
            pickle.dump(files, requests)
        self._awaited = set(files)

    def _contents(self) -> Iterator[tuple[str, bytes]]:
        size = 0
        for path in self._paths:
            try:
                data = self._source.read(path)
            except (DectlError, FileNotFoundError):
                continue
            if (size := size + len(data)) > _MOST_BYTES:
                return
            yield path, data


def serve() -> None:
    files = list(pickle.load(sys.stdin.buffer).items())
    for start in range(0, len(files), _BATCH):
        batch = {path: _plainly_parsed(path, data) for path, data in files[start : start + _BATCH]}
        pickle.dump(batch, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _plainly_parsed(path: str, data: bytes) -> list[Written] | None:
    """What aliases add counts towards a limit of the whole project, which only the caller sees."""
    reader = NodeReader()
    documents = None
    with suppress(DectlError):
        documents = parse_documents(path, data, reader=reader)
    return None if reader.aliased else documents

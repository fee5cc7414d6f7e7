"""Clusters that many tests start from, each built once in a process and then copied."""

import hashlib
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from dectl.simulator import Simulator
from support.clock import START
from support.recorder import Request

_SQLITE_HEADER = 100  # holds counters, which a copy changes


@dataclass(frozen=True)
class Snapshot:
    """What an apply left behind."""

    database: sqlite3.Connection
    requests: list[Request]
    names: dict[str, str]
    seconds: float


@cache
def empty_database():
    """A new one has random keys, so no two clusters would ever be in the same state."""
    with TemporaryDirectory() as folder:
        Simulator(file := Path(folder, "cluster.db"), now=lambda: START).close()
        return file.read_bytes()


def copy_of(file):
    with closing(sqlite3.connect(file)) as database:
        database.backup(copy := sqlite3.connect(":memory:"))
    return copy


def restore(copy, file):
    with closing(sqlite3.connect(file)) as database:
        copy.backup(database)


def digest_of_database(file):
    with closing(sqlite3.connect(file)) as database:
        return hashlib.sha256(database.serialize()[_SQLITE_HEADER:]).digest()


def digest_of_files(folder):
    """Git's index is listed rather than read, since it holds the times of the files."""
    digest, index = hashlib.sha256(), folder.root / ".git/index"
    for path in sorted(folder.root.rglob("*")):
        if path == index:
            digest.update(folder.git("ls-files", "--stage").encode())
        elif path.is_file():
            digest.update(repr((path.relative_to(folder.root), path.read_bytes())).encode())
    return digest.digest()

"""The database: its format, and transactions that are safe across threads and processes."""

import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from queue import Empty, SimpleQueue

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_random

from dectl.simulator.errors import SimulatorError
from dectl.simulator.state.store import ADDED_TABLES, TABLES, Store

APPLICATION_ID = int.from_bytes(b"dctl")
FORMAT_VERSION = 1
LOCK_WAIT_SECONDS = 60


class Database:
    """A pool of connections to one database."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._idle: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        # Threads queue here, since SQLite's own lock is waited for by polling.
        self._writer = threading.Lock()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._prepare()
        except (OSError, sqlite3.Error, SimulatorError) as error:
            self.close()
            raise SimulatorError(
                f"{path}: cannot be used as the simulator's state: {error}. "
                "Choose another path, or remove the file to start again."
            ) from error

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Store]:
        """One consistent view; a write is all or nothing, and a read blocks nobody."""
        with self._writer if write else nullcontext(), self._connection() as connection, connection:
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield Store(connection)

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._idle.get_nowait()
        except Empty:
            connection = sqlite3.connect(
                self._path, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.create_function("regexp", 2, _matches, deterministic=True)
        try:
            yield connection
        finally:
            self._idle.put(connection)

    def _prepare(self) -> None:
        with self._connection() as connection, connection:
            if _is_blank(connection):
                _use_write_ahead_log(connection)
                connection.execute("BEGIN IMMEDIATE")
                if _is_blank(connection):  # Another process may have got here first.
                    for statement in TABLES:
                        connection.execute(statement)
                    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            (application,) = connection.execute("PRAGMA application_id").fetchone()
            (version,) = connection.execute("PRAGMA user_version").fetchone()
        if application != APPLICATION_ID:
            raise SimulatorError("it is another program's database")
        if version != FORMAT_VERSION:
            raise SimulatorError(
                f"it has format {version} and this dectl reads format {FORMAT_VERSION}, "
                "so it needs a newer dectl"
            )
        with self._connection() as connection:
            for statement in ADDED_TABLES:
                connection.execute(statement)


def _matches(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text))


def _is_blank(connection: sqlite3.Connection) -> bool:
    return not connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()


# SQLite does not wait for the lock that this one statement needs.
@retry(
    retry=retry_if_exception_type(sqlite3.OperationalError),
    wait=wait_random(0, 0.05),
    stop=stop_after_delay(5),
    reraise=True,
)
def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA journal_mode = WAL").fetchall()

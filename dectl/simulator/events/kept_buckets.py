"""Buckets that last from one command to the next, in the simulator's database."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from dectl.simulator.errors import SimulatorError
from dectl.simulator.events.buckets import Buckets
from dectl.simulator.events.objects import Object
from dectl.simulator.state.database import Database
from dectl.simulator.state.store import Store

LARGEST_KEPT = 900_000_000
"""SQLite refuses a row of a gigabyte."""

Objects = dict[tuple[str, str], list[Object]]
"""The versions of each object, oldest first, by its bucket and key."""


@contextmanager
def kept_buckets(database: Database) -> Iterator[Buckets]:
    """Load the buckets, and save them afterwards.

    They are saved even if the block fails, because the events that their changes fired are too.
    """
    with Buckets() as buckets:
        with database.transaction() as store:
            before = _load(store, buckets)
        try:
            yield buckets
        finally:
            with database.transaction(write=True) as store:
                too_large = _save(store, buckets, before)
        if too_large:
            raise SimulatorError(
                f"Not kept for the next command: {', '.join(too_large)}. "
                f"The limit is {LARGEST_KEPT // 10**6} MB an object; `dectl dev` has none."
            )


# Names are stored as JSON, since SQLite takes no text that is not valid Unicode.
def _load(store: Store, buckets: Buckets) -> Objects:
    run = store.connection.execute
    buckets.create(*(json.loads(name) for (name,) in run("SELECT name FROM buckets")))
    for name, status in run("SELECT * FROM bucket_versioning"):
        buckets.set_versioning(json.loads(name), status)
    older = run("SELECT bucket, key, fields, content FROM bucket_older_versions ORDER BY rowid")
    objects: Objects = {}
    for bucket, key, fields, content in [*older, *run("SELECT * FROM bucket_objects")]:
        place = json.loads(bucket), json.loads(key)
        stored = Object(**json.loads(fields), content=content)
        objects.setdefault(place, []).append(stored)
        buckets.store(*place, stored)
    return objects


def _save(store: Store, buckets: Buckets, before: Objects) -> list[str]:
    """Save what has changed, and return the objects that are too large to keep."""
    run, too_large, gone = store.connection.execute, [], set(before)
    run("DELETE FROM buckets")
    run("DELETE FROM bucket_versioning")
    for bucket in buckets.names():
        run("INSERT INTO buckets VALUES (?)", [json.dumps(bucket)])
        if status := buckets.versioning(bucket):
            run("INSERT INTO bucket_versioning VALUES (?, ?)", [json.dumps(bucket), status])
        for key, versions in buckets.versions(bucket):
            gone.discard((bucket, key))
            if any(len(version.content) > LARGEST_KEPT for version in versions):
                too_large.append(f"{bucket}/{key}")
                versions = [version for version in versions if len(version.content) <= LARGEST_KEPT]
            if versions != before.get((bucket, key)):
                _replace_rows(store, bucket, key, versions)
    for bucket, key in gone:
        _replace_rows(store, bucket, key, [])
    return too_large


def _replace_rows(store: Store, bucket: str, key: str, versions: list[Object]) -> None:
    run, names = store.connection.execute, [json.dumps(bucket), json.dumps(key)]
    for table, rows in ("bucket_older_versions", versions[:-1]), ("bucket_objects", versions[-1:]):
        run(f"DELETE FROM {table} WHERE bucket = ? AND key = ?", names)
        for stored in rows:
            fields = {name: value for name, value in vars(stored).items() if name != "content"}
            row = [*names, json.dumps(fields), stored.content]
            run(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", row)

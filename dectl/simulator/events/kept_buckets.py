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

Objects = dict[tuple[str, str], Object]


@contextmanager
def kept_buckets(database: Database) -> Iterator[Buckets]:
    """What is changed is saved even if the block fails, as the events that it fired are."""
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
    objects = {
        (json.loads(bucket), json.loads(key)): Object(**json.loads(fields), content=content)
        for bucket, key, fields, content in run("SELECT * FROM bucket_objects")
    }
    for place, stored in objects.items():
        buckets.store(*place, stored)
    return objects


def _save(store: Store, buckets: Buckets, before: Objects) -> list[str]:
    """Returns the objects that are too large."""
    run, too_large = store.connection.execute, []
    run("DELETE FROM buckets")
    for name in buckets.names():
        run("INSERT INTO buckets VALUES (?)", [json.dumps(name)])
    present = ((bucket, key) for bucket in buckets.names() for key in buckets.keys(bucket))
    for place in {*before, *present}:
        if (stored := buckets.get(*place)) == before.get(place):
            continue
        names = [json.dumps(name) for name in place]
        run("DELETE FROM bucket_objects WHERE bucket = ? AND key = ?", names)
        if stored and len(stored.content) > LARGEST_KEPT:
            too_large.append("/".join(place))
        elif stored:
            fields = {name: value for name, value in vars(stored).items() if name != "content"}
            row = [*names, json.dumps(fields), stored.content]
            run("INSERT INTO bucket_objects VALUES (?, ?, ?, ?)", row)
    return too_large

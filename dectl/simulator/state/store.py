"""Stored objects, and the queries on them inside one transaction."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple, Self

Json = dict[str, Any]
Conditions = Mapping[str, object]
"""SQL conditions with one placeholder each, and their values."""

TABLES = (
    """CREATE TABLE objects (
        position INTEGER PRIMARY KEY AUTOINCREMENT,
        kind TEXT NOT NULL, guid TEXT NOT NULL UNIQUE, name TEXT NOT NULL, vrn TEXT NOT NULL,
        parent TEXT, number INTEGER, latest INTEGER NOT NULL, deployed INTEGER NOT NULL, due REAL,
        fields TEXT NOT NULL, notes TEXT NOT NULL)""",
    "CREATE INDEX by_kind ON objects (kind)",
    "CREATE INDEX by_name ON objects (name)",
    "CREATE INDEX by_vrn ON objects (vrn)",
    "CREATE INDEX by_parent ON objects (parent, number)",
    "CREATE INDEX by_latest ON objects (kind, latest) WHERE latest = 1",
    "CREATE INDEX by_deployed ON objects (kind, deployed) WHERE deployed = 1",
    "CREATE INDEX by_due ON objects (due) WHERE due IS NOT NULL",
    "CREATE TABLE mentions (vrn TEXT, pipeline TEXT, PRIMARY KEY (vrn, pipeline)) WITHOUT ROWID",
    "CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
    *(
        statement
        for table in ("logs", "traces", "spans")
        for statement in (
            f"""CREATE TABLE {table} (
                position INTEGER PRIMARY KEY, time INTEGER NOT NULL, trace_id TEXT,
                fields TEXT NOT NULL)""",
            f"CREATE INDEX {table}_by_time ON {table} (time)",
            f"CREATE INDEX {table}_by_trace ON {table} (trace_id)",
        )
    ),
    """CREATE TABLE deliveries (
        position INTEGER PRIMARY KEY AUTOINCREMENT, pipeline TEXT NOT NULL,
        deployment TEXT NOT NULL, lane TEXT, cause INTEGER NOT NULL, due INTEGER NOT NULL,
        spent INTEGER NOT NULL, fields TEXT NOT NULL)""",
    "CREATE TABLE dead_letters (position INTEGER PRIMARY KEY, fields TEXT NOT NULL)",
    """CREATE TABLE metrics (
        pipeline TEXT, deployment TEXT, name TEXT, kind TEXT, value REAL, count INTEGER, unit TEXT,
        PRIMARY KEY (pipeline, deployment, name, kind)) WITHOUT ROWID""",
)
LINE = "coalesce(lane, pipeline || ' ' || deployment || ' ' || spent)"
"""Groups deliveries into lines: one for each ordered lane, and the rest by deployment.

The deliveries of one line become ready in the order of `PLACE_IN_LINE`.
"""
PLACE_IN_LINE = "CASE WHEN lane IS NULL THEN due END, position"
ROW_PIPELINE = "json_extract(fields, '$.resource.pipeline_name')"
TRAFFIC_PIPELINE = "json_extract(fields, '$.resources[0].pipeline_name')"
ADDED_TABLES = (
    f"CREATE INDEX IF NOT EXISTS deliveries_in_line ON deliveries ({LINE}, {PLACE_IN_LINE})",
    "CREATE TABLE IF NOT EXISTS buckets (name TEXT PRIMARY KEY)",
    """CREATE TABLE IF NOT EXISTS bucket_objects (
        bucket TEXT, key TEXT, fields TEXT, content BLOB, PRIMARY KEY (bucket, key))""",
    "CREATE TABLE IF NOT EXISTS bucket_versioning (name TEXT PRIMARY KEY, status TEXT)",
    """CREATE TABLE IF NOT EXISTS bucket_older_versions (
        bucket TEXT, key TEXT, fields TEXT, content BLOB)""",
    """CREATE TABLE IF NOT EXISTS samples (
        time INTEGER, pipeline TEXT, function TEXT, deployment TEXT, name TEXT, kind TEXT,
        value REAL, unit TEXT)""",
    """CREATE TABLE IF NOT EXISTS traffic (
        number INTEGER PRIMARY KEY, pipeline TEXT, since INTEGER, until INTEGER, fields TEXT)""",
    "CREATE INDEX IF NOT EXISTS traffic_by_guid ON traffic (pipeline)",
    f"CREATE INDEX IF NOT EXISTS traffic_by_pipeline ON traffic ({TRAFFIC_PIPELINE})",
    f"CREATE INDEX IF NOT EXISTS traces_by_pipeline ON traces ({ROW_PIPELINE}, time)",
    f"CREATE INDEX IF NOT EXISTS logs_by_pipeline ON logs ({ROW_PIPELINE}, time)",
    """CREATE TABLE IF NOT EXISTS dead_letter_records (
        position INTEGER PRIMARY KEY, time REAL, headers TEXT, value TEXT)""",
)
"""Run when a database is opened. Older versions ignore these tables, so the format stays 1."""
_NARROW_CONDITIONS = {"guid = ?", "name = ?", "vrn = ?", "parent = ?"}
_COLUMNS = "kind, fields, notes, parent, due, position"


class Kind(StrEnum):
    """A collection, spelled as in paths and VRNs."""

    PIPELINE = "pipelines"
    PIPELINE_REVISION = "pipeline-revisions"
    FUNCTION = "functions"
    FUNCTION_REVISION = "function-revisions"
    TRIGGER = "triggers"
    TOPIC = "topics"
    CLUSTER = "kubernetes-clusters"
    REGISTRY = "container-registries"

    @property
    def noun(self) -> str:
        return self.name.replace("_", " ").capitalize()

    def vrn(self, name: str) -> str:
        return f"vast:dataengine:{self}:{name}"


@dataclass(frozen=True)
class Record:
    """An object: the `fields` that the API shows, and the `notes` that only the cluster sees."""

    kind: Kind
    fields: Json
    notes: Json = field(default_factory=dict)
    parent: str | None = None
    due: float | None = None
    position: int = 0

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]

    def having(self, **fields: Any) -> Self:
        return replace(self, fields=self.fields | fields)

    def noting(self, **notes: Any) -> Self:
        return replace(self, notes=self.notes | notes)


class Stored(NamedTuple):
    """A record with its JSON still in text, which a long list sends on as it is."""

    kind: str
    fields: str
    notes: str
    parent: str | None
    due: float | None
    position: int

    def record(self) -> Record:
        fields, notes = json.loads(self.fields), json.loads(self.notes)
        return Record(Kind(self.kind), fields, notes, self.parent, self.due, self.position)


@dataclass(frozen=True)
class Store:
    """The cluster's state as one transaction sees it."""

    connection: sqlite3.Connection

    def select(
        self, kind: Kind, where: Conditions, *, limit: int = -1, descending: bool = False
    ) -> list[Record]:
        """Matching objects in the order of their creation."""
        rows = self.stored(kind, where, limit=limit, descending=descending)
        return [row.record() for row in rows]

    def stored(
        self, kind: Kind, where: Conditions, *, limit: int, descending: bool
    ) -> list[Stored]:
        # The plus keeps SQLite off the indexes on `kind` when a far narrower one applies.
        by_kind = "+kind = ?" if _NARROW_CONDITIONS & where.keys() else "kind = ?"
        return self._stored(
            f"WHERE {' AND '.join([by_kind, *where])} "
            f"ORDER BY position {'DESC' if descending else 'ASC'} LIMIT ?",
            kind,
            *where.values(),
            limit,
        )

    def find(self, kind: Kind, **columns: object) -> Record | None:
        """The newest object with these column values."""
        where = {f"{column} = ?": value for column, value in columns.items()}
        return next(iter(self.select(kind, where, limit=1, descending=True)), None)

    def due(self, now: float) -> list[Record]:
        return self._records("WHERE due <= ?", now)

    def add(self, record: Record) -> Record:
        """Store a new object; a revision becomes its parent's latest."""
        self.connection.execute(
            "UPDATE objects SET latest = 0 WHERE parent = ? AND latest", [record.parent]
        )
        self.connection.execute(
            "INSERT INTO objects (kind, guid, vrn, parent, number, latest, "
            "name, deployed, due, fields, notes) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                record.kind,
                record["guid"],
                record["vrn"],
                record.parent,
                record.fields.get("revision_number"),
                record.parent is not None,
                *_changeable(record),
            ],
        )
        return record

    def save(self, record: Record) -> Record:
        self.connection.execute(
            "UPDATE objects SET name = ?, deployed = ?, due = ?, fields = ?, notes = ? "
            "WHERE guid = ?",
            [*_changeable(record), record["guid"]],
        )
        return record

    def remove(self, record: Record) -> None:
        """Remove an object and its revisions."""
        self.connection.execute(
            "DELETE FROM objects WHERE guid = :guid OR parent = :guid", {"guid": record["guid"]}
        )

    def mention(self, pipeline: Record, vrns: Iterable[str]) -> None:
        self.connection.executemany(
            "INSERT OR IGNORE INTO mentions VALUES (?, ?)",
            [(vrn, pipeline["guid"]) for vrn in vrns],
        )

    def mentioning(self, vrn: str) -> list[Record]:
        """Pipelines that have ever named this function or trigger."""
        return self._records("WHERE guid IN (SELECT pipeline FROM mentions WHERE vrn = ?)", vrn)

    def fact(self, *key: str) -> Any:
        """A value that is not an API object, or None."""
        rows = self.connection.execute("SELECT value FROM facts WHERE key = ?", [json.dumps(key)])
        return next((json.loads(value) for (value,) in rows.fetchall()), None)

    def set_fact(self, *key: str, value: object) -> None:
        self.connection.execute(
            "REPLACE INTO facts VALUES (?, ?)", [json.dumps(key), json.dumps(value)]
        )

    def count(self, *key: str, by: int = 1) -> int:
        """Add to a counter, which starts at 0."""
        number: int = (self.fact(*key) or 0) + by
        self.set_fact(*key, value=number)
        return number

    def _records(self, clauses: str, *values: object) -> list[Record]:
        return [row.record() for row in self._stored(clauses, *values)]

    def _stored(self, clauses: str, *values: object) -> list[Stored]:
        rows = self.connection.execute(f"SELECT {_COLUMNS} FROM objects {clauses}", values)
        return list(map(Stored._make, rows.fetchall()))


def _changeable(record: Record) -> list[object]:
    deployed = record.fields.get("deployed", False)
    return [record["name"], deployed, record.due, *map(json.dumps, [record.fields, record.notes])]

"""From the cluster's lists to its objects."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from dectl.backend.protocol import Filter
from dectl.backend.rest import record, revisions, wire
from dectl.backend.rest.errors import Invalid, NotFound
from dectl.backend.rest.session import Row, Session
from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live, Observed
from dectl.model.stamp import LEASE_PREFIX


class Listing(NamedTuple):
    kind: Kind | None
    """None for a part of the platform, which dectl never writes."""
    rows: list[Row]
    bulk: revisions.Bulk | None = None


Read = Callable[[], Listing]


def reads(session: Session, expected: Filter | None = None) -> list[Read]:
    """Return the list requests that `observe` needs, ready to call. It relies on their order.

    If `expected` accepts many of the objects, their revisions are listed too.
    """

    def objects(kind: Kind) -> Listing:
        rows = _distinct(list_rows(session, kind, f"list {kind}s"))
        count = len(_chosen(kind, rows, expected)) if expected and kind in revisions.KINDS else 0
        return Listing(kind, rows, revisions.in_bulk(session, kind, count, rows))

    def platform(kind: Kind | None, path: str, what: str, **query: str) -> Listing:
        return Listing(kind, session.rows(path, f"list {what}", **query))

    return [
        *(partial(objects, kind) for kind in (Kind.PIPELINE, Kind.FUNCTION, Kind.TRIGGER)),
        partial(platform, None, "kubernetes-clusters", "Kubernetes clusters"),
        partial(platform, Kind.REGISTRY, "container-registries", "container registries"),
        partial(platform, None, "topics", "topics", deadletter="true"),
    ]


def observe(session: Session, lists: Sequence[Read], wanted: Filter) -> Observed:
    def read(read_listing: Read) -> tuple[list[Row], list[Live]]:
        kind, listed, bulk = read_listing()
        if kind is None:
            return listed, []
        rows = _chosen(kind, _distinct(listed), wanted)
        if bulk is None:
            bulk = revisions.in_bulk(session, kind, len(rows), listed)
        return listed, complete(session, kind, rows, bulk)

    answers = session.read_all(read, lists)
    clusters, registries, topics = (rows for rows, _ in answers[-3:])
    listed_pipelines, pipelines = answers[0]
    records = record.records_in(listed_pipelines)
    objects = {live.address: live for _, completed in answers for live in completed}
    objects |= {live.address: record.with_mark(live, records) for live in pipelines}
    return Observed(wire.to_platform(clusters, registries, topics), objects, records=records)


def list_rows(session: Session, kind: Kind, doing: str, **filters: str) -> list[Row]:
    if kind is Kind.TRIGGER:
        # The plain list lacks `source_types`. A cluster without this route takes it for a guid.
        with suppress(NotFound, Invalid):
            return session.rows("triggers/all", doing, **filters)
    return session.rows(wire.collection(kind), doing, **filters)


def complete(
    session: Session, kind: Kind, rows: list[Row], bulk: revisions.Bulk | None = None
) -> list[Live]:
    """Turn rows into objects, and read the revisions that this needs."""
    match kind:
        case Kind.PIPELINE:
            return revisions.read_pipelines(session, rows, bulk)
        case Kind.FUNCTION:
            return revisions.read_functions(session, rows, bulk)
        case Kind.REGISTRY:
            return [wire.to_registry(row) for row in rows]
        case _:
            return [wire.to_trigger(row) for row in rows]


def _distinct(rows: list[Row]) -> list[Row]:
    return list({row["guid"]: row for row in rows}.values())


def _chosen(kind: Kind, rows: list[Row], wanted: Filter) -> list[Row]:
    return [
        row
        for row in rows
        if not row["name"].startswith(LEASE_PREFIX)
        and wanted(Address(kind, row["name"]), wire.stamp_of(row))
    ]

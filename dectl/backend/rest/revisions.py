"""Completing pipelines and functions from their revisions, in few requests.

A bulk list is a shortcut: its filters may be ignored and its route may be missing, so every row
is checked, and whatever it did not hold is read object by object.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from dectl.backend.parallel import READERS
from dectl.backend.protocol import BackendError
from dectl.backend.rest import wire
from dectl.backend.rest.errors import Invalid, NotFound
from dectl.backend.rest.session import PAGE_SIZE, Row, Session
from dectl.model.address import Kind
from dectl.model.cluster.observed import Live, State

KINDS = (Kind.PIPELINE, Kind.FUNCTION)
_ROWS_PER_REQUEST = 10
"""One more request costs about as much as reading this many unwanted rows."""


Bulk = dict[str, list[Row]]
"""Revisions, by the guid of their object."""


def in_bulk(session: Session, kind: Kind, wanted: int, listed: list[Row]) -> Bulk | None:
    """List the revisions of all the tenant's objects of a kind.

    Return None if so few objects are `wanted` that reading them one by one is cheaper.
    """
    if kind not in KINDS or not _worth_listing(wanted, len(listed)):
        return None
    if kind is Kind.FUNCTION:
        return _grouped(_function_revisions(session, wanted, listed), "function_guid")
    deployed = session.rows("pipeline-revisions", "list pipeline revisions", is_deployed="true")
    return _grouped(deployed, "pipeline_guid")


def read_pipelines(session: Session, rows: list[Row], bulk: Bulk | None) -> list[Live]:
    def read(row: Row) -> Live | None:
        return _read_pipeline(session, row, None if bulk is None else bulk[row["guid"]])

    in_bulk_list = [row for row in rows if bulk and _latest(row, bulk[row["guid"]])]
    guids = {row["guid"] for row in in_bulk_list}
    rest = [row for row in rows if row["guid"] not in guids]
    pipelines = [*map(read, in_bulk_list), *session.read_all(read, rest)]
    return [live for live in pipelines if live]


def read_functions(session: Session, rows: list[Row], bulk: Bulk | None) -> list[Live]:
    latest = {row["guid"]: _latest(row, bulk[row["guid"]] if bulk else []) for row in rows}
    from_bulk = [
        wire.to_function(row, revision) for row in rows if (revision := latest[row["guid"]])
    ]
    rest = [row for row in rows if not latest[row["guid"]]]
    return from_bulk + [
        live for live in session.read_all(lambda row: _read_function(session, row), rest) if live
    ]


def function_revisions(session: Session, name: str, guid: str) -> list[Row]:
    return session.rows(f"functions/{guid}/revisions", f"read function/{name}")


def pipeline_revision(session: Session, guid: str, number: int, doing: str) -> Row | None:
    rows = session.rows("pipeline-revisions", doing, pipeline_guid=guid)
    return next(
        (row for row in rows if (row["pipeline_guid"], row["revision_number"]) == (guid, number)),
        None,
    )


def _read_pipeline(session: Session, row: Row, revisions: list[Row] | None) -> Live | None:
    guid, doing = row["guid"], f"read pipeline/{row['name']}"

    def own(listed: list[Row]) -> list[Row]:
        return [revision for revision in listed if revision["pipeline_guid"] == guid]

    if revisions is None:
        # A short history holds both revisions, for less than a second request costs.
        is_short = (row.get("last_revision_number") or 1) <= _ROWS_PER_REQUEST
        filters = {} if is_short else {"is_deployed": "true"}
        revisions = own(session.rows("pipeline-revisions", doing, pipeline_guid=guid, **filters))
    latest = _latest(row, revisions)
    if not latest:
        page, _ = session.page("pipeline-revisions", doing, pipeline_guid=guid, is_latest="true")
        latest = _latest(row, own(page))
    if not latest:
        revisions = own(session.rows("pipeline-revisions", doing, pipeline_guid=guid))
        latest = _latest(row, revisions)
    if not latest and row.get("status") != State.DELETING:
        _confirm_gone(session, "pipelines", row, doing)
        return None
    deployed = _highest(revision for revision in revisions if revision.get("deployed"))
    return wire.to_pipeline(row, latest, deployed)


def _read_function(session: Session, row: Row) -> Live | None:
    path, doing = f"functions/{row['guid']}", f"read function/{row['name']}"
    try:
        page, _ = session.page(f"{path}/revisions", doing, is_latest="true")
        latest = _latest(row, page) or _highest(
            function_revisions(session, row["name"], row["guid"])
        )
    except NotFound:
        latest = None
    if not latest:
        _confirm_gone(session, "functions", row, doing)
        return None
    return wire.to_function(row, latest)


def _function_revisions(session: Session, wanted: int, listed: list[Row]) -> list[Row]:
    doing = "list function revisions"
    history = sum(row.get("last_revision_number") or 1 for row in listed)
    with suppress(NotFound, Invalid):
        # `is_latest` cannot be paged, so a large tenant with little history reads all of it.
        if len(listed) > PAGE_SIZE and history <= wanted * _ROWS_PER_REQUEST:
            return session.rows("function-revisions", doing)
        return session.page("function-revisions", doing, is_latest="true")[0]
    return []


def _confirm_gone(session: Session, collection: str, row: Row, doing: str) -> None:
    """Check that an object whose latest revision is missing has just been deleted, or raise."""
    listed = session.rows(collection, doing, name=row["name"])
    if all(other["guid"] != row["guid"] for other in listed):
        return
    raise BackendError.of(
        "unexpected-answer",
        f"cannot {doing}: the cluster does not list its latest revision",
        hint="Try again. If it happens again, run `dectl doctor`.",
    )


def _worth_listing(wanted: int, listed: int) -> bool:
    return wanted > 2 and (listed <= READERS or listed <= wanted * _ROWS_PER_REQUEST)


def _latest(row: Row, revisions: list[Row]) -> Row | None:
    number = row.get("last_revision_number")
    return next((revision for revision in revisions if revision["revision_number"] == number), None)


def _highest(revisions: Iterable[Row]) -> Row | None:
    return max(revisions, key=lambda revision: revision["revision_number"], default=None)


def _grouped(revisions: list[Row], parent: str) -> Bulk:
    grouped = defaultdict(list)
    for revision in revisions:
        grouped[revision[parent]].append(revision)
    return grouped

"""An object's newest revisions, with their times and owners."""

from collections.abc import Iterable
from datetime import UTC, datetime

from dectl.backend.rest import wire
from dectl.backend.rest.errors import unexpected
from dectl.backend.rest.session import Row, Session
from dectl.model.address import Kind
from dectl.model.cluster.observed import Revision
from dectl.model.forms.shapes import Spec


def read_history(session: Session, kind: Kind, row: Row, limit: int, doing: str) -> list[Revision]:
    """Read the newest revisions of the pipeline or function in `row`, newest first."""
    guid, is_pipeline = row["guid"], kind is Kind.PIPELINE
    pages = (
        session.pages("pipeline-revisions", doing, pipeline_guid=guid, order_by="desc")
        if is_pipeline
        else session.pages(f"functions/{guid}/revisions", doing, order_by="desc")
    )
    own = ([revision for revision in page if revision[f"{kind}_guid"] == guid] for page in pages)
    newest = _newest(own, row["last_revision_number"], limit)
    if not newest:
        raise unexpected(doing)

    def spec(revision: Row) -> Spec:
        live = (
            wire.to_pipeline(row, revision, None)
            if is_pipeline
            else wire.to_function(row, revision)
        )
        return live.spec

    return [
        to_revision(revision, spec(revision), revision["revision_number"]) for revision in newest
    ]


def to_revision(row: Row, spec: Spec, number: int | None = None) -> Revision:
    created, updated = (
        datetime.fromisoformat(row[key]).astimezone(UTC) if row.get(key) else None
        for key in ("created_at", "updated_at")
    )
    owner = row.get("owner") or {}
    identifier = owner.get("id") and f"{owner.get('id_type') or 'id'} {owner['id']}"
    return Revision(number, spec, created, updated, owner.get("name") or identifier or None)


def _newest(pages: Iterable[list[Row]], last: int, limit: int) -> list[Row]:
    """Return the `limit` newest revisions, of which `last` is the highest number.

    The cluster may ignore `order_by`, so pages are read until each of those numbers has been seen.
    """
    kept: dict[int, Row] = {}
    for page in pages:
        kept |= {row["revision_number"]: row for row in page}
        kept = {number: kept[number] for number in sorted(kept, reverse=True)[:limit]}
        if all(number in kept for number in range(last, max(last - limit, 0), -1)):
            break
    return list(kept.values())

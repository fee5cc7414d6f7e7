"""An owner's record on the wire: the tags of one more Draft pipeline.

Stamps could not hold it. A hold has to outlive its pipeline, and clearing a stamp takes a save,
which would leave a revision undeployed.
"""

import math
from collections import defaultdict
from dataclasses import replace

from dectl.backend.rest.lease import draft
from dectl.backend.rest.session import Row
from dectl.model.cluster.observed import Live, State
from dectl.model.forms.pipeline import place
from dectl.model.record import Hold, Record, record_name
from dectl.model.stamp import LEASE_PREFIX, TAG_PREFIX, DatedCommit, Owner

WHAT = "the record of releases"

_APPLIED = f"{TAG_PREFIX}1.applied"
_HELD = f"{TAG_PREFIX}1.held"
_UNVERIFIED = f"{TAG_PREFIX}1.unverified"
_UNVERIFIED_FROM = f"{TAG_PREFIX}1.unverified-from"


def to_body(record: Record) -> Row:
    assert record.place
    tags = [f"{_HELD}:{hold}" for hold in record.holds]
    tags += [f"{_UNVERIFIED}:{guid}@{time:.6f}" for guid, time in sorted(record.unverified.items())]
    if record.unverified_from is not None:
        tags.append(f"{_UNVERIFIED_FROM}:{record.unverified_from:.6f}")
    if record.applied:
        tags.append(f"{_APPLIED}:{record.applied}")
    description = f"What dectl remembers of the releases of {record.owner}. Do not delete."
    return draft(record_name(record.owner), description, tags, record.place)


def to_record(row: Row, owner: Owner) -> Record:
    """Read a record from its row. A damaged tag affects only its own entry."""
    if row.get("status") == State.DELETING:
        return Record(owner, place(row), guid=row["guid"], deleting=True)
    values = defaultdict(list)
    for tag in row.get("tags") or ():
        key, _, value = tag.partition(":")
        values[key].append(value)
    holds = sorted(filter(None, map(Hold.parse, values[_HELD])), key=lambda hold: hold.since)
    entries = (entry.partition("@") for entry in values[_UNVERIFIED])
    return Record(
        owner,
        place(row),
        tuple(holds),
        {guid: _parse_time(text) for guid, _, text in entries},
        min(map(_parse_time, values[_UNVERIFIED_FROM]), default=None),
        max(filter(None, map(DatedCommit.parse, values[_APPLIED])), default=None),
        row["guid"],
    )


def records_in(listed: list[Row]) -> dict[str, Record]:
    """Return every owner's record by its name. Records are among the rows of the pipelines."""
    rows = (row for row in listed if row["name"].startswith(LEASE_PREFIX))
    return {row["name"]: to_record(row, Owner("", "")) for row in rows}


def with_mark(pipeline: Live, records: dict[str, Record]) -> Live:
    """Note on a pipeline whether its owner's record calls it unverified."""
    stamp = pipeline.stamp
    if not (records and stamp) or stamp.attempt or stamp.held:  # it is back on a good revision
        return pipeline
    record = records.get(record_name(stamp.owner))
    since = record.unverified_since(pipeline.guid, pipeline.saved_at) if record else None
    return pipeline if since is None else replace(pipeline, unverified_since=since)


def _parse_time(text: str) -> float:
    """Read a time. A damaged one becomes 0, so that the most pipelines count as unverified."""
    try:
        time = float(text)
    except ValueError:
        return 0
    return time if math.isfinite(time) and time > 0 else 0

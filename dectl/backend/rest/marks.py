"""The mark of unverified pipelines on the wire: one more Draft pipeline, named like a lease.

It cannot be a stamp: clearing one takes a save, which would leave a revision undeployed.
"""

from dataclasses import replace

from dectl.backend.protocol import Mark
from dectl.backend.rest.lease import draft, lease_name
from dectl.backend.rest.session import Row
from dectl.model.cluster.observed import Live, State
from dectl.model.forms.pipeline import place
from dectl.model.stamp import TAG_PREFIX, Owner

WHAT = "the mark of unverified pipelines"

_SUFFIX = "-unverified"
_ENTRY = f"{TAG_PREFIX}1.unverified:"


def mark_name(owner: Owner) -> str:
    return lease_name(owner.shortened()) + _SUFFIX


def to_body(mark: Mark) -> Row:
    tags = [f"{_ENTRY}{guid}@{since:.6f}" for guid, since in sorted(mark.since.items())]
    description = f"The pipelines of {mark.owner} that dectl has yet to verify"
    return draft(mark_name(mark.owner), description, tags, mark.place)


def to_mark(row: Row, owner: Owner) -> Mark:
    deleting = row.get("status") == State.DELETING
    tags = () if deleting else row.get("tags") or ()
    entries = (tag.removeprefix(_ENTRY).split("@") for tag in tags if tag.startswith(_ENTRY))
    since = {guid: float(time) for guid, time in entries}
    return Mark(owner, place(row), since, row["guid"], deleting)


def marked(pipelines: list[Live], listed: list[Row]) -> list[Live]:
    """The list of pipelines brings every owner's mark along."""
    rows = {row["name"]: row for row in listed if row["name"].endswith(_SUFFIX)}
    owners = {live.stamp.owner for live in pipelines if live.stamp}
    marks = {each: to_mark(row, each) for each in owners if (row := rows.get(mark_name(each)))}
    return [
        replace(live, unverified_since=marks[live.stamp.owner].since.get(live.guid))
        if live.stamp and live.stamp.owner in marks
        else live
        for live in pipelines
    ]

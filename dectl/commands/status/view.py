"""What runs, as a table."""

from collections.abc import Iterator, Sequence
from typing import Any

from dectl.commands.status.status import ObjectStatus
from dectl.model.observed import State
from dectl.report.lines import Line, PlainView, Style, View, table


def status_view(objects: Sequence[ObjectStatus]) -> View:
    rows = (row for each in objects for row in _rows(each))
    lines = table(("OBJECT", "STATUS", "REVISION", "COMMIT", "IMAGE", "NOTES"), rows)
    empty = Line("Nothing is declared or owned.")
    return PlainView(lines if objects else [empty], {"objects": list(map(_json, objects))})


def _rows(status: ObjectStatus) -> Iterator[tuple[Sequence[str], Style]]:
    data, live = _json(status), status.live
    revision = str(data["deployed_revision"] or data["revision"] or "")
    notes = [
        note
        for note, applies in (
            ("held by a rollback", data["held"]),
            ("protected", data["protected"]),
            ("no longer declared", not status.declared),
            (data["pending"], live and status.pending and not data["held"]),
            (data["reason"], data["status"] != State.READY and not status.pending),
        )
        if applies and note
    ]
    is_pipeline = live is not None and live.deployed is not None
    image = "" if is_pipeline else "".join(status.images.values())
    state = data["status"] or ("present" if live else "absent")
    style = Style.RED if state == State.ERROR else Style.YELLOW if status.pending else Style.PLAIN
    yield (data["address"], state, revision, data["commit"] or "", image, "; ".join(notes)), style
    for name, running in status.images.items() if is_pipeline else ():
        yield (f"  {name}", "", "", "", running, ""), Style.DIM


def _json(status: ObjectStatus) -> dict[str, Any]:
    live = status.live
    stamp = live.stamp if live else None
    return {
        "address": str(status.address),
        "declared": status.declared,
        "exists": live is not None,
        "status": (live and live.status.state) or None,
        "reason": (live and live.status.reason) or None,
        "revision": (live and live.revision) or None,
        "deployed_revision": live and live.deployed_revision,
        "owner": stamp and str(stamp.owner),
        "commit": str(stamp.commit) if stamp and stamp.commit else None,
        "held": bool(stamp and stamp.held),
        "protected": bool(stamp and stamp.protected),
        "images": dict(status.images),
        "pending": status.pending and status.pending.reason,
    }

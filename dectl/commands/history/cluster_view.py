"""Revisions, newest first, each with where it came from and what it changed."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from dectl.commands.history.cluster import ClusterHistory, Entry
from dectl.commands.history.origins import Made
from dectl.model.address import Kind, listed
from dectl.model.cluster.observed import Live
from dectl.model.forms.kinds.function import image_name
from dectl.report.fields import field_json, field_lines
from dectl.report.lines import Line, PlainView, Style, View

_MOST_FIELDS = 5
_ORIGINS = {
    Made.BY_DECTL: ("written by dectl", Style.PLAIN),
    Made.LIKE_COMMIT: ("same content as", Style.PLAIN),
    Made.OUTSIDE: ("made outside dectl", Style.RED),
    Made.UNKNOWN: ("its commit, if it has one, is not known here", Style.PLAIN),
}


def cluster_history_view(history: ClusterHistory) -> View:
    data = {
        "address": str(history.live.address),
        "status": history.live.status.state or None,
        "revisions": list(map(_json, history.entries)),
        "has_more": history.has_more,
        "unpinned_in": list(map(str, history.unpinned_in)),
    }
    return PlainView(_lines(history), data)


def _lines(history: ClusterHistory) -> Iterator[Line]:
    live = history.live
    for entry in history.entries:
        yield Line(_heading(live, entry), Style.BOLD)
        yield _origin(entry)
        yield from _changes(live, entry)
    if history.unpinned_in:
        yield Line(f"Unpinned in {listed(history.unpinned_in)}: the API does not say which runs.")
    if history.has_more:
        yield Line("There are older revisions; --limit shows more.", Style.DIM)
    if history.entries[0].revision.number is None:
        yield Line(f"The cluster keeps no revisions of a {live.address.kind}.", Style.DIM)


def _heading(live: Live, entry: Entry) -> str:
    revision = entry.revision
    if revision.number is None:
        times = f"created {_time(revision.created)}, updated {_time(revision.updated)}"
        parts = [str(live.address), times]
    else:
        parts = [f"revision {revision.number}", _time(revision.created)]
    if revision.owner:
        parts.append(f"user {revision.owner}")
    is_pipeline = live.address.kind is Kind.PIPELINE
    if entry.deployed_in:
        where = f", {live.status.state}" if is_pipeline else f" in {listed(entry.deployed_in)}"
        parts.append(f"(deployed{where})")
    elif is_pipeline and revision.number == live.revision:
        parts.append("(saved, not deployed)")
    return "  ".join(parts)


def _origin(entry: Entry) -> Line:
    made, commit = entry.origin
    text, style = _ORIGINS[made]
    if commit:
        source = "from commit" if made is Made.BY_DECTL else "commit"
        text += f" {source} {commit}  {entry.subject or '(not in this clone)'}"
    elif made is Made.LIKE_COMMIT:
        text += " dectl's last write"
    return Line(f"  {text}", style)


def _changes(live: Live, entry: Entry) -> Iterator[Line]:
    if entry.changes is None:
        if live.address.kind is Kind.FUNCTION:
            yield Line(f"    image {image_name(entry.revision.spec)}")
        return
    # A function's fingerprint moves with its pin, which says more.
    significant = [
        change for change in entry.changes if not ".".join(change.path).startswith("inputs.func")
    ]
    fields = significant or entry.changes
    for field in fields[:_MOST_FIELDS]:
        yield from field_lines(field)
    if len(fields) > _MOST_FIELDS:
        yield Line(f"    and {len(fields) - _MOST_FIELDS} more; -o json has them all", Style.DIM)
    elif not fields:
        yield Line("    no change to what a revision holds", Style.DIM)


def _time(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC" if time else "at an unknown time"


def _json(entry: Entry) -> dict[str, Any]:
    revision, (made, commit) = entry.revision, entry.origin
    return {
        "revision": revision.number,
        "created": revision.created and revision.created.isoformat(),
        "updated": revision.updated and revision.updated.isoformat(),
        "owner": revision.owner,
        "origin": made,
        "commit": commit and str(commit),
        "subject": entry.subject,
        "deployed_in": list(map(str, entry.deployed_in)),
        "changes": entry.changes and list(map(field_json, entry.changes)),
    }

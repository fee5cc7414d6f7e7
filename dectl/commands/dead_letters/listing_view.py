"""Dead letters as a table of groups, or one by one. Texts are masked before they are shortened."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from dectl.commands.dead_letters.backlog import Letter
from dectl.commands.dead_letters.grouping import LetterGroup
from dectl.commands.dead_letters.listing import Listing
from dectl.commands.dead_letters.wording import event_label, shown_error
from dectl.model.address import listed
from dectl.model.command import Command
from dectl.model.masking import OutputMask
from dectl.report.lines import Line, PlainView, Style, View, printable, table

_OTHER_ERRORS = "(other errors)"
_LONGEST_CELL = 80
_END_OF_YEAR_9999 = 253_402_300_799


def listing_view(
    listing: Listing, commands: Sequence[Command], mask: OutputMask, *, with_table: bool = True
) -> View:
    rows = _table(listing, mask) if with_table and listing.groups else ()
    advice = (Line(f"{command.label}: {command}") for command in commands)
    data = {
        "total": listing.total,
        "waiting": listing.waiting,
        "older": listing.older,
        "unreadable": listing.unreadable.total(),
        "unclaimed": listing.unclaimed,
        "removed": listing.removed,
        "groups": [_group_json(group, mask) for group in listing.groups],
        "next": list(map(str, commands)),
    }
    return PlainView([*rows, Line(_summary(listing), Style.BOLD), *advice], data)


def letter_view(letter: Letter, mask: OutputMask) -> View:
    stored, record = letter.stored, letter.record
    data = _described(letter, mask) | {
        "object": record.object or None,
        "id": record.id,
        "source": record.route.source,
        "time": _iso(stored.time),
        "partition": stored.partition,
        "offset": stored.offset,
        "waiting": letter.is_waiting,
    }
    time = f"{_moment(stored.time):%Y-%m-%d %H:%M:%S}"
    place = letter.pipeline, record.route.deployment
    cells = [time, *place, event_label(record.object, record.id), shown_error(record, mask)]
    if not letter.is_waiting:
        cells.append("(dealt with)")
    return PlainView([Line("  ".join(cells)), *_notes(letter)], data)


def _table(listing: Listing, mask: OutputMask) -> Iterator[Line]:
    counts = ("EVENTS", "WAITING") if listing.options.with_dealt_with else ("EVENTS",)
    header = ("PIPELINE", "DEPLOYMENT", *counts, "FIRST", "LAST", "ERROR", "FOR EXAMPLE")
    rows = []
    for group in listing.groups:
        data = _group_json(group, mask)
        cells = (
            data["pipeline"],
            _cell(mask(data["deployment"] or "")),
            *map(str, (group.count, group.waiting)[: len(counts)]),
            _short_time(group.first, listing.now),
            _short_time(group.last, listing.now),
            _cell(data["error"]),
            event_label(group.newest.record.object, group.newest.record.id),
        )
        rows.append((cells, Style.PLAIN))
    heading, *lines = table(header, rows)
    yield heading
    for group, line in zip(listing.groups, lines, strict=True):
        yield line
        if not group.is_mixed:
            yield from _notes(group.newest)


def _notes(letter: Letter) -> Iterator[Line]:
    if letter.other_pipelines:
        yield Line(f"  could also belong to {listed(letter.other_pipelines)}", Style.YELLOW)
    if letter.obstacle:
        yield Line(f"  cannot be sent again: {letter.obstacle}", Style.YELLOW)


def _summary(listing: Listing) -> str:
    text = f"{listing.waiting} waiting" if listing.waiting else "No dead letters wait"
    if listing.options.since is not None:
        text += " from that time"
    if dealt_with := listing.total - listing.waiting:
        text += f", {dealt_with} dealt with"
    if listing.older:
        text += f"; --since leaves out {listing.older} more waiting"
    return f"{text}."


def _group_json(group: LetterGroup, mask: OutputMask) -> dict[str, Any]:
    data = _described(group.newest, mask)
    if group.is_mixed:
        data |= {"deployment": None, "error": _OTHER_ERRORS, "could_also_be": [], "obstacle": None}
    return data | {
        "count": group.count,
        "waiting": group.waiting,
        "first": _iso(group.first),
        "last": _iso(group.last),
        "examples": group.examples,
    }


def _described(letter: Letter, mask: OutputMask) -> dict[str, Any]:
    return {
        "pipeline": letter.pipeline,
        "deployment": letter.record.route.deployment or None,
        "error": shown_error(letter.record, mask),
        "could_also_be": list(letter.other_pipelines),
        "obstacle": letter.obstacle,
    }


def _cell(text: str) -> str:
    text = printable(" ".join(text.split()))
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 3]}..."


def _short_time(time: float, now: float) -> str:
    moment = _moment(time)
    return f"{moment:%H:%M}" if moment.date() == _moment(now).date() else f"{moment:%Y-%m-%d %H:%M}"


def _iso(time: float) -> str:
    return f"{_moment(time):%Y-%m-%dT%H:%M:%SZ}"


def _moment(time: float) -> datetime:
    """Convert a record's time, clamped, since its writer may have chosen any number."""
    return datetime.fromtimestamp(min(max(time, 0), _END_OF_YEAR_9999), UTC)

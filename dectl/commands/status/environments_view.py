"""A table with a row for each object and a column for each environment."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dectl.commands.status.environments import Column, live_prefixes
from dectl.commands.status.view import HEADLINES, object_json, verdict_view
from dectl.engine.status import ObjectStatus, holds_among, pipelines_first
from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import State
from dectl.report.holds import hold_texts, holds_json
from dectl.report.lines import Line, PlainView, Style, View, counted, table

_Row = tuple[Sequence[str], Style]


def environments_view(
    columns: Sequence[Column], skipped: Mapping[str, str], *, check: bool
) -> View:
    addresses = sorted({a for column in columns for a in column.objects}, key=pipelines_first)
    # One that was never applied, as a simulator often is, would make every row differ.
    compared = [column for column in columns if column.is_applied]
    differing = {a for a in addresses if len({_running(c.objects.get(a)) for c in compared}) > 1}
    rows = [row for a in addresses for row in _rows(a, columns, compared, a in differing)]
    if unread := [column.name for column in columns if column.failure]:
        codes = (f"not read: {c.failure.code}" if c.failure else "" for c in columns)
        rows.insert(0, (("", *codes), Style.RED))
    lines = [Line(f"{each.name}: {each.url}", Style.DIM) for each in columns if each.url]
    lines += [Line(), *table(("  OBJECT", *(column.name for column in columns)), rows), Line()]
    entries = [_column_json(column) for column in columns]
    for column, entry in zip(columns, entries, strict=True):
        holds = holds_among(column.objects.values())
        lines += (Line(f"{column.name}: {text}", Style.YELLOW) for text in hold_texts(holds))
        entry["holds"] = holds_json(holds)
        if check and not column.failure:
            verdict = verdict_view(list(column.objects.values()), column.options)
            *problems, total = verdict.text()
            lines += [*problems, Line(f"{column.name}: {total.text}")]
            entry |= verdict.json()
    summary = f"{counted(len(addresses), 'object')}, {len(differing)} different (*)."
    summary += f" Not read: {', '.join(unread)}." if unread else ""
    previews = {name: live_prefixes(columns, name) for name in skipped}
    for name, why in skipped.items():
        summary += f" Skipped {name}: {why}."
        if previews[name]:
            summary += f" It has objects under these prefixes: {', '.join(previews[name])}."
    objects = [
        {
            "address": str(address),
            "differs": address in differing,
            "environments": {
                column.name: object_json(each) if (each := column.objects.get(address)) else None
                for column in columns
                if not column.failure
            },
        }
        for address in addresses
    ]
    data: dict[str, Any] = {"environments": entries, "objects": objects, "summary": summary}
    data["skipped"] = list(skipped)
    data["previews"] = previews
    if check:
        data["healthy"] = all(entry.get("healthy") for entry in entries)
    return PlainView([*lines, Line(summary, Style.BOLD)], data)


def _column_json(column: Column) -> dict[str, Any]:
    failure = column.failure
    error = {"code": failure.code, "message": failure.message} if failure else None
    return {"name": column.name, "url": column.url, "error": error}


def _running(status: ObjectStatus | None) -> object:
    """The state and images to compare. Commits differ even where the same thing runs."""
    if not (status and status.live):
        return None
    return status.live.status.state, frozenset(_images(status).items())


def _images(status: ObjectStatus | None) -> dict[str, str]:
    """An object's images by deployment. A function's is `image`, as its name has a prefix."""
    if status and status.address.kind is Kind.FUNCTION:
        return {"image": status.images[status.address.name]} if status.live else {}
    return dict(status.images) if status else {}


def _rows(
    address: Address, columns: Sequence[Column], compared: Sequence[Column], differs: bool
) -> Iterator[_Row]:
    statuses = [column.objects.get(address) for column in columns]
    cells = (
        "?" if c.failure else _cell(status) for c, status in zip(columns, statuses, strict=True)
    )
    style = Style.YELLOW if differs else Style.PLAIN
    if any(status and _is_red(status) for status in statuses):
        style = Style.RED
    yield (f"{'*' if differs else ' '} {address}", *cells), style
    images = [_images(status) for status in statuses]
    for name in dict.fromkeys(name for by_name in images for name in by_name):
        is_same = len({_images(c.objects.get(address)).get(name) for c in compared}) <= 1
        label = f"{' ' if is_same else '*'}   {name}"
        yield (
            (label, *(by_name.get(name, "") for by_name in images)),
            (Style.DIM if is_same else Style.YELLOW),
        )


def _is_red(status: ObjectStatus) -> bool:
    return status.is_unhealthy or bool(status.live and status.live.status.state == State.ERROR)


def _cell(status: ObjectStatus | None) -> str:
    if not (status and status.live):
        return "absent" if status else "-"
    stamp, pending = status.live.stamp, status.pending
    state = status.live.status.state or "present"
    if status.health and status.is_unhealthy and state != State.ERROR:
        state = HEADLINES[status.health.condition]
    note = ""
    if stamp and stamp.held:
        note = "(held)"
    elif not status.declared:
        note = "(undeclared)"
    elif pending:
        note = f"({pending.block.guard if pending.block else 'pending'})"
    commit = str(stamp.commit) if stamp and stamp.commit else ""
    return " ".join(filter(None, (state, commit, note)))

"""Lists: which filters each collection honours, and keyset paging."""

import base64
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Generic, Protocol, TypeVar

from dectl.simulator.cluster.call import COLLEAGUE_TAG, Call, timestamp
from dectl.simulator.errors import Refusal, invalid
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Conditions, Json, Kind, Record, Stored

DEFAULT_PAGE = 100
T = TypeVar("T")


class Positioned(Protocol):
    @property
    def position(self) -> int: ...


Item = TypeVar("Item", bound=Positioned)


@dataclass(frozen=True)
class Page(Generic[Item]):
    records: list[Item]
    next_cursor: str | None
    previous_cursor: str | None

    def shown(self, show: Callable[[Item], Json]) -> Json:
        return {"data": [show(record) for record in self.records], "pagination": self._cursors}

    def encoded(self, encode: Callable[[Item], str]) -> bytes:
        """Like `shown`, but build the JSON text from that of each item."""
        data = ", ".join(map(encode, self.records))
        return f'{{"data": [{data}], "pagination": {json.dumps(self._cursors)}}}'.encode()

    @property
    def _cursors(self) -> Json:
        return {"next_cursor": self.next_cursor, "previous_cursor": self.previous_cursor}


@dataclass(frozen=True)
class Filter:
    condition: str
    parse: Callable[[str], object] = str


def _flag(text: str) -> bool:
    return ["false", "true"].index(text.lower()) == 1


def integer(text: str, minimum: int = 0) -> int:
    if not minimum <= int(text) < 2**63:
        raise ValueError(text)
    return int(text)


def one_of(*choices: str) -> Callable[[str], str]:
    """Return a parser that raises ValueError for any text but these."""
    return lambda text: choices[choices.index(text)]


def _moment(microseconds: str) -> str:
    return timestamp(int(microseconds) / 1e6)


def field(path: str, parse: Callable[[str], object] = str, operator: str = "=") -> Filter:
    return Filter(f"json_extract(fields, '$.{path}') {operator} ?", parse)


_COMMON = {
    **{column: Filter(f"{column} = ?") for column in ("name", "guid", "vrn")},
    "owner_name": field("owner.name"),
    "created_after": field("created_at", _moment, ">"),
    "created_before": field("created_at", _moment, "<"),
    "updated_after": field("updated_at", _moment, ">"),
    "updated_before": field("updated_at", _moment, "<"),
}
FILTERS: dict[Kind, dict[str, Filter]] = {
    Kind.PIPELINE: {
        **_COMMON,
        **{name: field(name) for name in ("status", "namespace", "kubernetes_cluster_vrn")},
        "last_revision_number": field("last_revision_number", integer),
    },
    Kind.PIPELINE_REVISION: {
        "pipeline_guid": Filter("parent = ?"),
        "pipeline_name": Filter("name = ?"),
        "is_latest": Filter("latest = ?", _flag),
        "is_deployed": Filter("deployed = ?", _flag),
    },
    Kind.FUNCTION: {
        **_COMMON,
        "container_registry_vrn": field("container_registry_vrn"),
        "default_revision_number": field("default_revision_number", integer),
        "last_revision_number": field("last_revision_number", integer),
    },
    Kind.FUNCTION_REVISION: {
        "is_latest": Filter("latest = ?", _flag),
        "is_published": field("is_published", _flag),
    },
    Kind.TRIGGER: {
        **_COMMON,
        **{name: field(name) for name in ("type", "status", "topic", "source_bucket_name")},
    },
    Kind.TOPIC: {
        **_COMMON,
        **{name: field(name, _flag) for name in ("default", "deadletter")},
        **{f"broker_{name}": field(f"broker.{name}") for name in ("name", "type", "url")},
        "name_in_broker": field("name_in_broker"),
    },
}
_NOT_TAGGED = """coalesce(parent, guid) NOT IN (
    SELECT guid FROM objects, json_each(fields, '$.tags') WHERE value = ?)"""
_NAME_CONTAINS = {"name": Filter("instr(name, ?)")}
_OLDEST_FILTERS = {
    Kind.FUNCTION: _NAME_CONTAINS,
    Kind.TRIGGER: _NAME_CONTAINS | {"type": field("type")},
}


def page(call: Call, kind: Kind, parent: Record | None = None) -> Page[Stored]:
    """One page of a collection, or of one object's revisions."""
    where = dict(_conditions(call, kind))
    if parent:
        where["parent = ?"] = parent["guid"]
    if call.on(Switch.COLLEAGUES_OBJECTS_HIDDEN):
        where[_NOT_TAGGED] = COLLEAGUE_TAG
    newest_first = call.on(Switch.NEWEST_FIRST)
    return paged(call, partial(call.store.stored, kind), where, newest_first=newest_first)


def paged(
    call: Call,
    select: Callable[..., list[Item]],
    conditions: Conditions,
    *,
    newest_first: bool = False,
    beyond: str = "position {} ?",
) -> Page[Item]:
    """The page that the query asks for; `beyond` compares a row with a cursor's position."""
    where = dict(conditions)
    limit = parameter(call, "limit", lambda text: integer(text, 1)) or DEFAULT_PAGE
    limit = min(limit, call.settings.max_page)
    descending = parameter(call, "order_by", ["asc", "desc"].index)
    if descending is None:
        descending = newest_first
    # A cursor is the position to go on from, negated to go back.
    cursor = parameter(call, "cursor", _read_cursor) or 0
    if cursor and where.get("latest = ?"):
        raise Refusal(400, "is_latest cannot be combined with cursor")
    backwards = cursor < 0
    downwards = bool(descending) != backwards
    if cursor:
        where[beyond.format("<" if downwards else ">")] = abs(cursor)
    selected = select(where, limit=limit + 1, descending=downwards)
    if not selected:
        return Page([], None, None)
    records, more = selected[:limit], len(selected) > limit
    if backwards:
        records.reverse()
    has_next = backwards or more or call.on(Switch.TRAILING_CURSOR)
    has_previous = more if backwards else bool(cursor)
    return Page(
        records,
        _cursor(records[-1].position) if has_next else None,
        _cursor(-records[0].position) if has_previous else None,
    )


def _conditions(call: Call, kind: Kind) -> Conditions:
    revisions = kind in (Kind.PIPELINE_REVISION, Kind.FUNCTION_REVISION)
    if revisions and call.on(Switch.REVISION_FILTERS_IGNORED):
        return {}
    honoured = _OLDEST_FILTERS if call.on(Switch.LIST_FILTERS_IGNORED) else FILTERS
    return asked_for(call, honoured.get(kind, {}))


def asked_for(call: Call, filters: Mapping[str, Filter]) -> Conditions:
    """The conditions of those filters that the query uses."""
    return {
        rule.condition: parameter(call, name, rule.parse)
        for name, rule in filters.items()
        if call.query.get(name)
    }


def parameter(call: Call, name: str, parse: Callable[[str], T]) -> T | None:
    try:
        return parse(call.query[name]) if call.query.get(name) else None
    except (ValueError, OverflowError, OSError, re.error):
        raise invalid({name: "Input is not valid"}) from None


def _cursor(position: int) -> str:
    return base64.urlsafe_b64encode(str(position).encode()).decode()


def _read_cursor(cursor: str) -> int:
    return integer(base64.urlsafe_b64decode(cursor).decode(), minimum=1 - 2**63)

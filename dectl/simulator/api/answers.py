"""How stored objects look on the wire."""

import json
from functools import partial
from typing import Any

from dectl.simulator.cluster import bodies
from dectl.simulator.cluster.call import Call
from dectl.simulator.cluster.listing import Page
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Json, Kind, Record, Stored

Answer = Record | Page[Record] | Page[Stored] | Json | None

_RESHAPING = {
    Switch.NULLS_AND_EXTRA_FIELDS,
    Switch.TRIGGER_SOURCE_AT_TOP_LEVEL,
    Switch.TRIGGER_CONFIG_AS_STRING,
}


def on_the_wire(call: Call, answer: Answer) -> Json | bytes | None:
    if isinstance(answer, Page):
        return answer.encoded(partial(_text, call, is_reshaped=any(map(call.on, _RESHAPING))))
    return _shown(call, answer) if isinstance(answer, Record) else answer


def _text(call: Call, item: Record | Stored, *, is_reshaped: bool) -> str:
    if isinstance(item, Record):
        return json.dumps(_shown(call, item))
    return json.dumps(_shown(call, item.record())) if is_reshaped else item.fields


def _shown(call: Call, record: Record) -> Json:
    """Return a record's fields as the API shows them. List any switch used here in `_RESHAPING`."""
    if record.kind is Kind.TRIGGER:
        record = record.having(config=_trigger_config(call, record))
    if call.on(Switch.NULLS_AND_EXTRA_FIELDS):
        record = record.having(stack_guid=None, added_in_a_later_release={"enabled": True})
        if record.kind is Kind.PIPELINE_REVISION:
            record = record.having(manifest=_with_nulls(record["manifest"], bodies.MANIFEST))
    return record.fields


def _trigger_config(call: Call, trigger: Record) -> Json | str:
    config: Json = trigger["config"]
    if trigger["type"] == "Element" and call.on(Switch.TRIGGER_SOURCE_AT_TOP_LEVEL):
        config = {
            name: {"prefixes": [], "suffixes": []} | config.get(name, {})
            for name in ("name_filters", "tag_filters")
        }
    return json.dumps(config) if call.on(Switch.TRIGGER_CONFIG_AS_STRING) else config


def _with_nulls(value: Any, schema: Json) -> Any:
    if isinstance(value, list):
        return [_with_nulls(item, schema["items"]) for item in value]
    if isinstance(value, dict) and "properties" in schema:
        return {key: _with_nulls(value.get(key), sub) for key, sub in schema["properties"].items()}
    return value

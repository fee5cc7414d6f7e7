"""The JSON Schemas, as published and as used for checking."""

import json
from functools import cache
from importlib import resources
from typing import Any

from dectl.model import kinds
from dectl.model.diagnostics import DectlError

Schema = dict[str, Any]

KINDS = (*map(str, kinds.KINDS), "dectl", "test")

DEFAULTS = "defaults"
SECTIONS = {"function_deployments": "deployment", "links": "link"}
"""The lists in a pipeline's manifest whose items have defaults of their own."""
_NO_DEFAULT = {
    "pipeline": {"name", "for_each", "triggers", *SECTIONS},
    "function": {"name", "for_each", "source"},
    "trigger": {"name", "for_each"},
    "deployment": {"name", "function_vrn", "revision", "image_tag"},
    "link": {"source", "destination"},
}


def schema(kind: str) -> Schema:
    if kind not in KINDS:
        hint = f"Choose one of {', '.join(KINDS)}."
        raise DectlError.of("unknown-kind", f'there is no schema for "{kind}"', hint=hint)
    published: Schema = json.loads((resources.files("dectl.schemas") / f"{kind}.json").read_bytes())
    return published


@cache
def inlined_schema(kind: str) -> Schema:
    """The schema with each `$ref` replaced by its target, so that no check has to resolve one."""
    if kind == DEFAULTS:
        return _defaults_schema()
    published = schema(kind)
    definitions = published.pop("$defs", {})
    del published["$schema"]

    def inline(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(inline, part))
        if not isinstance(part, dict):
            return part
        if "$ref" in part:
            beside = {key: value for key, value in part.items() if key != "$ref"}
            return inline(definitions[part["$ref"].removeprefix("#/$defs/")] | beside)
        return {key: inline(value) for key, value in part.items()}

    return {key: inline(value) for key, value in published.items()}


def _defaults_schema() -> Schema:
    """Each part takes the keys of its own schema, except those that say which part it is."""
    lists = inlined_schema("pipeline")["properties"]["manifest"]["properties"]
    items = {part: lists[section]["items"] for section, part in SECTIONS.items()}
    outline: Schema = inlined_schema("dectl")["properties"][DEFAULTS]
    parts = {
        name: _optional(items.get(name) or inlined_schema(name), _NO_DEFAULT[name]) | part
        for name, part in outline["properties"].items()
    }
    return outline | {"properties": parts}


def _optional(part: Schema, left_out: set[str]) -> Schema:
    if "properties" not in part:
        return part
    properties = {
        key: _optional(each, left_out)
        for key, each in part["properties"].items()
        if key not in left_out
    }
    return part | {"properties": properties, "required": []}


def preferred_type(part: Schema) -> str | None:
    """Of several types that a file may use, the first is the one that dectl keeps."""
    types = part.get("type")
    return types[0] if isinstance(types, list) else types

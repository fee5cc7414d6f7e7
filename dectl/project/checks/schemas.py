"""Loads the JSON Schemas, both as published and in the form that the checks use."""

import json
from functools import cache
from importlib import resources
from typing import Any

from dectl.model.diagnostics import DectlError
from dectl.model.forms import kinds

Schema = dict[str, Any]

KINDS = (*map(str, kinds.KINDS), "dectl", "test")

DEFAULTS = "defaults"
SECTIONS = {"function_deployments": "deployment", "links": "link"}
"""The lists in a pipeline's manifest whose items have defaults of their own."""
# The keys that identify an object, a deployment or a link, and so cannot have a default.
_NO_DEFAULT = {
    "pipeline": {"name", "for_each", "triggers", *SECTIONS},
    "function": {"name", "for_each", "source"},
    "trigger": {"name", "for_each"},
    "deployment": {"name", "function_vrn", "revision", "image_tag"},
    "link": {"source", "destination"},
}


def schema(kind: str) -> Schema:
    """The published schema of a kind."""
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
    if published.pop("if", None):  # `is_code_only` decides this, and then asks for no image
        published["required"] += published.pop("else")["required"]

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
    """The schema of `defaults`: each section takes its object's keys, and requires none."""
    lists = inlined_schema("pipeline")["properties"]["manifest"]["properties"]
    items = {part: lists[section]["items"] for section, part in SECTIONS.items()}
    outline: Schema = inlined_schema("dectl")["properties"][DEFAULTS]
    parts = {
        name: _optional(items.get(name) or inlined_schema(name), _NO_DEFAULT[name]) | part
        for name, part in outline["properties"].items()
    }
    return outline | {"properties": parts}


def _optional(part: Schema, left_out: set[str]) -> Schema:
    """A schema with no required keys at any depth, and without the keys in `left_out`."""
    if "properties" not in part:
        return part
    properties = {
        key: _optional(child, left_out)
        for key, child in part["properties"].items()
        if key not in left_out
    }
    return part | {"properties": properties, "required": []}


def preferred_type(part: Schema) -> str | None:
    """The type that dectl converts a value to: the first that its schema allows."""
    types = part.get("type")
    return types[0] if isinstance(types, list) else types

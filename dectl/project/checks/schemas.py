"""The JSON Schemas, as published and as used for checking."""

import json
from functools import cache
from importlib import resources
from typing import Any

from dectl.model import kinds
from dectl.model.diagnostics import DectlError

Schema = dict[str, Any]

KINDS = (*map(str, kinds.KINDS), "dectl", "test")


def schema(kind: str) -> Schema:
    if kind not in KINDS:
        hint = f"Choose one of {', '.join(KINDS)}."
        raise DectlError.of("unknown-kind", f'there is no schema for "{kind}"', hint=hint)
    published: Schema = json.loads((resources.files("dectl.schemas") / f"{kind}.json").read_bytes())
    return published


@cache
def inlined_schema(kind: str) -> Schema:
    """The schema with each `$ref` replaced by its target, so that no check has to resolve one."""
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


def preferred_type(part: Schema) -> str | None:
    """Of several types that a file may use, the first is the one that dectl keeps."""
    types = part.get("type")
    return types[0] if isinstance(types, list) else types

"""The one step from the spellings that files use to the one that dectl works with."""

import re
from typing import Any

from dectl.model.address import Kind, vrn_name
from dectl.model.desired import Document
from dectl.project.schemas import Schema, inlined_schema, preferred_type
from dectl.project.templates import as_text

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def normalise(kind: str, written: Document) -> Document:
    """Respell what has one clear meaning, and leave the rest for the schema check to refuse."""
    document: Document = _conform(written, inlined_schema(kind))
    if kind == Kind.TRIGGER:
        document.setdefault("type", "Schedule" if "cron_schedule" in document else "Element")
    if kind == Kind.FUNCTION and isinstance(document.get("container_registry"), str):
        document["container_registry"] = vrn_name(document["container_registry"])
    return document


def _conform(value: Any, schema: Schema) -> Any:
    wanted = preferred_type(schema)
    if isinstance(value, dict):
        return _conform_mapping(value, schema) if wanted == "object" else value
    if isinstance(value, list):
        return [_conform(item, schema.get("items", {})) for item in value]
    if value is None or wanted is None:
        return value
    text = as_text(value)
    if wanted == "string":
        return text
    if wanted == "integer" and _INTEGER.fullmatch(whole := text.removesuffix(".0")):
        return int(whole)
    if wanted == "boolean":
        return _BOOLEANS.get(text.lower(), value)
    if wanted == "array" and "string" in schema["type"]:
        return [text] if text else []
    return value


def _conform_mapping(mapping: Document, schema: Schema) -> Document:
    known, others = schema.get("properties", {}), schema.get("additionalProperties")
    conformed = {}
    for key, value in mapping.items():
        if not (part := known.get(key, others)):
            conformed[key] = value
        elif value is not None:
            conformed[key] = _conform(value, part)
    return conformed

"""A quick look that passes what surely fits a schema. jsonschema judges everything else."""

import re
from functools import cached_property
from math import inf
from typing import Any

from dectl.project.checks.schemas import Schema

_TYPES: dict[str, set[type]] = {
    "string": {str},
    "integer": {int},
    "number": {int, float},
    "boolean": {bool},
    "null": {type(None)},
    "array": {list},
    "object": {dict},
}
_UNDERSTOOD = frozenset(
    {"title", "description", "examples", "type", "enum", "pattern", "minimum", "maximum"}
    | {"minLength", "maxLength", "items", "minItems", "maxItems", "if", "else", "required"}
    | {"properties", "additionalProperties", "propertyNames", "minProperties"}
)


class Screen:
    """It may hold back a valid value, as under an unknown keyword, but never passes a bad one."""

    def __init__(self, schema: Schema | bool) -> None:
        self._schema: Schema = {} if isinstance(schema, bool) else schema
        names = self._schema.get("type", _TYPES)
        self._types: set[type] = set()
        if schema is not False and self._schema.keys() <= _UNDERSTOOD:
            self._types.update(*(_TYPES[n] for n in ([names] if isinstance(names, str) else names)))
        if "enum" in self._schema:
            self._types &= {str}  # to Python, True is 1

    def passes(self, value: Any) -> bool:
        schema, kind = self._schema, type(value)
        if kind not in self._types:
            return False
        if "else" in schema and not (self._if.passes(value) or self._else.passes(value)):
            return False
        if kind is str:
            return bool(
                schema.get("minLength", 0) <= len(value) <= schema.get("maxLength", inf)
                and ("enum" not in schema or value in schema["enum"])
                and ("pattern" not in schema or self._pattern.fullmatch(value))
            )
        if kind is dict:
            return self._passes_mapping(value)
        if kind is list:
            fits = schema.get("minItems", 0) <= len(value) <= schema.get("maxItems", inf)
            return fits and all(map(self._items.passes, value))
        if kind is int or kind is float:
            return bool(schema.get("minimum", -inf) <= value <= schema.get("maximum", inf))
        return True

    def _passes_mapping(self, mapping: dict[str, Any]) -> bool:
        schema, known, others = self._schema, self._properties, self._others
        for key, value in mapping.items():
            if not known.get(key, others).passes(value):
                return False
        return (
            len(mapping) >= schema.get("minProperties", 0)
            and all(map(mapping.__contains__, schema.get("required", ())))
            and ("propertyNames" not in schema or all(map(self._names.passes, mapping)))
        )

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self._schema["pattern"])

    @cached_property
    def _properties(self) -> dict[str, "Screen"]:
        return {key: Screen(part) for key, part in self._schema.get("properties", {}).items()}

    @cached_property
    def _others(self) -> "Screen":
        return Screen(self._schema.get("additionalProperties", True))

    @cached_property
    def _names(self) -> "Screen":
        return Screen(self._schema["propertyNames"])

    @cached_property
    def _items(self) -> "Screen":
        return Screen(self._schema.get("items", True))

    @cached_property
    def _if(self) -> "Screen":
        return Screen(self._schema.get("if", True))

    @cached_property
    def _else(self) -> "Screen":
        return Screen(self._schema["else"])

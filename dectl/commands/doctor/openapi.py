"""Compares the routes and fields that dectl sends with a cluster's OpenAPI document."""

import re
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

from dectl.backend.rest.session import Row
from dectl.commands.doctor.checkup import Check, Grade
from dectl.commands.doctor.requests import Request, requests

_TYPES = {
    dict: ("object",),
    list: ("array",),
    str: ("string",),
    int: ("integer", "number"),
    bool: ("boolean",),
}


def compare(document: Row) -> Iterator[Check]:
    paths = {_template(path): item for path, item in document["paths"].items()}
    sent = requests()
    prefixes = [
        path.removesuffix(ending)
        for ending in {_template(request.path) for request in sent}
        for path in paths
        if path.endswith(ending)
    ]
    prefix = max(sorted(prefixes), key=prefixes.count, default="")
    yield Check("openapi.json", Grade.OK)
    for request in sent:
        item = _resolved(document, paths.get(prefix + _template(request.path), {}))
        finding = _judge(document, item.get(request.method.lower()), request)
        yield Check(f"openapi {request.method} {request.path}", *finding)


def _template(path: str) -> str:
    return "/" + re.sub(r"\{[^{}]*\}", "{}", path).strip("/")


def _judge(document: Row, operation: Row | None, request: Request) -> tuple[Grade, str]:
    if operation is None:
        if request.needed:
            return Grade.FAILED, "no such route"
        return Grade.NOTE, "no such route; dectl can usually do without"
    if not request.full:
        return Grade.OK, ""
    content = _resolved(document, operation.get("requestBody", {})).get("content", {})
    schema = content.get("application/json", {}).get("schema")
    if not schema:
        return Grade.UNKNOWN, "its body is not described"
    if faults := _faults(document, schema, request.plain):
        return Grade.FAILED, "; ".join(faults)
    if faults := _faults(document, schema, request.full):
        return Grade.NOTE, "only for files that use it: " + "; ".join(faults)
    return Grade.OK, ""


def _faults(document: Row, schema: Any, value: Any, at: str = "") -> list[str]:
    """The faults under the schema's best-fitting alternative."""
    fitting = _TYPES[type(value)]
    expected = fitting[0]
    candidates = [
        _faults_in(document, alternative, value, at)
        for alternative in _alternatives(document, schema)
        if any(name in alternative.get("type", name) for name in fitting)  # one name, or a list
    ]
    return min(candidates, key=len, default=[f"{at.rstrip('.') or 'the body'} is no {expected}"])


def _faults_in(document: Row, schema: Row, value: Any, at: str) -> list[str]:
    if isinstance(value, list):
        items = schema.get("items", {})
        return [fault for item in value for fault in _faults(document, items, item, at)]
    if not isinstance(value, dict):
        return []
    known = schema.get("properties", {})
    is_open = schema.get("additionalProperties", not known) is not False
    faults = [f"{at}{name} is required" for name in schema.get("required", ()) if name not in value]
    for name, part in value.items():
        if name in known:
            faults += _faults(document, known[name], part, f"{at}{name}.")
        elif not is_open:
            faults.append(f"{at}{name} is not accepted")
    return faults


def _alternatives(document: Row, schema: Any) -> list[Row]:
    """The plain schemas that `$ref`, `allOf`, `anyOf` and `oneOf` amount to."""
    if isinstance(schema, bool):
        return [{}] if schema else []
    schema = _resolved(document, schema)
    groups = [[part] for part in schema.get("allOf", ())]
    groups += [schema[key] for key in ("anyOf", "oneOf") if key in schema]
    combinations = [schema]
    for group in groups:
        options = [option for part in group for option in _alternatives(document, part)]
        combinations = [_merged(one, option) for one in combinations for option in options]
    return combinations


def _merged(one: Row, other: Row) -> Row:
    return (one | other) | {
        "properties": one.get("properties", {}) | other.get("properties", {}),
        "required": [*one.get("required", ()), *other.get("required", ())],
    }


def _resolved(document: Row, node: Row) -> Row:
    if "$ref" not in node:
        return node
    return _resolved(document, reduce(getitem, node["$ref"].split("/")[1:], document))

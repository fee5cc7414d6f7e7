"""The route table as an OpenAPI document."""

import re
from collections.abc import Iterable

from dectl.simulator.state.store import Json

_VARIABLE = re.compile(r"<(?:[^<>]*:)?(\w+)>")


def describe(routes: Iterable[tuple[str, str, Json | None, int]]) -> Json:
    """Each route is its method, path, body schema and status."""
    paths: Json = {}
    for method, path, body, status in routes:
        operation: Json = {
            "parameters": [
                {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
                for name in _VARIABLE.findall(path)
            ],
            "responses": {str(status): {"description": "Success"}},
        }
        if body:
            content = {"application/json": {"schema": body}}
            operation["requestBody"] = {"required": True, "content": content}
        paths.setdefault("/" + _VARIABLE.sub(r"{\1}", path), {})[method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "DataEngine simulator", "version": "5.5"},
        "servers": [{"url": "/api/latest/dataengine"}],
        "paths": paths,
    }

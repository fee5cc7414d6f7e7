"""What the cluster received, with names in the place of GUIDs."""

import io
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from werkzeug import wrappers


@dataclass(frozen=True)
class Request:
    """`path` is relative to the API base, such as `pipeline/thumbnails/deploy`."""

    method: str
    path: str
    query: dict[str, str]
    body: Any
    status: int

    @property
    def is_write(self):
        return self.method != "GET" and not self.path.startswith("token")

    @property
    def is_lease(self):
        return "dectl-lease-" in str(self)

    def __str__(self):
        """Such as `POST functions indexer` or `PUT functions/indexer`."""
        body = self.body or {}
        name = body.get("secret_name") or (self.method == "POST" and body.get("name"))
        return " ".join(filter(None, [self.method, self.path, name]))


class Recorder:
    """WSGI middleware that keeps every request that `app` answers."""

    def __init__(self, app):
        self.app = app
        self.requests = []
        self.names = {}

    def __call__(self, environ, start_response):
        request = wrappers.Request(environ)
        data = b"" if request.method == "GET" else request.get_data()
        environ = environ | {"wsgi.input": io.BytesIO(data), "CONTENT_LENGTH": str(len(data))}
        started = []
        content = b"".join(self.app(environ, lambda *head: started.extend(head)))
        answer = (b'"guid"' in content and _json_object(content)) or {}
        for row in answer.get("data", [answer]):
            if "guid" in row and "name" in row:
                self.names[row["guid"]] = row["name"]
        parts = [self.names.get(part, part) for part in request.path.strip("/").split("/")]
        while parts and parts[0] in ("api", "latest", "serverless", "dataengine"):
            del parts[0]
        self.requests.append(
            Request(
                request.method,
                "/".join(parts),
                request.args.to_dict(),
                _json_object(data) if data else None,
                int(started[0][:3]),
            )
        )
        start_response(*started)
        return [content]


def _json_object(data):
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(data), dict):
            return parsed
    return None

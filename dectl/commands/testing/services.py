"""A case's HTTP services: servers on loopback that give its answers and record each request."""

import threading
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, unquote
from wsgiref.util import is_hop_by_hop

from werkzeug import Request, Response

from dectl.commands.testing.objects import bytes_of
from dectl.model.files.cases import Routes
from dectl.simulator.server import serve

_THREADS = 4


@dataclass(frozen=True)
class Received:
    """One request, and the route that answered it, if one did."""

    service: str
    method: str
    target: str
    """The path and the query, as they were sent."""
    headers: Mapping[str, str]
    body: bytes
    route: str | None

    @property
    def path(self) -> str:
        return _split(self.target)[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(_split(self.target)[1])


class Services:
    """A case's HTTP services. Each starts listening when its URL is first asked for."""

    def __init__(self, routes: Mapping[str, Routes], root: Path) -> None:
        self.routes, self._root = routes, root
        self.received: list[Received] = []
        self._urls: dict[str, str] = {}
        self._turns: Counter[tuple[str, str]] = Counter()
        self._lock, self._servers = threading.Lock(), ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._servers.close()

    def url(self, service: str) -> str:
        if service not in self._urls:
            app = Request.application(partial(self._answer, service))
            self._urls[service] = self._servers.enter_context(serve(app, port=0, threads=_THREADS))
        return self._urls[service]

    def _answer(self, service: str, request: Request) -> Response:
        method, target, body = request.method, request.environ["REQUEST_URI"], request.get_data()
        route = _route_for(method, target, self.routes[service])
        with self._lock:
            self.received.append(
                Received(service, method, target, dict(request.headers), body, route)
            )
            if route is None:
                return Response(f"The case has no answer for {method} {target}\n", 404)
            answers = self.routes[service][route]
            answer = answers[min(self._turns[service, route], len(answers) - 1)]
            self._turns[service, route] += 1
        response = Response(status=answer.status, content_type=answer.body.content_type)
        # Headers that were copied from a real answer must not change how this one is sent.
        response.headers.update(
            {name: value for name, value in answer.headers.items() if not is_hop_by_hop(name)}
        )
        response.set_data(bytes_of(answer.body.content, self._root))
        return response


def _route_for(method: str, target: str, routes: Routes) -> str | None:
    """The route that matches a request. Of several, the one that names most query parameters."""
    path, query = _split(target)
    matches = {}
    for route in routes:
        route_method, _, route_target = route.partition(" ")
        route_path, route_query = _split(route_target)
        if (route_method, route_path) == (method, path) and set(route_query) <= set(query):
            matches[route] = len(route_query)
    return max(matches, key=matches.__getitem__, default=None)


def _split(target: str) -> tuple[str, list[tuple[str, str]]]:
    path, _, query = target.partition("?")
    return unquote(path), parse_qsl(query, keep_blank_values=True)

"""The WSGI application, and what tests may inspect."""

import json
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode
from wsgiref.types import StartResponse, WSGIEnvironment

from werkzeug import wrappers
from werkzeug.exceptions import HTTPException, NotFound
from werkzeug.http import http_date
from werkzeug.routing import Map, Rule

from dectl.simulator.api.answers import on_the_wire
from dectl.simulator.api.auth import Gate
from dectl.simulator.api.faults import fails, fault_answer
from dectl.simulator.api.routes import ROUTES, Route
from dectl.simulator.cluster import bodies, platform, rollouts
from dectl.simulator.cluster.bodies import validate
from dectl.simulator.cluster.call import Call
from dectl.simulator.cluster.seeding import seed
from dectl.simulator.errors import Refusal, invalid
from dectl.simulator.odd_answers import json_response
from dectl.simulator.settings import Credentials, Settings, Switch
from dectl.simulator.state.database import Database
from dectl.simulator.state.fixture import Fixture, read_fixture
from dectl.simulator.state.store import Json, Kind

_API_BASE = re.compile(r"/api/latest/(?:serverless|dataengine)/(.*?)/?")
_LOGIN = re.compile(r"/api/(?:latest/)?(token(?:/([^/]+))?)/?")
_ROUTER = Map(
    [Rule(f"/{route.path}", methods=[route.method], endpoint=route) for route in ROUTES],
    merge_slashes=False,
).bind("sim")


@dataclass(frozen=True)
class Request:
    """A request that was answered; `path` is relative to the API base."""

    method: str
    path: str
    query: Mapping[str, str]
    status: int

    def __str__(self) -> str:
        query = f"?{urlencode(self.query)}" if self.query else ""
        return f"{self.method} {quote(self.path)}{query} -> {self.status}"


class Simulator:
    """A cluster in a SQLite file, as a WSGI callable."""

    def __init__(
        self,
        state: Path,
        *,
        fixture: Path | None = None,
        credentials: Credentials = Credentials(),  # noqa: B008 (frozen)
        settings: Settings = Settings(),  # noqa: B008 (frozen)
        now: Callable[[], float] = time.time,
        on_request: Callable[[Request], None] = lambda _: None,
    ) -> None:
        contents = read_fixture(fixture) if fixture else None
        self.settings = settings
        self._on_request = on_request
        self._credentials = credentials
        self.now = now
        self._received, self._stored = count(1), count(1)
        self.database = Database(state)
        self.load(contents)
        with self.database.transaction() as store:
            self._signing_key: str = store.fact("signing key")

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if self.settings.latency_ms:
            time.sleep(self.settings.latency_ms / 1000)
        request = wrappers.Request(environ)
        login, api = _LOGIN.fullmatch(request.path), _API_BASE.fullmatch(request.path)
        path = match[1] if (match := login or api) else request.path
        query, body = request.args.to_dict(), _body(request, form_allowed=bool(login))
        try:
            if fails(self.settings, next(self._received), request, path):
                response = fault_answer(self.settings)
            elif login:
                response = json_response(200, self._log_in(request, login[2], body))
            elif api:
                response = self._serve(request, path, query, body)
            else:
                raise NotFound
        except Refusal as refusal:
            response = json_response(refusal.status, {"detail": refusal.detail})
        except HTTPException as error:
            response = json_response(error.code or 500, {"detail": error.name})
        self._on_request(Request(request.method, path, query, response.status_code))
        response.headers["Date"] = http_date(self.now())
        return response(environ, start_response)

    def load(self, fixture: Fixture | None) -> None:
        """Follow this fixture from now on. What has already happened stays as it was."""
        seed(self.database, fixture, self.settings, self.now())

    def secret(self, cluster: str, namespace: str, name: str) -> dict[str, str] | None:
        """A secret's entries, which the API never shows; `cluster` is a name."""
        with self.database.transaction() as store:
            return platform.secret(store, Kind.CLUSTER.vrn(cluster), namespace, name)

    def running(self, pipeline_name: str) -> dict[str, str] | None:
        """The `source:tag` that each deployment truly runs, whatever the status claims."""
        self.catch_up()
        with self.database.transaction() as store:
            pipeline = store.find(Kind.PIPELINE, name=pipeline_name)
        if deploy := pipeline and pipeline.notes.get("running"):
            return {name: function["image"] for name, function in deploy["functions"].items()}
        return None

    def close(self) -> None:
        self.database.close()

    def _gate(self) -> Gate:
        return Gate(self._credentials, self.settings, self._signing_key, self.now())

    def _log_in(self, request: wrappers.Request, target: str | None, body: Any) -> Json:
        if request.method != "POST":
            raise Refusal(405, "Method Not Allowed")
        if target == "refresh":
            validate(body, bodies.REFRESH)
            return self._gate().refresh(body)
        validate(body, bodies.LOGIN)
        return self._gate().log_in(body, target or _tenant(request), bound=target is not None)

    def _serve(
        self, request: wrappers.Request, path: str, query: Mapping[str, str], body: Any
    ) -> wrappers.Response:
        self._gate().admit(request.headers.get("Authorization", ""), _tenant(request))
        route: Route
        route, variables = _ROUTER.match(f"/{path}", request.method)
        settings, write = self.settings, route.method != "GET"
        if route.removed_by in settings.switches:
            raise NotFound
        if route.body:
            if body is None:
                raise invalid({"body": "Input should be valid JSON"})
            validate(body, route.body)
        self.catch_up()
        with self.database.transaction(write=write) as store:
            call = Call(store, settings, self.now(), body if route.body else {}, query)
            answer = on_the_wire(call, route.handler(call, **variables))
        if write and next(self._stored) in settings.lose_answers:
            return fault_answer(settings)
        if write and call.on(Switch.EMPTY_WRITE_ANSWERS):
            return json_response(204, None)
        return json_response(route.status, answer)

    def catch_up(self) -> None:
        """Carry out the steps of rollouts that are due."""
        with self.database.transaction() as store:
            due = store.due(self.now())
        if due:
            with self.database.transaction(write=True) as store:
                rollouts.catch_up(Call(store, self.settings, self.now()))


def _tenant(request: wrappers.Request) -> str | None:
    return request.headers.get("X-Tenant-Name") or request.args.get("tenant_name") or None


def _body(request: wrappers.Request, *, form_allowed: bool) -> Any:
    """The parsed body, or None if there is none that could be stored."""
    if request.method == "GET":
        return None
    if form_allowed and request.form:
        return request.form.to_dict()
    try:
        body = json.loads(request.get_data())
        # Python parses NaN and half a surrogate pair, which JSON text cannot hold.
        json.dumps(body, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return body

"""Logging in, and keeping every request signed with a token that the cluster accepts."""

import threading
from collections.abc import Generator
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx

from dectl.backend.clock import Clock
from dectl.backend.connection import Login
from dectl.backend.protocol import BackendError, Unauthorized
from dectl.backend.rest import errors
from dectl.backend.rest.exchange import Exchange

_RENEWALS = 2
_OUTAGE_SHARED_SECONDS = 1


class LoginAuth(httpx.Auth):
    """Signs requests, and renews a refused token. All threads share it, so a run logs in once."""

    def __init__(self, login: Login, exchange: Exchange, clock: Clock) -> None:
        self._login = login
        self._exchange = exchange
        self._clock = clock
        self._lock = threading.Lock()
        self._authorization = f"Api-Token {login.token}" if login.token else ""
        self._refresh_token = ""
        self._failure: BackendError | None = None
        self._failed_at = 0.0

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        if self._login.tenant and (self._login.token or self._login.is_cluster_admin):
            request.headers["X-Tenant-Name"] = quote(self._login.tenant)
        request.headers["Authorization"] = self._authorization or self._authorize(stale="")
        response = yield request
        for _ in range(0 if self._login.token else _RENEWALS):
            if response.status_code not in (401, 403) or errors.is_permission_denied(response):
                return
            request.headers["Authorization"] = self._authorize(request.headers["Authorization"])
            response = yield request

    def _authorize(self, stale: str) -> str:
        """Replace a refused token, unless another thread just has."""
        with self._lock:
            # A refused password is never sent again, since that can lock the account. Any other
            # failure is remembered only for a moment, for the threads that waited on this lock.
            is_final = isinstance(self._failure, Unauthorized)
            is_recent = self._clock.now() - self._failed_at < _OUTAGE_SHARED_SECONDS
            if self._failure and (is_final or is_recent):
                raise self._failure.with_traceback(None)  # or it grows with each raise
            if self._authorization == stale:
                try:
                    tokens = self._exchange.with_retries(self._fetch_tokens)
                except BackendError as failure:
                    failure.at_login = True
                    self._failure, self._failed_at = failure, self._clock.now()
                    raise
                self._refresh_token = tokens.get("refresh") or self._refresh_token
                self._authorization = f"Bearer {tokens['access']}"
            return self._authorization

    def _fetch_tokens(self) -> dict[str, Any]:
        login, response = self._login, None
        tenant = "" if login.is_cluster_admin else login.tenant or ""
        doing = f"log in as {login.username}" + (f" to tenant {tenant}" if tenant else "")
        post = partial(self._exchange.send, "POST", doing=doing)
        if self._refresh_token:
            response = post("/api/token/refresh/", json={"refresh": self._refresh_token})
        if response is None or response.is_client_error:
            body = {"username": login.username, "password": login.password}
            response = post(f"/api/token/{quote(tenant, safe='')}", json=body)
        # A login's 404 must not reach callers as `NotFound`, which says that their object is gone.
        with suppress(TypeError, KeyError, errors.NotFound):
            self._exchange.check(response, doing, [login.password, self._refresh_token])
            tokens: dict[str, Any] = errors.json_of(response)
            if tokens["access"]:
                return tokens
        raise errors.unexpected(doing)

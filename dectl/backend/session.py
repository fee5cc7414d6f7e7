"""One authenticated HTTP session: TLS, login, retries and paging."""

import ssl
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote
from wsgiref.types import WSGIApplication

import httpx

from dectl.backend import errors
from dectl.backend.connection import Connection, Login, is_loopback
from dectl.backend.protocol import BackendError, LostAnswer
from dectl.model.diagnostics import Location

API = "/api/latest/serverless/"
PAGE_SIZE = 1000
READ_ATTEMPTS = 5
LONGEST_WAIT = 60.0

Row = dict[str, Any]

_TIMEOUT = httpx.Timeout(60.0, connect=10.0)
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=64)


class Session:
    """`doing` completes the sentence "cannot ..." in the error of a request that fails."""

    def __init__(self, connection: Connection, login: Login, app: WSGIApplication | None) -> None:
        self._connection = connection
        self._login = login
        self._client = _client(connection, app)
        self._closed = threading.Event()
        self._token_lock = threading.Lock()
        self._authorization = f"Api-Token {login.token}" if login.token else ""
        self._refresh_token = ""
        self._login_failure: BackendError | None = None
        self._page_size: int | None = PAGE_SIZE
        self._last_date = ""

    @property
    def server_time(self) -> float:
        """The time of the cluster's last answer, by its own clock."""
        return _parse_date(self._last_date) or time.time()

    def get(self, path: str, doing: str, **query: str | int) -> Any:
        response = self._with_retries(self._request, "GET", path, doing, query=query)
        try:
            return response.json()
        except ValueError:
            raise unexpected(doing) from None

    def rows(self, path: str, doing: str, **query: str | int) -> list[Row]:
        """Read a whole list. Filters may be ignored, so callers check the rows they get."""
        found: list[Row] = []
        cursors: set[str] = set()
        while True:
            rows, cursor = self.page(path, doing, **query)
            found += rows
            if not rows or not cursor:
                return found
            if cursor in cursors:
                raise BackendError.of("paging", f"cannot {doing}: the list's pages go in a circle")
            cursors.add(cursor)
            query["cursor"] = cursor

    def page(self, path: str, doing: str, **query: str | int) -> tuple[list[Row], str | None]:
        limit = self._page_size
        try:
            body = self.get(path, doing, **({"limit": limit} if limit else {}) | query)
        except errors.Invalid as refused:
            if not limit or "limit" not in str(refused):
                raise
            self._page_size = None  # the largest page is undocumented
            return self.page(path, doing, **query)
        envelope = body if isinstance(body, dict) else {"data": body}
        rows, pagination = envelope.get("data"), envelope.get("pagination")
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise unexpected(doing)
        return rows, pagination.get("next_cursor") if isinstance(pagination, dict) else None

    def write(
        self, method: str, path: str, doing: str, body: Any = None, sensitive: Collection[str] = ()
    ) -> Row:
        response = self._request(method, path, doing, body=body, sensitive=sensitive)
        with suppress(ValueError):
            if isinstance(answer := response.json(), dict):
                return answer
        return {}

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def _request(
        self,
        method: str,
        path: str,
        doing: str,
        query: Mapping[str, str | int] | None = None,
        body: Any = None,
        sensitive: Collection[str] = (),
    ) -> httpx.Response:
        url = path if path.startswith("/") else API + path
        authorization = self._authorization or self._authorize(stale="")
        for renewals_left in (2, 1, 0):
            headers = {"Authorization": authorization}
            if self._login.token and self._login.tenant:
                headers["X-Tenant-Name"] = quote(self._login.tenant)
            response = self._send(method, url, doing, params=query, json=body, headers=headers)
            expired = response.status_code in (401, 403) and not errors.is_permission_denied(
                response
            )
            if not expired or self._login.token or not renewals_left:
                break
            authorization = self._authorize(stale=authorization)
        return self._checked(response, doing, [*sensitive, authorization.partition(" ")[2]])

    def _authorize(self, stale: str) -> str:
        """Replace a refused token, unless another thread just has."""
        with self._token_lock:
            if self._login_failure:
                raise self._login_failure
            if self._authorization == stale:
                try:
                    tokens = self._with_retries(self._fetch_tokens)
                except BackendError as failure:
                    # Repeating a refused password can lock the account; a later outage may end.
                    if not stale or isinstance(failure, errors.Unauthorized):
                        self._login_failure = failure
                    raise
                self._refresh_token = tokens.get("refresh") or self._refresh_token
                self._authorization = f"Bearer {tokens['access']}"
            return self._authorization

    def _fetch_tokens(self) -> Row:
        login, response = self._login, None
        doing = f"log in as {login.username}" + (
            f" to tenant {login.tenant}" if login.tenant else ""
        )
        if self._refresh_token:
            body = {"refresh": self._refresh_token}
            response = self._send("POST", "/api/token/refresh/", doing, json=body)
        if response is None or response.is_client_error:
            body = {"username": login.username, "password": login.password}
            path = f"/api/token/{quote(login.tenant or '', safe='')}"
            response = self._send("POST", path, doing, json=body)
        # A login's 404 must not reach callers as `NotFound`, which says that their object is gone.
        with suppress(ValueError, TypeError, KeyError, errors.NotFound):
            tokens: Row = self._checked(
                response, doing, [login.password, self._refresh_token]
            ).json()
            if tokens["access"]:
                return tokens
        raise unexpected(doing)

    def _send(self, method: str, url: str, doing: str, **parts: Any) -> httpx.Response:
        request = self._client.build_request(method, url, **parts)
        for _ in range(3):
            line, started = f"{method} {request.url.raw_path.decode()}", time.monotonic()
            try:
                response = self._client.send(request)
            except httpx.HTTPError as failure:
                self._connection.trace(f"{line} -> {type(failure).__name__}")
                raise errors.unreachable(failure, doing, self._connection.url) from None
            elapsed = time.monotonic() - started
            self._connection.trace(f"{line} -> {response.status_code} in {elapsed * 1000:.0f} ms")
            self._last_date = response.headers.get("date", self._last_date)
            if not response.next_request or _target(response.next_request) != _target(request):
                break
            request = response.next_request
        return response

    def _checked(
        self, response: httpx.Response, doing: str, sensitive: list[str]
    ) -> httpx.Response:
        if response.is_success:
            return response
        failure = errors.refusal(response, doing, sensitive, self._login.hint)
        if isinstance(failure, LostAnswer):
            text = response.headers.get("retry-after", "")
            seconds = (
                float(text) if text.isdecimal() else (_parse_date(text) or 0) - self.server_time
            )
            failure.retry_after = min(max(seconds, 0), LONGEST_WAIT)
        raise failure

    def _with_retries(self, call: Any, *args: Any, **kwargs: Any) -> Any:
        import tenacity

        backoff = tenacity.wait_exponential(multiplier=0.5) + tenacity.wait_random(0, 0.25)

        def wait(state: tenacity.RetryCallState) -> float:
            asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0.0)
            return max(asked, backoff(state))

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(LostAnswer),
            stop=tenacity.stop_after_attempt(READ_ATTEMPTS)
            | tenacity.stop_when_event_set(self._closed),
            wait=wait,
            sleep=lambda seconds: self._connection.clock.sleep(seconds, self._closed),
            reraise=True,
        )
        try:
            return retrying(call, *args, **kwargs)
        except LostAnswer as failure:
            raise BackendError(failure.diagnostics) from None


def unexpected(doing: str) -> BackendError:
    return BackendError.of(
        "unexpected-answer",
        f"cannot {doing}: the answer is not what DataEngine's API sends",
        hint="Check the environment's `url`, then run `dectl doctor`.",
    )


def _target(request: httpx.Request) -> tuple[str, str, bytes]:
    """A redirect is followed only if it changes none of this."""
    return request.method, request.url.scheme, request.url.netloc


def _parse_date(text: str) -> float | None:
    try:
        return parsedate_to_datetime(text).timestamp()
    except ValueError:
        return None


def _client(connection: Connection, app: WSGIApplication | None) -> httpx.Client:
    if app:
        return httpx.Client(
            base_url="http://localhost", transport=httpx.WSGITransport(app), trust_env=False
        )
    verify: ssl.SSLContext | bool = False
    if connection.url.startswith("https:") and not connection.insecure_skip_verify:
        try:
            verify = ssl.create_default_context(cafile=connection.ca_file)
        except OSError as failure:
            raise BackendError.of(
                "certificate",
                f"`ca_file` cannot be used: {failure.strerror}",
                Location(str(connection.ca_file)),
                "It must be a certificate in PEM form; the path is relative to dectl.yaml.",
            ) from None
    return httpx.Client(
        base_url=connection.url,
        verify=verify,
        timeout=_TIMEOUT,
        limits=_LIMITS,
        trust_env=not is_loopback(connection.url),
    )

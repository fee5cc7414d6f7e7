"""Reads, lists and writes as one logged-in user."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any
from wsgiref.types import WSGIApplication

import httpx

from dectl.backend.connection import Connection, Login
from dectl.backend.parallel import Answer, Item, in_parallel
from dectl.backend.protocol import BackendError
from dectl.backend.rest import errors
from dectl.backend.rest.auth import LoginAuth
from dectl.backend.rest.client import build_client
from dectl.backend.rest.errors import unexpected
from dectl.backend.rest.exchange import Exchange

API = "/api/latest/serverless/"
PAGE_SIZE = 1000
MOST_PAGES = 1000
MOST_EMPTY_PAGES = 5

Row = dict[str, Any]


class Session:
    """Reads and writes the API as one user.

    In every method, `doing` completes the sentence "cannot ..." in the error of a failed request.
    """

    def __init__(self, connection: Connection, login: Login, app: WSGIApplication | None) -> None:
        self._exchange = Exchange(connection, build_client(connection, app), login.hint)
        self._auth = LoginAuth(login, self._exchange, connection.clock)
        self._page_size: int | None = PAGE_SIZE
        self._is_in_process = app is not None

    @property
    def server_time(self) -> float:
        return self._exchange.server_time

    @property
    def latest_server_time(self) -> float:
        return self._exchange.latest_server_time

    def read_all(self, read: Callable[[Item], Answer], items: Collection[Item]) -> list[Answer]:
        """Call `read` for every item, in parallel if the cluster is reached over a network.

        With an embedded simulator, threads would only wait for the GIL.
        """
        return list(map(read, items)) if self._is_in_process else in_parallel(read, items)

    def get(self, path: str, doing: str, **query: str | int) -> Any:
        response = self._exchange.with_retries(partial(self._request, "GET", path, doing, query))
        if (body := errors.json_of(response)) is None:
            raise unexpected(doing)
        return body

    def rows(self, path: str, doing: str, **query: str | int) -> list[Row]:
        """Read a whole list. Filters may be ignored, so callers check the rows they get."""
        return [row for page in self.pages(path, doing, **query) for row in page]

    def pages(self, path: str, doing: str, **query: str | int) -> Iterator[list[Row]]:
        """Yield the pages of a list.

        A server may send an empty page before the end, and a cursor with the last page.
        """
        cursors: set[str] = set()
        empty_in_a_row = 0
        for _ in range(MOST_PAGES):
            rows, cursor = self.page(path, doing, **query)
            yield rows
            empty_in_a_row = 0 if rows else empty_in_a_row + 1
            stands_still = not rows and cursor == query.get("cursor")
            if not cursor or stands_still or empty_in_a_row == MOST_EMPTY_PAGES:
                return
            if rows and cursor in cursors:
                raise BackendError.of("paging", f"cannot {doing}: the list's pages go in a circle")
            cursors.add(cursor)
            query["cursor"] = cursor
        raise BackendError.of("paging", f"cannot {doing}: the list has over {MOST_PAGES} pages")

    def page(self, path: str, doing: str, **query: str | int) -> tuple[list[Row], str | None]:
        """Read one page. A `limit` in the query asks for a smaller one than usual."""
        limit = self._page_size and min(self._page_size, int(query.get("limit", PAGE_SIZE)))
        query.pop("limit", None)
        try:
            body = self.get(path, doing, **({"limit": limit} if limit else {}) | query)
        except errors.LimitRefused:
            if not limit:
                raise
            self._page_size = None  # the largest page is undocumented
            return self.page(path, doing, **query)
        envelope = body if isinstance(body, dict) else {"data": body}
        rows, pagination = envelope.get("data"), envelope.get("pagination") or {}
        if not (
            isinstance(rows, list)
            and all(isinstance(row, dict) for row in rows)
            and isinstance(pagination, dict)
            and isinstance(cursor := pagination.get("next_cursor") or "", str)
        ):
            raise unexpected(doing)
        return rows, cursor or None

    def write(
        self, method: str, path: str, doing: str, body: Any = None, sensitive: Collection[str] = ()
    ) -> Row:
        """Send a write once, and return the answer's JSON, which may be empty.

        A gateway can answer with JSON too, so only reading the object back proves a write.
        """
        response = self._request(method, path, doing, body=body, sensitive=sensitive)
        if isinstance(answer := errors.json_of(response), dict):
            return answer
        is_page = response.status_code != 204 and "html" in response.headers.get("content-type", "")
        if is_page or response.content.strip() not in (b"", b"null"):
            raise errors.unconfirmed(doing)
        return {}

    def close(self) -> None:
        self._exchange.close()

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
        response = self._exchange.send(method, url, doing, self._auth, query=query, json=body)
        self._exchange.check(response, doing, sensitive)
        return response

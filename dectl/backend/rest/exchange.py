"""One request and its answer: tracing, redirects, failures and retries."""

import math
import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, wait
from contextlib import closing
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode

import httpx
import tenacity

from dectl.backend.connection import Connection
from dectl.backend.parallel import in_background, settle
from dectl.backend.protocol import BackendError, LostAnswer
from dectl.backend.responses import parse_date, retry_after, with_content
from dectl.backend.rest import errors

LONGEST_WAIT = 60.0
LONGEST_REQUEST = 90.0
LARGEST_ANSWER = 64 * 2**20

_MOST_REDIRECTS = 2

T = TypeVar("T")

_ANONYMOUS = httpx.Auth()
_BACKOFF = tenacity.wait_exponential(multiplier=0.5) + tenacity.wait_random(0, 0.25)


class Exchange:
    """Sends requests to the cluster.

    In every method, `doing` completes the sentence "cannot ..." in the error of a failed request.
    """

    def __init__(self, connection: Connection, client: httpx.Client, login_hint: str) -> None:
        self._connection = connection
        self._client = client
        self._base_url = str(client.base_url).rstrip("/") + "/"
        self._login_hint = login_hint
        self._closed = threading.Event()
        self._last_date = ""
        self._greatest_offset = math.inf
        """The most by which the cluster's clock can be ahead of our own measuring clock."""
        self._in_process: set[Future[httpx.Response]] = set()
        """The requests that an embedded simulator is answering now."""

    @property
    def server_time(self) -> float:
        """The time of the cluster's last answer, by its own clock."""
        return parse_date(self._last_date) or time.time()

    @property
    def latest_server_time(self) -> float:
        """The latest that the cluster's clock can read now. Its answers give whole seconds."""
        offset = self._greatest_offset
        return self._connection.clock.now() + offset if offset < math.inf else time.time()

    def _note_date(self, response: httpx.Response, sent: float) -> None:
        """Refine our estimate of the cluster's clock. A `Date` header is up to a second early."""
        self._last_date = response.headers.get("date", self._last_date)
        if date := parse_date(response.headers.get("date", "")):
            is_outdated = self._connection.clock.now() + self._greatest_offset < date
            known = math.inf if is_outdated else self._greatest_offset
            self._greatest_offset = min(known, date + 1 - sent)

    def send(
        self,
        method: str,
        path: str,
        doing: str,
        auth: httpx.Auth = _ANONYMOUS,
        *,
        query: Mapping[str, str | int] | None = None,
        json: Any = None,
    ) -> httpx.Response:
        # Given in parts, httpx would parse the URL three times: a tenth of a request's work.
        url = self._base_url + path.lstrip("/") + (f"?{urlencode(query)}" if query else "")
        # The flow is driven here so that each of its requests is traced and limited by itself.
        flow = auth.sync_auth_flow(self._client.build_request(method, url, json=json))
        request = next(flow)
        while True:
            response = self._send_following_redirects(request, doing)
            try:
                request = flow.send(response)
            except StopIteration:
                return response

    def check(self, response: httpx.Response, doing: str, sensitive: Collection[str]) -> None:
        """Raise the error that fits the response, unless it is a success."""
        if response.is_success:
            return
        token = response.request.headers.get("authorization", "").partition(" ")[2]
        failure = errors.refusal(response, doing, [*sensitive, token], self._login_hint)
        failure.http_status = None if response.is_redirect else response.status_code
        if isinstance(failure, LostAnswer):
            failure.retry_after = min(retry_after(response, self.server_time), LONGEST_WAIT)
        raise failure

    def with_retries(self, call: Callable[[], T]) -> T:
        """Repeat a call while it gets no clear answer. The last failure is a `BackendError`."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(LostAnswer),
            stop=lambda state: (
                self._closed.is_set() or state.attempt_number >= _last_failure(state).most_attempts
            ),
            wait=lambda state: max(_last_failure(state).retry_after, _BACKOFF(state)),
            sleep=lambda seconds: self._connection.clock.sleep(seconds, self._closed),
            reraise=True,
        )
        try:
            return retrying(call)
        except LostAnswer as failure:
            final = BackendError(failure.diagnostics)
            final.http_status, final.unreachable = failure.http_status, failure.unreachable
            raise final from None

    def close(self) -> None:
        self._closed.set()
        self._client.close()
        # An embedded simulator is closed next, and must not be in the middle of a request.
        wait(self._in_process.copy(), timeout=1)

    def _send_following_redirects(self, request: httpx.Request, doing: str) -> httpx.Response:
        for _ in range(1 + _MOST_REDIRECTS):
            line, started = f"{request.method} {request.url.raw_path.decode()}", time.monotonic()
            sent = self._connection.clock.now()
            try:
                response = self._receive_in_time(request, doing)
            except (httpx.HTTPError, httpx.InvalidURL) as failure:
                if not self._closed.is_set():  # otherwise dectl itself closed the connection
                    self._connection.trace(f"{line} -> {type(failure).__name__}")
                raise errors.unreachable(failure, doing, self._connection.url) from None
            elapsed = time.monotonic() - started
            self._connection.trace(f"{line} -> {response.status_code} in {elapsed * 1000:.0f} ms")
            self._note_date(response, sent)
            if not response.next_request or _target(response.next_request) != _target(request):
                break
            request = response.next_request
        return response

    def _receive_in_time(self, request: httpx.Request, doing: str) -> httpx.Response:
        """Receive an answer within `LONGEST_REQUEST` seconds.

        The timeouts of httpx apply to each wait for bytes, so they never end an answer that
        trickles.
        """
        receive = partial(self._receive, request, doing)
        if self._connection.url.startswith("http"):
            answer = in_background(receive)
        else:
            self._in_process.add(answer := Future())
            settle(answer, receive)
            self._in_process.remove(answer)
        try:
            return answer.result(LONGEST_REQUEST)
        except TimeoutError:
            raise _over_limit(doing, f"takes more than {LONGEST_REQUEST:g}s") from None

    def _receive(self, request: httpx.Request, doing: str) -> httpx.Response:
        content, deadline = bytearray(), time.monotonic() + LONGEST_REQUEST
        with closing(self._client.send(request, stream=True)) as streamed:
            for chunk in streamed.iter_bytes():
                content += chunk
                if time.monotonic() > deadline:  # nobody waits for it any more
                    raise TimeoutError
                if len(content) > LARGEST_ANSWER:
                    raise _over_limit(doing, f"is larger than {LARGEST_ANSWER // 2**20} MiB")
        return with_content(streamed, bytes(content))


def _last_failure(state: tenacity.RetryCallState) -> LostAnswer:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, LostAnswer)
    return failure


def _over_limit(doing: str, how: str) -> errors.AnswerOverLimit:
    return errors.AnswerOverLimit.of("answer-limit", f"cannot {doing}: the answer {how}")


def _target(request: httpx.Request) -> tuple[str, str, bytes, str]:
    """The parts of a request that a redirect may not change. One to a login page changes them."""
    url = request.url
    return request.method, url.scheme, url.netloc, url.path.rstrip("/").rpartition("/")[2]

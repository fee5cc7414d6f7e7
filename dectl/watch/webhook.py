"""Posting changes of state from a thread of their own, so that no round waits for a webhook."""

import html
import json
import queue
import re
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx
import tenacity

from dectl.api import DectlError
from dectl.backend.clock import Clock
from dectl.model.command import dectl
from dectl.report.lines import printable
from dectl.watch.events import Event, EventType, Observer
from dectl.watch.state import FORMAT_VERSION, State

MOST_WAITING = 100
TIMEOUT = 10.0
PAUSES = (1, 5, 30, 60)
PACE, BURST = 1.0, 3
"""Posts are `PACE` seconds apart while more than `BURST` messages wait."""
LONGEST_RETRY_AFTER = 3600.0
EXIT_WAIT = 10.0
"""How long an exit waits for what is not yet posted."""
LONGEST_MESSAGE = 2000

_Body = dict[str, Any]

_AUTO_LINKED = re.compile(
    r"(?<=:)(?=//)|(?<=\bwww)(?=\.)|(?<=@)(?=(?:all|channel|everyone|here)\b)", re.I
)
"""The places in plain text where a chat app would create a link, or mention everyone."""
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


@contextmanager
def webhook(
    url: str, warn: Callable[[str], None], clock: Clock | None = None
) -> Iterator[Observer]:
    """Yield an observer that posts alerts to `url`, and calls `warn` for each that is lost.

    The URL is a credential, so no message repeats it.
    """
    poster = _Poster(_parse_url(url), warn, clock or Clock())
    try:
        yield Observer(on_state=poster.remember, on_event=poster.offer)
    finally:
        poster.close()


def _parse_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url.strip())
        has_host = parsed.host and "%" not in parsed.host and (parsed.port or 0) <= 65535
        if parsed.scheme in ("http", "https") and has_host:
            return parsed
    except (httpx.InvalidURL, ValueError):
        pass
    hint = "Give the whole URL, starting with https://, or unset it."
    raise DectlError.of("webhook", "DECTL_WEBHOOK_URL is not an HTTP URL", hint=hint)


class _Undelivered(Exception):
    def __init__(self, reason: str, *, may_retry: bool) -> None:
        super().__init__(reason)
        self.may_retry = may_retry


class _Poster:
    _state: State

    def __init__(self, url: httpx.URL, warn: Callable[[str], None], clock: Clock) -> None:
        self._url, self._warn, self._clock = url, warn, clock
        self._not_before = clock.now()
        """When the next post may go, by the receiver's `Retry-After` or the pace of a backlog."""
        self._waiting: queue.Queue[tuple[EventType, _Body] | None] = queue.Queue()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="watch-webhook", daemon=True)
        self._thread.start()

    def remember(self, state: State) -> None:
        self._state = state

    def offer(self, event: Event) -> None:
        if not event.is_alert:
            return
        self._waiting.put((event.kind, alert(event, self._state)))
        if self._waiting.qsize() > MOST_WAITING and (oldest := self._waiting.get()):
            self._warn_lost(oldest[0], f"{MOST_WAITING} newer messages are waiting")

    def close(self) -> None:
        self._closing.set()
        self._waiting.put(None)
        self._thread.join(EXIT_WAIT)
        if self._thread.is_alive():
            self._warn("the webhook did not take the last messages before the exit")

    def _work(self) -> None:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(
                lambda failure: isinstance(failure, _Undelivered) and failure.may_retry
            ),
            wait=tenacity.wait_chain(*map(tenacity.wait_fixed, PAUSES)),
            stop=tenacity.stop_after_attempt(len(PAUSES) + 1),
            sleep=self._pause,
            reraise=True,
        )
        while message := self._waiting.get():
            kind, body = message
            try:
                retrying(self._post, body)
            except _Undelivered as failure:
                self._warn_lost(kind, str(failure))

    def _pause(self, seconds: float) -> None:
        self._clock.sleep(seconds, self._closing)
        if self._closing.is_set():  # at exit, there is time only for the shortest pause
            self._clock.sleep(min(PAUSES))

    def _post(self, body: _Body) -> None:
        """Post once. A request that may have arrived is not retried, to avoid duplicates."""
        self._clock.sleep(max(self._not_before - self._clock.now(), 0))
        try:
            with httpx.stream(  # the answer's body is never read, however long it is
                "POST",
                self._url,
                content=json.dumps(body),
                headers={"Content-Type": "application/json"},
                timeout=TIMEOUT,
                verify=self._url.scheme == "https" and ssl.create_default_context(),
                trust_env=self._url.host not in ("localhost", "127.0.0.1", "::1"),
            ) as response:
                status = response.status_code
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, ImportError) as failure:
            not_sent = isinstance(failure, _NOT_SENT)
            reason = "cannot connect, or verify its certificate" if not_sent else "no answer"
            raise _Undelivered(f"{reason} ({type(failure).__name__})", may_retry=not_sent) from None
        pace = PACE if self._waiting.qsize() > BURST else 0
        asked = 0 if response.is_success else _retry_after(response, self._clock.wall())
        self._not_before = self._clock.now() + max(pace, min(asked, LONGEST_RETRY_AFTER))
        if not response.is_success:
            raise _Undelivered(f"HTTP {status}", may_retry=status in (429, 500, 502, 503))

    def _warn_lost(self, kind: EventType, reason: str) -> None:
        self._warn(f'the webhook did not take "{kind}": {reason}')


def _retry_after(response: httpx.Response, now: float) -> float:
    """Return the seconds that `Retry-After` asks for, as a number or a date; 0 if it is neither."""
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError, OverflowError):
        if value.isdecimal():
            return float(value)
        if date := parsedate_tz(value):
            return mktime_tz(date) - now
    return 0


def alert(event: Event, state: State) -> _Body:
    """Return an event as a webhook's body: `text` for a chat, and the rest for programs."""
    message = " ".join(event.message.split())
    if len(message) > LONGEST_MESSAGE:
        message = message[:LONGEST_MESSAGE] + "…"
    commit = f" at {event.commit[:7]}" if event.commit else ""
    lines = [f"dectl: {state.project} in {state.environment}{commit}: {event.kind}", message]
    if command := _next_command(event, state):
        lines.append(f"Next: {command}")
    return {
        "text": _AUTO_LINKED.sub(
            "\N{ZERO WIDTH SPACE}", html.escape("\n".join(map(printable, lines)), quote=False)
        ),
        "mrkdwn": False,
        "unfurl_links": False,
        "format_version": FORMAT_VERSION,
        "project": state.project,
        "environment": state.environment,
        **event.json(),
        "next": command,
    }


def _next_command(event: Event, state: State) -> str | None:
    sha = state.tip.sha if state.tip else event.commit
    commit = sha[:12] if sha else state.ref
    arguments = {
        EventType.FAILED: ("plan", "--ref", commit),
        EventType.BLOCKED: ("plan", "--ref", commit),
        EventType.DRIFT_FOUND: ("drift",),
        EventType.UNHEALTHY: ("status", "--check"),
        EventType.ERROR: ("watch", "--once", "--ref", state.ref),
    }.get(event.kind)
    return str(dectl("Next", *arguments, "-e", state.environment)) if arguments else None

"""`--listen`: a watcher's latest state over HTTP. No request reaches the loop or the cluster."""

import ipaddress
import json
import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit
from wsgiref.types import WSGIApplication

from cheroot.server import HTTPConnection
from cheroot.wsgi import Server
from werkzeug import Request, Response

from dectl.api import DectlError
from dectl.watch import metrics
from dectl.watch.page import document
from dectl.watch.state import State, timestamp

THREADS = 64
SILENCE = 5
"""Seconds after which a client that sends nothing is dropped."""
DEADLINE = 15.0
"""Seconds for a whole request and its answer."""

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[\w.-]+)):(?P<port>[0-9]{1,5})")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Connection(HTTPConnection):
    """Closes a connection at `DEADLINE`. Cheroot's timeout misses a client that sends slowly."""

    server: "_Server"

    def communicate(self) -> bool:
        deadline = threading.Timer(DEADLINE, _shut, (self, socket.SHUT_RDWR))
        deadline.daemon = True
        deadline.start()
        try:
            return bool(super().communicate())  # type: ignore[no-untyped-call]
        finally:
            deadline.cancel()
            self.server.forget(self)


class _Server(Server):
    """Keeps slow clients from delaying new requests or the shutdown."""

    ConnectionClass = _Connection

    def prepare(self) -> None:
        self._busy: list[HTTPConnection] = []
        """The connections that have a thread or wait for one, oldest first."""
        self._busy_lock, self._is_closing = threading.Lock(), False
        super().prepare()

    def process_conn(self, conn: HTTPConnection) -> None:
        """If every thread is taken, stop waiting for the rest of the oldest request."""
        with self._busy_lock:
            self._busy.append(conn)
            if self._is_closing:
                _shut(conn, socket.SHUT_RDWR)
            elif len(self._busy) > THREADS:
                _shut(self._busy.pop(0), socket.SHUT_RD)
        super().process_conn(conn)

    def forget(self, conn: HTTPConnection) -> None:
        with self._busy_lock, suppress(ValueError):
            self._busy.remove(conn)

    def stop(self) -> None:
        with self._busy_lock:
            self._is_closing = True
            for conn in self._busy:
                _shut(conn, socket.SHUT_RDWR)
        super().stop()


def _shut(conn: HTTPConnection, how: int) -> None:
    with suppress(OSError):
        conn.socket.shutdown(how)


@contextmanager
def serving(address: str, latest: Callable[[], State], now: Callable[[], float]) -> Iterator[str]:
    """Serve from background threads, and yield the URL; port 0 picks a free port."""
    server = _Server(
        _host_and_port(address),
        _application(latest, now),
        numthreads=THREADS,
        server_name="dectl",
        request_queue_size=THREADS,
        accepted_queue_size=THREADS,
        accepted_queue_timeout=0,
        timeout=SILENCE,
        shutdown_timeout=1,
    )
    server.max_request_header_size = server.max_request_body_size = 64 * 1024
    server.expiration_interval = 0.1  # also how soon the accepting thread sees a stop
    try:
        server.prepare()
    except OSError as failure:
        reason = "the port is in use or not allowed, or the address is not this machine's"
        raise _cannot_listen(
            address, reason, "Choose another address, or port 0 for any."
        ) from failure
    thread = threading.Thread(target=server.serve, name="watch-server", daemon=True)
    thread.start()
    try:
        host, port = server.bind_addr
        yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    finally:
        server.stop()
        thread.join()


def is_private(url: str) -> bool:
    """Whether only this machine can reach a URL that `serving` gave."""
    return ipaddress.ip_address(urlsplit(url).hostname or "").is_loopback


def _host_and_port(address: str) -> tuple[str, int]:
    hint = "Write HOST:PORT, such as 127.0.0.1:9470 or [::1]:9470."
    match = _ADDRESS.fullmatch(address)
    if not match or int(match["port"]) > 65535:
        raise _cannot_listen(address, "it is not a host and a port", hint)
    try:
        candidates = socket.getaddrinfo(
            match["ipv6"] or match["host"], None, type=socket.SOCK_STREAM
        )
    except (OSError, UnicodeError):
        raise _cannot_listen(address, "the host is not known", hint) from None
    # Take one address. Otherwise a busy port on `localhost` would silently move to IPv6.
    _, host = min((family, str(where[0])) for family, *_, where in candidates)
    return host, int(match["port"])


def _cannot_listen(address: str, reason: str, hint: str) -> DectlError:
    return DectlError.of("listen", f'cannot listen on "{address}": {reason}', hint=hint)


def _application(latest: Callable[[], State], now: Callable[[], float]) -> WSGIApplication:
    @Request.application
    def answer(request: Request) -> Response:
        if request.method not in ("GET", "HEAD"):
            response = Response("dectl watch only serves reads\n", 405, {"Allow": "GET, HEAD"})
        elif route := ROUTES.get(request.path):
            response = route(latest(), now())
        else:
            response = Response(f"not found; there are {', '.join(ROUTES)}\n", 404)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return answer


def _health(state: State, now: float) -> Response:
    """Fail only if the loop is stuck, as a restart fixes no bad commit or cluster."""
    if not state.is_stuck(now):
        return Response("ok\n")
    return Response(f"stuck: a round was due by {timestamp(state.alive_until)}\n", 503)


def _metrics(state: State, now: float) -> Response:
    return Response(metrics.exposition(state, now), content_type=metrics.CONTENT_TYPE)


def _status(state: State, now: float) -> Response:
    return Response(json.dumps(state.json(now)) + "\n", mimetype="application/json")


def _page(state: State, now: float) -> Response:
    headers = {"Content-Security-Policy": document.policy()}
    # Text from Git may not be valid UTF-8.
    html = document.render(state, now).encode(errors="backslashreplace")
    return Response(html, mimetype="text/html", headers=headers)


ROUTES: dict[str, Callable[[State, float], Response]] = {
    "/": _page,
    "/healthz": _health,
    "/metrics": _metrics,
    "/status.json": _status,
}

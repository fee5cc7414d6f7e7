"""The simulator as an HTTP server on loopback."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from wsgiref.types import WSGIApplication, WSGIEnvironment

from dectl.simulator.errors import SimulatorError

HOST = "127.0.0.1"
THREADS = 64
CONNECTIONS = 512
SENT_HEADERS = "dectl.sent_headers"
"""The environ's key for the headers by their lower-case names, in which `_` and `-` differ."""


@contextmanager
def serve(
    simulator: WSGIApplication,
    *,
    port: int,
    threads: int = THREADS,
    tls_cert: Path | None = None,
    tls_key: Path | None = None,
    tls_client_ca: Path | None = None,
) -> Iterator[str]:
    """Serve from a background thread and yield the base URL; port 0 picks a free port."""
    from cheroot.ssl.builtin import BuiltinSSLAdapter
    from cheroot.wsgi import Gateway_10, Server

    class Gateway(Gateway_10):
        def get_environ(self) -> WSGIEnvironment:  # type: ignore[override]
            sent = {
                name.decode("latin-1").lower(): value.decode("latin-1")
                for name, value in self.req.inheaders.items()
            }
            return {**super().get_environ(), SENT_HEADERS: sent}  # type: ignore[no-untyped-call]

    if not 0 <= port <= 65535:
        raise SimulatorError(f"{port} is not a port. Choose one up to 65535, or 0 for any.")
    if (tls_cert is None) != (tls_key is None):
        raise SimulatorError("TLS needs both a certificate and its key. Give both, or neither.")
    if tls_client_ca and not tls_cert:
        raise SimulatorError("Client certificates need TLS. Give a certificate and its key too.")
    server = Server(
        (HOST, port),
        simulator,
        numthreads=threads,
        request_queue_size=CONNECTIONS,
        shutdown_timeout=1,
    )
    server.gateway = Gateway
    server.keep_alive_conn_limit = CONNECTIONS
    server.nodelay = True
    server.expiration_interval = 0.05  # Also how soon the accepting thread sees a stop.
    if tls_cert:
        try:
            server.ssl_adapter = adapter = BuiltinSSLAdapter(str(tls_cert), str(tls_key))
        except (OSError, ValueError) as error:
            raise SimulatorError(
                f"Cannot use the certificate {tls_cert} with the key {tls_key}: {error}. "
                "Give a PEM certificate and its unencrypted PEM key."
            ) from error
        if tls_client_ca:
            _demand_certificate(adapter.context, tls_client_ca)
    try:
        server.prepare()
    except OSError as error:
        raise SimulatorError(
            f"Cannot listen on {HOST}:{port}: the port is in use or not allowed. "
            "Choose another, or 0 for any."
        ) from error
    thread = threading.Thread(target=server.serve, name="simulator", daemon=True)
    thread.start()
    try:
        yield f"{'https' if tls_cert else 'http'}://{HOST}:{server.bind_addr[1]}"
    finally:
        server.stop()
        thread.join()


def _demand_certificate(context: ssl.SSLContext, authority: Path) -> None:
    try:
        context.load_verify_locations(authority)
    except OSError as error:
        raise SimulatorError(f"Cannot use {authority}: {error}. Give a PEM certificate.") from error
    context.verify_mode = ssl.CERT_REQUIRED

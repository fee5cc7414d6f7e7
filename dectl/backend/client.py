"""The HTTP client for a connection: TLS, proxies and timeouts."""

import ssl
from wsgiref.types import WSGIApplication

import httpx

from dectl.backend.connection import Connection, is_loopback
from dectl.backend.protocol import BackendError
from dectl.model.diagnostics import Location

_TIMEOUT = httpx.Timeout(60.0, connect=10.0)
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=64)


def build_client(connection: Connection, app: WSGIApplication | None) -> httpx.Client:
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

"""The HTTP client for a connection: TLS, proxies and timeouts."""

import ssl
from urllib.request import getproxies
from wsgiref.types import WSGIApplication

import httpx

from dectl.backend.connection import Connection, is_loopback
from dectl.backend.protocol import BackendError
from dectl.model.diagnostics import Location

_TIMEOUT = httpx.Timeout(60.0, connect=10.0)
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=64)
_UNUSABLE_PROXY = (httpx.InvalidURL, ValueError, ImportError)


def build_client(connection: Connection, app: WSGIApplication | None) -> httpx.Client:
    if app:
        return httpx.Client(
            base_url="http://localhost", transport=httpx.WSGITransport(app), trust_env=False
        )
    verify = _tls(connection) if connection.url.startswith("https:") else False
    try:
        return httpx.Client(
            base_url=connection.url,
            verify=verify,
            timeout=_TIMEOUT,
            limits=_LIMITS,
            trust_env=not is_loopback(connection.url),
        )
    except _UNUSABLE_PROXY:
        raise _proxy_error() from None


def _tls(connection: Connection) -> ssl.SSLContext:
    # Not `create_default_context`, whose flags depend on the version of Python.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if connection.insecure_skip_verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif connection.ca_file:
        _load_ca_file(context, connection)
    else:
        context.load_default_certs()
    if connection.client_cert or connection.client_key:
        _load_client_certificate(context, connection)
    return context


def _load_ca_file(context: ssl.SSLContext, connection: Connection) -> None:
    try:
        context.load_verify_locations(connection.ca_file)
    except (OSError, ValueError) as failure:
        setting = "DECTL_CA_FILE" if connection.environ.get("DECTL_CA_FILE") else "`ca_file`"
        raise BackendError.of(
            "certificate",
            f"{setting} cannot be used: {_reason(failure, 'it holds no certificate')}",
            Location(str(connection.ca_file)),
            "It must be the path of a certificate in PEM form.",
        ) from None


def _load_client_certificate(context: ssl.SSLContext, connection: Connection) -> None:
    if not connection.client_cert:
        raise BackendError.of("client-certificate", "`client_key` is set, but `client_cert` is not")
    try:
        # Without a password, OpenSSL would ask the terminal for one.
        context.load_cert_chain(connection.client_cert, connection.client_key, password="")
    except (OSError, ValueError) as failure:
        reason = _reason(failure, "they are not a certificate and its unencrypted key")
        raise BackendError.of(
            "client-certificate",
            f"`client_cert` and `client_key` cannot be used: {reason}",
            Location(str(connection.client_cert)),
            "Both are PEM files, relative to dectl.yaml. One file may hold both.",
        ) from None


def _reason(failure: Exception, if_malformed: str) -> str:
    if isinstance(failure, ssl.SSLError):
        return if_malformed
    return str(getattr(failure, "strerror", failure))


def _proxy_error() -> BackendError:
    """Name the variable that httpx could not use, but not its value, which may hold a password."""
    for scheme, url in getproxies().items():
        if scheme in ("http", "https", "all"):
            try:
                httpx.HTTPTransport(proxy=url if "://" in url else f"http://{url}", verify=False)
            except _UNUSABLE_PROXY:
                return BackendError.of(
                    "proxy",
                    f"{scheme.upper()}_PROXY (or {scheme}_proxy) is not a proxy that dectl can use",
                    hint="Write http://HOST:PORT, or unset it. For SOCKS 5, install httpx[socks].",
                )
    return BackendError.of(
        "proxy",
        "NO_PROXY (or no_proxy) has an entry that dectl cannot read",
        hint="List host names and addresses, without IPv6 ranges or brackets.",
    )

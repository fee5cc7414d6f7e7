"""Requests to one registry: TLS, limits, and waiting when it is busy."""

import ssl
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import httpx
import tenacity

from dectl.backend.clock import Clock
from dectl.backend.connection import is_loopback
from dectl.backend.registry.errors import RegistryError
from dectl.backend.responses import retry_after, tls_cause, with_content
from dectl.model.diagnostics import Location

_TIMEOUT = httpx.Timeout(20.0, connect=5.0)
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=None)
_LONGEST_REQUEST = 30.0
_LARGEST_ANSWER = 4 * 2**20  # what the distribution specification allows a manifest
_BUSY = (429, 502, 503, 504)
_ATTEMPTS = 4
_LONGEST_WAIT = 20.0


@dataclass(frozen=True, kw_only=True)
class RegistryAccess:
    """All that the client takes from the machine."""

    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: Path = field(default_factory=Path)
    ca_file: Path | None = None
    """Trusted beside the system's certificates and Docker's."""
    listed_hosts_only: bool = False
    """Whether to refuse a host that Docker's config.json does not list."""
    clock: Clock = field(default_factory=Clock)
    trace: Callable[[str], None] = lambda _: None
    hide: Callable[[str], None] = lambda _: None
    """Receives each password that is read, so that output can mask it."""


class NotTls(RegistryError):
    """The server speaks plain HTTP."""


class Transport:
    def __init__(self, host: str, ca_files: Iterable[Path], access: RegistryAccess) -> None:
        self._access = access
        self.is_local = is_loopback(f"http://{host}")
        self._tls = _tls(ca_files)
        self._load_system_certificates = cache(self._tls.load_default_certs)
        self._certificates_lock = threading.Lock()
        try:
            self._client = httpx.Client(
                verify=self._tls, timeout=_TIMEOUT, limits=_LIMITS, trust_env=not self.is_local
            )
        except (httpx.InvalidURL, ValueError, ImportError):
            message = "HTTPS_PROXY or NO_PROXY has a value that dectl cannot use"
            raise RegistryError.of("proxy", message) from None

    def is_safe(self, url: httpx.URL) -> bool:
        """Whether an address that the registry names may be used."""
        is_local_http = self.is_local and url.scheme == "http" and is_loopback(str(url))
        return bool(url.host) and (url.scheme == "https" or is_local_http)

    def send(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str],
        form: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        """Send a request, and repeat it while the server is busy. No redirect is followed."""
        if url.scheme == "https":  # reading the system's certificates is slow
            with self._certificates_lock:
                self._load_system_certificates()
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(self._is_worth_repeating),
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            wait=lambda state: max(
                self._asked_wait(_last_response(state)), 2**state.attempt_number / 4
            ),
            sleep=self._access.clock.sleep,
            retry_error_callback=_last_response,
        )
        return retrying(partial(self._send_once, method, url, headers, form))

    def close(self) -> None:
        self._client.close()

    def _is_worth_repeating(self, response: httpx.Response) -> bool:
        return response.status_code in _BUSY and self._asked_wait(response) <= _LONGEST_WAIT

    def _asked_wait(self, response: httpx.Response) -> float:
        return retry_after(response, self._access.clock.wall())

    def _send_once(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str],
        form: Mapping[str, str] | None,
    ) -> httpx.Response:
        host = url.netloc.decode()
        line = f"{method} {host}{url.path}"  # a query may hold a signature
        try:
            request = self._client.build_request(method, url, headers=headers, data=form)
            response = self._receive(request)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as failure:
            self._access.trace(f"{line} -> {type(failure).__name__}")
            raise _unreachable(host, failure) from None
        self._access.trace(f"{line} -> {response.status_code}")
        return response

    def _receive(self, request: httpx.Request) -> httpx.Response:
        content, deadline = bytearray(), time.monotonic() + _LONGEST_REQUEST
        with closing(self._client.send(request, stream=True)) as streamed:
            for chunk in streamed.iter_bytes():
                content += chunk
                if len(content) > _LARGEST_ANSWER or time.monotonic() > deadline:
                    message = f"the answer of {request.url.host} is too large or too slow"
                    raise RegistryError.of("answer-limit", message)
        return with_content(streamed, bytes(content))


def _last_response(state: tenacity.RetryCallState) -> httpx.Response:
    assert state.outcome
    response: httpx.Response = state.outcome.result()
    return response


def _tls(ca_files: Iterable[Path]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    for path in ca_files:
        try:
            context.load_verify_locations(path)
        except (OSError, ValueError):
            message = "this is not a readable certificate in PEM form"
            raise RegistryError.of("certificate", message, Location(str(path))) from None
    return context


def _unreachable(host: str, failure: Exception) -> RegistryError:
    cause = tls_cause(failure)
    if isinstance(cause, ssl.SSLCertVerificationError):
        return RegistryError.of(
            "certificate",
            f"the certificate of {host} is not trusted: {cause.verify_message}",
            hint=f"Set DECTL_CA_FILE to its CA, or put that in /etc/docker/certs.d/{host}/ca.crt.",
        )
    if getattr(cause, "reason", None) in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return NotTls.of("registry-unavailable", f"{host} does not speak HTTPS")
    # The text of a protocol error can quote a header.
    reason = str(failure) if isinstance(failure, httpx.NetworkError) else type(failure).__name__
    return RegistryError.of("registry-unavailable", f"cannot reach {host}: {reason}")

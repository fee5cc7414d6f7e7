"""Keeps function code on this machine, with an audit hook on Python's sockets.

It guards against accidents, and is no sandbox: C code and other programs raise no audit events.
"""

from __future__ import annotations

import socket
import sys
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from contextvars import ContextVar
from fnmatch import fnmatchcase
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

ALLOWED_VARIABLE = "DECTL_ALLOW_HOSTS"
"""Holds the patterns of `allow_hosts`, with spaces between them."""
REFUSALS_VARIABLE = "DECTL_REFUSALS"
"""Names a file that gets each refusal as a line, so that code cannot hide one by catching it."""

_LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
_SENDS = {"socket.connect", "socket.sendto", "socket.sendmsg"}
_PROXY_VARIABLES = {"http_proxy", "https_proxy", "all_proxy"}
_USUAL_PORTS = {"http": 80, "https": 443}
_SOCKS_PORT = 1080

_resolving = ContextVar("resolving", default=False)


class HostNotAllowedError(RuntimeError):
    """The code tried to reach a host that it may not. An OSError would make clients retry."""


def guard(environ: MutableMapping[str, str]) -> None:
    network = Network(environ)
    if not all(network.allows(host) for host, _ in _proxies(environ)):
        # A proxy would hide where a request goes, so clients are told to connect directly.
        environ["no_proxy"] = environ["NO_PROXY"] = "*"
    sys.addaudithook(network.audit)


class Network:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._patterns = [_normal(host) for host in environ.get(ALLOWED_VARIABLE, "").split()]
        self._refusals = environ.get(REFUSALS_VARIABLE)
        self._names: set[str] = set()
        """The allowed names that the code has looked up."""
        self._addresses: set[str] = set()
        """What those names have led to."""

    def allows(self, host: str) -> bool:
        return any(fnmatchcase(host, pattern) for pattern in self._patterns)

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event in _LOOKUPS:
            self._check_lookup(_normal(args[0] or ""))
        elif event == "socket.getnameinfo":
            self._check_lookup(_normal(args[0][0]))
        elif event in _SENDS and _is_host_and_port(args[1]):
            self._check_destination(_normal(args[1][0]), args[1][1])

    def _check_lookup(self, host: str) -> None:
        if _resolving.get() or _is_loopback(host) or host in self._addresses:
            return
        if self.allows(host):
            if "*" not in self._patterns:
                self._names.add(host)
                self._resolve([host])
        elif host != _normal(socket.gethostname()):  # libraries ask for it to label their output
            self._refuse(host)

    def _check_destination(self, host: str, port: int) -> None:
        if _is_loopback(host):
            for proxy, proxy_port in _proxies(self._environ):
                if proxy_port == port and _is_loopback(proxy) and not self.allows(proxy):
                    self._refuse(proxy, f"the proxy at {proxy}, which leads off this machine")
        elif not self.allows(host):
            # A hook cannot see what the code's lookup returned, so the names are resolved here
            # too: before that lookup, and again now if the address is still unknown.
            if host not in self._addresses:
                self._resolve(list(self._names))
            if host not in self._addresses:
                self._refuse(host)

    def _resolve(self, names: Iterable[str]) -> None:
        token = _resolving.set(True)
        try:
            for name in names:
                with suppress(OSError, UnicodeError):
                    answers = socket.getaddrinfo(name, None)
                    self._addresses.update(_normal(str(address[0])) for *_, address in answers)
        finally:
            _resolving.reset(token)

    def _refuse(self, host: str, what: str = "") -> None:
        message = (
            f"the code tried to reach {what or f'{host}, which is not loopback'}. To allow that, "
            f"add {host!r} to allow_hosts, in the case file or under simulate in dectl.yaml"
        )
        if self._refusals:
            with suppress(OSError), Path(self._refusals).open("ab", buffering=0) as file:
                file.write(message.encode(errors="replace") + b"\n")
        raise HostNotAllowedError(message)


def _is_host_and_port(address: object) -> bool:
    """A Unix socket has a path instead, and a connected socket needs no address."""
    return isinstance(address, tuple) and isinstance(address[0], (str, bytes, bytearray))


def _normal(host: str | bytes) -> str:
    """One spelling for each name and address."""
    name = (host if isinstance(host, str) else host.decode(errors="replace")).lower().rstrip(".")
    try:
        address = ip_address(name.partition("%")[0])
    except ValueError:
        return name
    return str(getattr(address, "ipv4_mapped", None) or address)


def _is_loopback(host: str) -> bool:
    """No host, 0.0.0.0 and :: count too, since a connection to them stays on this machine."""
    try:
        address = ip_address(host)
    except ValueError:
        return host in ("", "localhost") or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _proxies(environ: Mapping[str, str]) -> Iterator[tuple[str, int]]:
    for name in list(environ):
        if name.lower() in _PROXY_VARIABLES and (value := environ.get(name)):
            with suppress(ValueError):
                url = urlsplit(value if "://" in value else f"http://{value}")
                port = url.port or _USUAL_PORTS.get(url.scheme, _SOCKS_PORT)
                yield _normal(url.hostname or ""), port

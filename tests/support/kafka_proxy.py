"""Stands in front of the mock cluster, to add TLS and SASL/PLAIN and to note every request."""

import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress
from typing import NamedTuple

from support.kafka import Api

_SASL_AUTHENTICATION_FAILED = 58


class Request(NamedTuple):
    api: int
    version: int
    body: bytes
    """What follows the client's id."""


class _Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, kafka, tls, login):
        super().__init__(("127.0.0.1", 0), _Connection)
        host, _, port = kafka.address.partition(":")
        self.upstream, self.tls, self.login = (host, int(port)), tls, login
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.requests = []
        self.logins = []
        self.swallowed = set()
        """Requests of these kinds get no answer."""


@contextmanager
def proxy(kafka, tls=None, login=None):
    """`tls` is a server's SSLContext, and `login` the one `(username, password)` to accept."""
    with _Proxy(kafka, tls, login) as server:
        kafka.advertise(server.server_address[1])
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError, EOFError), socket.create_connection(self.server.upstream) as broker:
            tls = self.server.tls
            with tls.wrap_socket(self.request, server_side=True) if tls else self.request as client:
                self._relay(client, broker)

    def _relay(self, client, broker):
        is_admitted = self.server.login is None
        while True:
            frame = _receive(client)
            api, version, correlation, id_length = struct.unpack_from(">hh4sh", frame)
            body = frame[10 + id_length :]
            self.server.requests.append(Request(api, version, body))
            if api in self.server.swallowed:
                continue
            if api == Api.SASL_HANDSHAKE:
                answer = correlation + struct.pack(">hih5s", 0, 1, 5, b"PLAIN")
            elif api == Api.SASL_AUTHENTICATE:
                self.server.logins.append(tuple(body[4:].decode().split("\0")[1:]))
                is_admitted = self.server.logins[-1] == self.server.login
                code = 0 if is_admitted else _SASL_AUTHENTICATION_FAILED
                answer = correlation + struct.pack(">hhi", code, -1, 0)
            elif api == Api.API_VERSIONS or is_admitted:
                _send(broker, frame)
                answer = _receive(broker)
            else:
                return
            if api == Api.API_VERSIONS and self.server.login:
                answer = _offering_sasl(answer, version)
            _send(client, answer)


def _offering_sasl(answer, version):
    """Add the two SASL requests to the list in an ApiVersions answer."""
    if answer[4:6] != b"\0\0":
        return answer
    added = [
        struct.pack(">hhh", Api.SASL_HANDSHAKE, 0, 1),
        struct.pack(">hhh", Api.SASL_AUTHENTICATE, 0, 0),
    ]
    if version >= 3:
        return answer[:6] + bytes([answer[6] + 2]) + b"\0".join(added) + b"\0" + answer[7:]
    (count,) = struct.unpack_from(">i", answer, 6)
    return answer[:6] + struct.pack(">i", count + 2) + b"".join(added) + answer[10:]


def _send(connection, frame):
    connection.sendall(struct.pack(">i", len(frame)) + frame)


def _receive(connection):
    def exactly(size):
        data = b""
        while len(data) < size:
            if not (more := connection.recv(size - len(data))):
                raise EOFError
            data += more
        return data

    return exactly(struct.unpack(">I", exactly(4))[0])

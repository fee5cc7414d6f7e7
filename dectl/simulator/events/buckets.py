"""Buckets that hold bytes, and the S3 server on loopback through which clients reach them."""

import io
import mimetypes
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Self
from wsgiref.types import StartResponse, WSGIEnvironment

from werkzeug import Request, Response

from dectl.simulator.errors import MissingRuntimeError, SimulatorError
from dectl.simulator.events.elements import Action, Change
from dectl.simulator.events.objects import (
    METADATA_PREFIX,
    Object,
    PlainShelf,
    Shelf,
    etag_of,
    etag_of_zeros,
)
from dectl.simulator.server import serve

if TYPE_CHECKING:
    from dectl.simulator.events.moto_shelf import MotoShelf

LARGEST_OBJECT = 5 * 2**40
_THREADS = 8
INSTALL_RUNTIME = "Install dectl again with it, as in: pip install './dectl[runtime]'"
_NEEDS_EXTRA = f"The simulator's S3 server needs dectl's `runtime` extra. {INSTALL_RUNTIME}"


class Buckets:
    """Safe across threads. The methods that change an object fire nothing: they return the change.

    A server listens once its URL is asked for, and moto is loaded by the first request.
    """

    def __init__(self, port: int = 0) -> None:
        self._port = port
        self._lock, self._servers = threading.RLock(), ExitStack()
        self.reset()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._servers.close()

    def reset(self) -> None:
        """Forget every bucket and change; the URLs stay."""
        with self._lock:
            self._shelf: Shelf = PlainShelf()
            self._moto: MotoShelf | None = None
            self._from_outside: SimpleQueue[Change] = SimpleQueue()
            self._from_functions: SimpleQueue[Change] = SimpleQueue()

    @cached_property
    def url(self) -> str:
        """For the user's own clients."""
        self.prepare()
        return self._listen(
            self._port, lambda change: self._from_outside.put(change), anonymous=True
        )

    @cached_property
    def function_url(self) -> str:
        """For function code. A port of its own tells its writes from uploads made meanwhile."""
        return self._listen(0, lambda change: self._from_functions.put(change), anonymous=False)

    def prepare(self) -> None:
        """Requests are sure to come: load moto in the background."""
        if not _has_extra():
            raise MissingRuntimeError(_NEEDS_EXTRA)
        if not self._loading.ident:
            self._loading.start()
            self._servers.callback(self._loading.join)

    def take(self, wait: float = 0) -> list[Change]:
        """What was changed through `url` since the last time, waiting so long for the first."""
        return _taken(self._from_outside, wait)

    def take_written(self) -> list[Change]:
        """What was changed through `function_url` since the last time."""
        with self._lock:  # A process that was killed may have left a request under way.
            return _taken(self._from_functions, 0)

    def create(self, *buckets: str) -> None:
        with self._lock:
            for bucket in buckets:
                self._shelf.create(bucket)

    def names(self) -> list[str]:
        with self._lock:
            return sorted(self._shelf.names())

    def keys(self, bucket: str) -> list[str]:
        with self._lock:
            return sorted(self._shelf.keys(bucket))

    def get(self, bucket: str, key: str) -> Object | None:
        with self._lock:
            return self._shelf.get(bucket, key)

    def put(
        self,
        bucket: str,
        key: str,
        content: bytes | None = None,
        *,
        size: int = 0,
        metadata: Mapping[str, str] | None = None,
        content_type: str | None = None,
    ) -> Change:
        """Without `content`, the object is `size` zero bytes. The key suggests the content type."""
        if size > LARGEST_OBJECT:
            raise SimulatorError(f"An object cannot have {size} bytes. The limit is 5 TiB.")
        if content is None:
            etag = etag_of_zeros(size)
        else:
            size, etag = len(content), etag_of(content)
        kind = content_type or mimetypes.guess_type(f"/{key}")[0] or "binary/octet-stream"
        own = {METADATA_PREFIX + name.lower(): value for name, value in (metadata or {}).items()}
        headers = {"Content-Type": kind, **own}
        self.store(bucket, key, Object(size, etag, content or b"", headers=headers))
        return Change(Action.PUT, bucket, key, size, etag=etag)

    def store(self, bucket: str, key: str, stored: Object) -> None:
        with self._lock:
            self._shelf.create(bucket)
            self._shelf.put(bucket, key, stored)

    def delete(self, bucket: str, key: str) -> Change:
        with self._lock:
            if found := self._shelf.get(bucket, key):
                self._shelf.delete(bucket, key)
        return _change(Action.DELETE, bucket, key, found, {})

    def tag(
        self, bucket: str, key: str, tags: Mapping[str, str], *, removed: bool = False
    ) -> Change:
        """As in S3, the tags replace those that the object had."""
        with self._lock:
            if found := self._shelf.get(bucket, key):
                rest = {name: value for name, value in found.tags.items() if name not in tags}
                self._shelf.tag(bucket, key, rest if removed else tags)
        return _change(Action.UNTAG if removed else Action.TAG, bucket, key, found, tags)

    @cached_property
    def _loading(self) -> threading.Thread:
        return threading.Thread(target=import_module, args=[f"{__package__}.moto_shelf"])

    def _listen(self, port: int, note: Callable[[Change], None], *, anonymous: bool) -> str:
        app = partial(self._answer, note, anonymous)
        return self._servers.enter_context(serve(app, port=port, threads=_THREADS))

    def _answer(
        self,
        note: Callable[[Change], None],
        anonymous: bool,
        environ: WSGIEnvironment,
        start: StartResponse,
    ) -> Iterable[bytes]:
        # Read before locking, so that a slow upload holds up nobody.
        body = Request(environ).get_data()
        if len(body) < int(environ.get("CONTENT_LENGTH") or 0):
            return _refusal(400, "IncompleteBody", "The upload was cut short.")(environ, start)
        if not (self._moto or _has_extra()):
            return _refusal(501, "NotImplemented", _NEEDS_EXTRA)(environ, start)
        if anonymous:
            # Or moto would refuse the second upload of a plain curl.
            environ.setdefault("HTTP_AUTHORIZATION", "any")
        environ.pop("HTTP_TRANSFER_ENCODING", None)
        environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        with self._lock:
            response, changes = (self._moto or self._move_to_moto()).answer(environ)
            for change in changes:
                note(change)
        return response(environ, start)

    def _move_to_moto(self) -> "MotoShelf":
        from dectl.simulator.events.moto_shelf import MotoShelf

        moto = MotoShelf()
        for bucket in self.names():
            moto.create(bucket)
            for key in self.keys(bucket):
                if stored := self.get(bucket, key):
                    moto.put(bucket, key, stored)
        self._shelf = self._moto = moto
        return moto


def _has_extra() -> bool:
    return all(find_spec(name) for name in ("moto", "flask", "flask_cors"))


def _refusal(status: int, code: str, message: str) -> Response:
    text = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return Response(text, status, mimetype="application/xml")


def _taken(queue: SimpleQueue[Change], wait: float) -> list[Change]:
    changes: list[Change] = []
    with suppress(Empty):
        while True:
            changes.append(queue.get(timeout=0 if changes else wait))
    return changes


def _change(
    action: Action, bucket: str, key: str, found: Object | None, tags: Mapping[str, str]
) -> Change:
    size, etag = (found.size, found.etag) if found else (0, None)
    return Change(action, bucket, key, size, tags=tags, etag=etag)

"""Buckets that hold bytes, and the S3 server on loopback through which clients reach them."""

import io
import mimetypes
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Self
from urllib.parse import unquote
from wsgiref.types import StartResponse, WSGIEnvironment

from werkzeug import Request

from dectl.simulator.errors import MissingRuntimeError, SimulatorError
from dectl.simulator.events.elements import MARKER_CREATED, Action, Change
from dectl.simulator.events.objects import (
    METADATA_PREFIX,
    MemoryStore,
    Object,
    ObjectStore,
    etag_of,
    etag_of_zeros,
)
from dectl.simulator.events.s3_errors import refusal
from dectl.simulator.server import serve

if TYPE_CHECKING:
    from dectl.simulator.events.moto_store import MotoStore

LARGEST_OBJECT = 5 * 2**40
_THREADS = 8
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
INSTALL_RUNTIME = "Install dectl again with it, as in: pip install './dectl[runtime]'"
_NEEDS_EXTRA = f"The simulator's S3 server needs dectl's `runtime` extra. {INSTALL_RUNTIME}"


class Buckets:
    """The simulator's buckets. Threads may share them.

    The methods that change an object fire no trigger: they return the change.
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
            self._objects: ObjectStore = MemoryStore()
            self._moto: MotoStore | None = None
            self.not_found: set[str] = set()
            """Each BUCKET/KEY that a client tried to read or copy while it was not there."""
            self._from_outside: SimpleQueue[Change] = SimpleQueue()
            self._from_functions: SimpleQueue[Change] = SimpleQueue()

    @cached_property
    def url(self) -> str:
        """The S3 endpoint for the user's own clients."""
        self.prepare()
        return self._listen(
            self._port, lambda change: self._from_outside.put(change), anonymous=True
        )

    @cached_property
    def function_url(self) -> str:
        """The S3 endpoint for function code. Its own port tells its writes from the user's."""
        return self._listen(0, lambda change: self._from_functions.put(change), anonymous=False)

    def prepare(self) -> None:
        """Start loading moto in the background, because S3 requests are about to come."""
        if not _has_extra():
            raise MissingRuntimeError(_NEEDS_EXTRA)
        if not self._loading.ident:
            self._loading.start()
            self._servers.callback(self._loading.join)

    def take(self, wait: float = 0) -> list[Change]:
        """Return the new changes made through `url`. Wait up to `wait` seconds for the first."""
        return _taken(self._from_outside, wait)

    def take_written(self) -> list[Change]:
        """Return the new changes made through `function_url`."""
        with self._lock:  # A process that was killed may have left a request under way.
            return _taken(self._from_functions, 0)

    def create(self, *buckets: str) -> None:
        with self._lock:
            for bucket in buckets:
                self._objects.create(bucket)

    def names(self) -> list[str]:
        with self._lock:
            return sorted(self._objects.names())

    def keys(self, bucket: str) -> list[str]:
        with self._lock:
            return sorted(
                key for key in self._objects.keys(bucket) if self._objects.has(bucket, key)
            )

    def versions(self, bucket: str) -> Iterator[tuple[str, list[Object]]]:
        """Each key with its versions and delete markers, oldest first."""
        with self._lock:
            for key in self._objects.keys(bucket):
                yield key, self._objects.versions(bucket, key)

    def versioning(self, bucket: str) -> str | None:
        """`Enabled`, `Suspended`, or None if it was never turned on."""
        with self._lock:
            return self._objects.versioning(bucket)

    def set_versioning(self, bucket: str, status: str) -> None:
        if not _has_extra():
            raise MissingRuntimeError(_NEEDS_EXTRA)
        with self._lock:
            (self._moto or self._move_to_moto()).set_versioning(bucket, status)

    def get(self, bucket: str, key: str) -> Object | None:
        with self._lock:
            return self._objects.get(bucket, key)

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
        stored = Object(size, etag, content or b"", headers=_headers(kind, metadata or {}))
        version_id = self.store(bucket, key, stored)
        return Change(Action.PUT, bucket, key, size, etag=etag, version_id=version_id)

    def store(self, bucket: str, key: str, stored: Object) -> str | None:
        """Make it the newest version, and return that version's id if the bucket has versioning."""
        with self._lock:
            self._objects.create(bucket)
            return self._objects.put(bucket, key, stored)

    def delete(self, bucket: str, key: str) -> Change:
        with self._lock:
            stored = self._objects.get(bucket, key)
            marker_id = self._objects.delete(bucket, key) if stored else None
        change = _change(Action.DELETE, bucket, key, stored, {})
        if marker_id:
            return replace(change, event_name=MARKER_CREATED, version_id=marker_id)
        return change

    def tag(
        self, bucket: str, key: str, tags: Mapping[str, str], *, removed: bool = False
    ) -> Change:
        """As in S3, the tags replace those that the object had."""
        with self._lock:
            if stored := self._objects.get(bucket, key):
                rest = {name: value for name, value in stored.tags.items() if name not in tags}
                self._objects.tag(bucket, key, rest if removed else tags)
        return _change(Action.UNTAG if removed else Action.TAG, bucket, key, stored, tags)

    @cached_property
    def _loading(self) -> threading.Thread:
        return threading.Thread(target=import_module, args=[f"{__package__}.moto_store"])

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
            return refusal(400, "IncompleteBody", "The upload was cut short.")(environ, start)
        if not (self._moto or _has_extra()):
            return refusal(501, "NotImplemented", _NEEDS_EXTRA)(environ, start)
        if anonymous:
            # Or moto would refuse the second upload of a plain curl.
            environ.setdefault("HTTP_AUTHORIZATION", "any")
        environ.pop("HTTP_TRANSFER_ENCODING", None)
        environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        with self._lock:
            response, changes = (self._moto or self._move_to_moto()).answer(environ)
            for change in changes:
                note(change)
            if response.status_code == 404:
                self.not_found.add(_asked_for(Request(environ)))
        return response(environ, start)

    def _move_to_moto(self) -> "MotoStore":
        from dectl.simulator.events.moto_store import MotoStore

        moto = MotoStore()
        for bucket in self.names():
            moto.create(bucket)
            for key in self.keys(bucket):
                if stored := self.get(bucket, key):
                    moto.put(bucket, key, stored)
        self._objects = self._moto = moto
        return moto


def _asked_for(request: Request) -> str:
    copied = request.headers.get("x-amz-copy-source", "").partition("?")[0]
    return (unquote(copied) or request.path).removeprefix("/")


def _has_extra() -> bool:
    return all(find_spec(name) for name in ("moto", "flask", "flask_cors"))


def _headers(content_type: str, metadata: Mapping[str, str]) -> dict[str, str]:
    for name in metadata:
        if not _HEADER_NAME.fullmatch(name):
            raise SimulatorError(
                f"S3 cannot store the metadata key {name!r}. Use letters, digits, `-`, `_` and `.`."
            )
    for value in (content_type, *metadata.values()):
        if not value.isprintable():
            raise SimulatorError(f"S3 cannot store {value!r} in a header. Write it as one line.")
    own = {METADATA_PREFIX + name.lower(): value for name, value in metadata.items()}
    return {"Content-Type": content_type, **own}


def _taken(queue: SimpleQueue[Change], wait: float) -> list[Change]:
    changes: list[Change] = []
    with suppress(Empty):
        while True:
            changes.append(queue.get(timeout=0 if changes else wait))
    return changes


def _change(
    action: Action, bucket: str, key: str, stored: Object | None, tags: Mapping[str, str]
) -> Change:
    if stored is None:
        return Change(action, bucket, key, tags=tags)
    return Change(
        action, bucket, key, stored.size, tags=tags, etag=stored.etag, version_id=stored.version_id
    )

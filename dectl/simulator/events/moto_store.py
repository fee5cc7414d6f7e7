"""Objects held by moto, which answers S3 requests about them. Slow to import."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from weakref import WeakSet
from wsgiref.types import WSGIEnvironment
from xml.etree.ElementTree import ParseError

from moto.s3.models import FakeBucket, FakeKey, s3_backends
from moto.utilities.utils import PARTITION_NAMES
from werkzeug import Response

from dectl.simulator.events.elements import Action, Change
from dectl.simulator.events.moto_backend import ACCOUNT, REGION, Version, WatchedBackend
from dectl.simulator.events.moto_requests import ask_moto, sent_tags, unpack_metadata
from dectl.simulator.events.objects import Object
from dectl.simulator.events.s3_errors import refusal

_ONE_REQUEST = threading.Lock()
"""moto finds its backend in a global, so stores take turns."""


def _as_requested(put: Change, environ: WSGIEnvironment) -> Change:
    """Add to a write what only the request shows: how it was made, and with what metadata."""
    if environ["REQUEST_METHOD"] == "POST":
        way = "CompleteMultipartUpload" if "uploadId=" in environ["QUERY_STRING"] else "Post"
    else:
        way = "Copy" if "HTTP_X_AMZ_COPY_SOURCE" in environ else "Put"
    own = "HTTP_X_AMZ_META_", "HTTP_X_AMZ_TAGGING"
    metadata = {name: value for name, value in environ.items() if name.startswith(own)}
    return replace(put, event_name=f"ObjectCreated:{way}", metadata=metadata)


class MotoStore:
    def __init__(self) -> None:
        self._backend = WatchedBackend()
        self._all_zeros: WeakSet[FakeKey] = WeakSet()

    def answer(self, environ: WSGIEnvironment) -> tuple[Response, list[Change]]:
        """The response to an S3 request, and what it changed."""
        backend = self._backend
        try:
            backend.begin(sent_tags(environ))
        except ParseError:
            return refusal(400, "MalformedXML", "The tags are not well-formed XML."), []
        with _ONE_REQUEST:
            for partition in PARTITION_NAMES:
                s3_backends[ACCOUNT][partition] = backend
            s3_backends.bucket_accounts = dict.fromkeys(backend.buckets, ("aws", ACCOUNT))
            response = ask_moto(environ)
        for key in backend.written:
            unpack_metadata(key.metadata)
        changes = list(backend.changes.values()) if response.status_code < 400 else []
        backend.begin(None)
        return response, [
            _as_requested(change, environ) if change.action is Action.PUT else change
            for change in changes
        ]

    def create(self, bucket: str) -> None:
        if bucket not in self._backend.buckets:
            made = FakeBucket(bucket, ACCOUNT, REGION)  # type: ignore[abstract]
            self._backend.buckets[bucket] = made

    def names(self) -> list[str]:
        return list(self._backend.buckets)

    def versioning(self, bucket: str) -> str | None:
        return self._backend.buckets[bucket].versioning_status

    def set_versioning(self, bucket: str, status: str) -> None:
        self._backend.buckets[bucket].versioning_status = status

    def keys(self, bucket: str) -> list[str]:
        stored = self._backend.buckets.get(bucket)
        return list(stored.keys) if stored else []

    def versions(self, bucket: str, key: str) -> list[Object]:
        return [self._object(bucket, version) for version in self._backend.versions(bucket, key)]

    def has(self, bucket: str, key: str) -> bool:
        return self._backend.find(bucket, key) is not None

    def get(self, bucket: str, key: str) -> Object | None:
        version = self._backend.find(bucket, key)
        return self._object(bucket, version) if version else None

    def put(self, bucket: str, key: str, stored: Object) -> str | None:
        backend = self._backend
        if stored.is_delete_marker:
            return backend.add_delete_marker(bucket, key, stored.version_id).version_id
        made = backend.add_object(bucket, key, stored.version_id, stored.content, etag=stored.etag)
        made.set_metadata(dict(stored.headers))
        backend.set_tags(made, stored.tags)
        if stored.size > len(stored.content):
            # A large buffer becomes a sparse file.
            made._value_buffer.truncate(stored.size)
            made._value_buffer.seek(stored.size - 1)
            made._value_buffer.write(b"\0")
            made.contentsize = stored.size
            self._all_zeros.add(made)
        return backend.version_id(bucket, made)

    def tag(self, bucket: str, key: str, tags: Mapping[str, str]) -> None:
        self._backend.set_tags(self._backend.buckets[bucket].keys[key], tags)

    def delete(self, bucket: str, key: str) -> str | None:
        _, headers = self._backend.delete_object(bucket, key)
        return headers.get("version-id")

    def _object(self, bucket: str, version: Version) -> Object:
        version_id = self._backend.version_id(bucket, version)
        if not isinstance(version, FakeKey):
            return Object(0, "", version_id=version_id, is_delete_marker=True)
        content = b"" if version in self._all_zeros else version.value
        tags, headers = self._backend.tags(version), dict(version.metadata)
        return Object(version.size, version.etag.strip('"'), content, tags, headers, version_id)

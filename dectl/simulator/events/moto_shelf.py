"""Objects held by moto, which answers S3 requests about them. Slow to import."""

import os
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakSet
from wsgiref.types import WSGIEnvironment

from moto.core.model_instances import reset_model_data
from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.moto_server.werkzeug_app import create_backend_app
from moto.s3.exceptions import MissingKey
from moto.s3.models import FakeBucket, FakeKey, S3Backend, s3_backends
from moto.utilities.utils import PARTITION_NAMES
from werkzeug import Response
from werkzeug.test import run_wsgi_app

from dectl.simulator.events.elements import Action, Change
from dectl.simulator.events.objects import Object

REGION = "us-east-1"
_ACCOUNT = os.environ.get("MOTO_ACCOUNT_ID", DEFAULT_ACCOUNT_ID)
_APP = create_backend_app("s3")
_APP.after_request_funcs.clear()  # Its CORS headers would open the buckets to any web page.
_ONE_REQUEST = threading.Lock()
"""moto finds its backend in a global, so shelves take turns."""


class _Watched(S3Backend):
    """Notes what is changed, whichever way a request spelled the bucket and the key."""

    def __init__(self) -> None:
        super().__init__("aws", _ACCOUNT)
        self.changes: dict[tuple[str, str], Change] = {}

    def tags(self, key: FakeKey) -> dict[str, str]:
        return self.tagger.get_tag_dict_for_resource(key.arn)

    def find(self, bucket: str, key: str) -> FakeKey | None:
        return self.get_object(bucket, key) if bucket in self.buckets else None

    def put_object(self, *args: Any, **options: Any) -> FakeKey:
        key = super().put_object(*args, **options)
        self._note(Action.PUT, key, {})
        # moto would keep every version that was ever overwritten.
        reset_model_data()
        return key

    def put_object_tagging(self, key: Any, tags: Any, *args: Any, **options: Any) -> FakeKey:
        tagged = super().put_object_tagging(key, tags, *args, **options)
        self._note(Action.TAG, tagged, self.tags(tagged))
        return tagged

    def delete_object_tagging(
        self, bucket_name: str, key_name: str, version_id: Any = None
    ) -> None:
        key = self.get_object(bucket_name, key_name, version_id)
        if key is None:
            raise MissingKey(key=key_name)
        self._note(Action.UNTAG, key, self.tags(key))
        super().delete_object_tagging(bucket_name, key_name, version_id)

    def delete_object(self, bucket_name: str, key_name: str, *args: Any, **options: Any) -> Any:
        key = self.find(bucket_name, key_name)
        answer = super().delete_object(bucket_name, key_name, *args, **options)
        if key is not None:
            self._note(Action.DELETE, key, {})
        return answer

    def _note(self, action: Action, key: FakeKey, tags: Mapping[str, str]) -> None:
        """The first change to a key is the request's own: moto tags whatever it has just put."""
        bucket, etag = str(key.bucket_name), key.etag.strip('"')
        change = Change(action, bucket, key.name, key.size, tags=tags, etag=etag)
        self.changes.setdefault((bucket, key.name), change)


def _as_requested(put: Change, environ: WSGIEnvironment) -> Change:
    if environ["REQUEST_METHOD"] == "POST":
        way = "CompleteMultipartUpload" if "uploadId=" in environ["QUERY_STRING"] else "Post"
    else:
        way = "Copy" if "HTTP_X_AMZ_COPY_SOURCE" in environ else "Put"
    own = "HTTP_X_AMZ_META_", "HTTP_X_AMZ_TAGGING"
    metadata = {name: value for name, value in environ.items() if name.startswith(own)}
    return replace(put, event_name=f"ObjectCreated:{way}", metadata=metadata)


class MotoShelf:
    def __init__(self) -> None:
        self._backend = _Watched()
        self._blanks: WeakSet[FakeKey] = WeakSet()

    def answer(self, environ: WSGIEnvironment) -> tuple[Response, list[Change]]:
        """The response to an S3 request, and what it changed."""
        backend = self._backend
        with _ONE_REQUEST:
            for partition in PARTITION_NAMES:
                s3_backends[_ACCOUNT][partition] = backend
            s3_backends.bucket_accounts = dict.fromkeys(backend.buckets, ("aws", _ACCOUNT))
            backend.changes = {}
            # Naming the account lets any access key in; without RAW_URI, keys are decoded twice.
            named = environ | {
                "HTTP_X_MOTO_ACCOUNT_ID": _ACCOUNT,
                "RAW_URI": environ["REQUEST_URI"],
            }
            body, status, headers = run_wsgi_app(_APP, named, buffered=True)
        response = Response(body, status, headers)
        return response, [
            _as_requested(each, environ) if each.action is Action.PUT else each
            for each in backend.changes.values()
            if response.status_code < 400
        ]

    def create(self, bucket: str) -> None:
        if bucket not in self._backend.buckets:
            made = FakeBucket(bucket, _ACCOUNT, REGION)  # type: ignore[abstract]
            self._backend.buckets[bucket] = made

    def names(self) -> list[str]:
        return list(self._backend.buckets)

    def keys(self, bucket: str) -> list[str]:
        found = self._backend.buckets.get(bucket)
        return [key for key in found.keys if self._backend.find(bucket, key)] if found else []

    def get(self, bucket: str, key: str) -> Object | None:
        found = self._backend.find(bucket, key)
        if found is None:
            return None
        content = b"" if found in self._blanks else found.value
        tags, headers = self._backend.tags(found), dict(found.metadata)
        return Object(found.size, found.etag.strip('"'), content, tags, headers)

    def put(self, bucket: str, key: str, stored: Object) -> None:
        made = self._backend.put_object(bucket, key, stored.content, etag=stored.etag)
        made.set_metadata(stored.headers)
        self.tag(bucket, key, stored.tags)
        if stored.size > len(stored.content):
            # A large buffer becomes a sparse file.
            made._value_buffer.truncate(stored.size)
            made._value_buffer.seek(stored.size - 1)
            made._value_buffer.write(b"\0")
            made.contentsize = stored.size
            self._blanks.add(made)

    def tag(self, bucket: str, key: str, tags: Mapping[str, str]) -> None:
        tagger, arn = self._backend.tagger, self._backend.buckets[bucket].keys[key].arn
        tagger.delete_all_tags_for_resource(arn)
        tagger.tag_resource(arn, tagger.convert_dict_to_tags_input(dict(tags)))

    def delete(self, bucket: str, key: str) -> None:
        self._backend.delete_object(bucket, key)

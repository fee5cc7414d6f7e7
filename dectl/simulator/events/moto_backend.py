"""moto's store of objects, corrected where it differs from S3, and watched for changes."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from moto.core.model_instances import reset_model_data
from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.s3.exceptions import InvalidTagError, MissingKey
from moto.s3.models import FakeBucket, FakeDeleteMarker, FakeKey, S3Backend

from dectl.simulator.events.elements import MARKER_CREATED, Action, Change

ACCOUNT = os.environ.get("MOTO_ACCOUNT_ID", DEFAULT_ACCOUNT_ID)
REGION = "us-east-1"
_MOST_TAGS = 10
_NULL = "null"
"""The id of a version that was written while versioning was not enabled."""

Version = FakeKey | FakeDeleteMarker


class WatchedBackend(S3Backend):
    """Notes what is changed, whichever way a request spelled the bucket and the key."""

    def __init__(self) -> None:
        super().__init__("aws", ACCOUNT)
        self.begin(None)

    def begin(self, sent_tags: Mapping[str, str] | None) -> None:
        """Start on a request. Its tags are used in place of those that moto reads from it."""
        self._sent_tags = sent_tags
        self.changes: dict[tuple[str, str, str], Change] = {}
        self.written: list[FakeKey] = []

    def find(self, bucket: str, key: str) -> FakeKey | None:
        return self.get_object(bucket, key) if bucket in self.buckets else None

    def versions(self, bucket: str, key: str) -> list[Version]:
        """Oldest first."""
        return list(self.buckets[bucket].keys.getlist(key, []))

    def version_id(self, bucket: str, version: Version) -> str | None:
        """None in a bucket that never had versioning."""
        return version.version_id if self.buckets[bucket].versioning_status else None

    def tags(self, key: FakeKey) -> dict[str, str]:
        return self.tagger.get_tag_dict_for_resource(key.arn)

    def set_tags(self, key: FakeKey, tags: Mapping[str, str]) -> None:
        self.tagger.delete_all_tags_for_resource(key.arn)
        self.tagger.tag_resource(key.arn, self.tagger.convert_dict_to_tags_input(dict(tags)))

    def put_object(self, bucket_name: str, key_name: str, *args: Any, **options: Any) -> FakeKey:
        self._check_tags(self._sent_tags or {})  # moto would check them after it had written.
        key = self.add_object(bucket_name, key_name, None, *args, **options)
        self.set_tags(key, self._sent_tags or {})  # The object that it replaces may have left some.
        self.written.append(key)
        self._note(Action.PUT, bucket_name, key)
        return key

    def copy_object(self, src_key: FakeKey, *args: Any, **options: Any) -> None:
        tags = self.tags(src_key)  # A copy onto itself clears them.
        super().copy_object(src_key, *args, **options)
        self.set_tags(self.written[-1], tags)

    def put_object_tagging(self, key: Any, tags: Any, *_: Any, **__: Any) -> FakeKey:
        if not isinstance(key, FakeKey):
            raise MissingKey
        if key not in self.written and self._sent_tags is not None:
            tags = self._sent_tags
        self._check_tags(tags or {})
        self.set_tags(key, tags or {})
        self._note(Action.TAG, str(key.bucket_name), key, tags=self.tags(key))
        return key

    def put_bucket_tagging(self, bucket_name: str, tags: dict[str, str]) -> None:
        super().put_bucket_tagging(bucket_name, dict(self._sent_tags or {}))

    def delete_object_tagging(
        self, bucket_name: str, key_name: str, version_id: Any = None
    ) -> None:
        key = self.get_object(bucket_name, key_name, version_id)
        if key is None:
            raise MissingKey(key=key_name)
        self._note(Action.UNTAG, bucket_name, key, tags=self.tags(key))
        super().delete_object_tagging(bucket_name, key_name, version_id)

    def delete_object(
        self, bucket_name: str, key_name: str, version_id: Any = None, bypass: bool = False
    ) -> tuple[bool, dict[str, Any]]:
        bucket = self.get_bucket(bucket_name)
        if version_id is None and bucket.versioning_status:
            return True, self._hide(bucket_name, key_name)
        versions = {version.version_id: version for version in self.versions(bucket_name, key_name)}
        if (version := versions.get(version_id or _NULL)) is None:
            return False, {}
        with _keeping_versions(bucket):
            _, headers = super().delete_object(bucket_name, key_name, version_id, bypass)
        self._note(Action.DELETE, bucket_name, version)
        if isinstance(version, FakeDeleteMarker):
            headers["delete-marker"] = "true"
        return True, headers

    def add_object(
        self, bucket: str, key: str, version_id: str | None, *args: Any, **options: Any
    ) -> FakeKey:
        with _keeping_versions(self.get_bucket(bucket)):
            made = super().put_object(bucket, key, *args, **options)
        self._make_newest(bucket, made, version_id)
        # moto would keep every version that was ever overwritten.
        reset_model_data()
        return made

    def add_delete_marker(self, bucket: str, key: str, version_id: str | None) -> FakeDeleteMarker:
        # moto takes a marker's name from an object.
        named = FakeKey(key, b"", account_id=ACCOUNT, region_name=REGION)
        named.dispose()
        marker = FakeDeleteMarker(named)
        self._make_newest(bucket, marker, version_id)
        return marker

    def _make_newest(self, bucket: str, version: Version, version_id: str | None) -> None:
        """Give a version its id, or a new one. It replaces any version that has the same id."""
        is_enabled = self.buckets[bucket].is_versioned
        version._version_id = version_id or (str(uuid.uuid4()) if is_enabled else _NULL)
        versions = self.versions(bucket, version.name)
        others = [other for other in versions if other.version_id != version.version_id]
        self.buckets[bucket].keys.setlist(version.name, [*others, version])

    def _hide(self, bucket: str, key: str) -> dict[str, Any]:
        """Put a delete marker over an object, and return the response's headers."""
        hidden = self.find(bucket, key)
        marker = self.add_delete_marker(bucket, key, None)
        if hidden:
            details = {"event_name": MARKER_CREATED, "version_id": marker.version_id}
            self._note(Action.DELETE, bucket, hidden, **details)
        return {"version-id": marker.version_id, "delete-marker": "true"}

    def _check_tags(self, tags: Mapping[str, str]) -> None:
        """moto's own check also refuses a name such as `aws_region`, which S3 takes."""
        listed = self.tagger.convert_dict_to_tags_input(dict(tags))
        if problem := self.tagger.validate_tags(listed, limit=_MOST_TAGS):
            raise InvalidTagError(problem)

    def _note(self, action: Action, bucket: str, version: Version, **details: Any) -> None:
        """Record a change, unless the request has changed this version already.

        moto tags an object right after it has put it, and that must not count as a change.
        """
        change = Change(action, bucket, version.name, version_id=self.version_id(bucket, version))
        if isinstance(version, FakeKey):
            change = replace(change, size=version.size, etag=version.etag.strip('"'))
        place = bucket, version.name, version.version_id
        self.changes.setdefault(place, replace(change, **details))


@contextmanager
def _keeping_versions(bucket: FakeBucket) -> Iterator[None]:
    """Enable suspended versioning for a moment, or moto would drop every version of the key."""
    status = bucket.versioning_status
    if status:
        bucket.versioning_status = "Enabled"
    try:
        yield
    finally:
        bucket.versioning_status = status

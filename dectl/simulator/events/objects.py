"""Stored objects, and the simple store that holds them until moto is needed."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

METADATA_PREFIX = "x-amz-meta-"
_PART_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Object:
    """An object in a bucket. With no `content`, it is `size` zero bytes, which take no memory."""

    size: int
    etag: str
    content: bytes = field(default=b"", repr=False)
    tags: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    version_id: str | None = None
    """Set only in a bucket with versioning."""
    is_delete_marker: bool = False

    @property
    def metadata(self) -> dict[str, str]:
        """The user's metadata, as boto3 returns it: names in lower case, without the prefix."""
        return {
            name.lower().removeprefix(METADATA_PREFIX): value
            for name, value in self.headers.items()
            if name.lower().startswith(METADATA_PREFIX)
        }

    @property
    def content_type(self) -> str | None:
        return {name.lower(): value for name, value in self.headers.items()}.get("content-type")


def etag_of(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def etag_of_zeros(size: int) -> str:
    """A large object counts as uploaded in parts, which are alike and so are hashed once."""
    if size <= _PART_BYTES:
        return etag_of(bytes(size))
    whole, rest = divmod(size, _PART_BYTES)
    parts = [etag_of_zeros(_PART_BYTES)] * whole + ([etag_of_zeros(rest)] if rest else [])
    return f"{etag_of(bytes.fromhex(''.join(parts)))}-{len(parts)}"


class ObjectStore(Protocol):
    """Holds buckets. `put` needs its bucket to exist, and `tag` and `delete` their object.

    In a bucket with versioning, `put` and `delete` return the id of the version that they add,
    and `keys` includes those that a delete marker hides.
    """

    def create(self, bucket: str) -> None: ...
    def names(self) -> list[str]: ...
    def versioning(self, bucket: str) -> str | None: ...
    def keys(self, bucket: str) -> list[str]: ...
    def versions(self, bucket: str, key: str) -> list[Object]: ...
    def has(self, bucket: str, key: str) -> bool: ...
    def get(self, bucket: str, key: str) -> Object | None: ...
    def put(self, bucket: str, key: str, stored: Object) -> str | None: ...
    def tag(self, bucket: str, key: str, tags: Mapping[str, str]) -> None: ...
    def delete(self, bucket: str, key: str) -> str | None: ...


class MemoryStore:
    """Keeps objects in dicts. It has no versioning, which only an S3 client can turn on."""

    def __init__(self) -> None:
        self._buckets: dict[str, dict[str, Object]] = {}

    def create(self, bucket: str) -> None:
        self._buckets.setdefault(bucket, {})

    def names(self) -> list[str]:
        return list(self._buckets)

    def versioning(self, bucket: str) -> None:
        return None

    def keys(self, bucket: str) -> list[str]:
        return list(self._buckets.get(bucket, ()))

    def versions(self, bucket: str, key: str) -> list[Object]:
        return [self._buckets[bucket][key]]

    def has(self, bucket: str, key: str) -> bool:
        return key in self._buckets.get(bucket, ())

    def get(self, bucket: str, key: str) -> Object | None:
        return self._buckets.get(bucket, {}).get(key)

    def put(self, bucket: str, key: str, stored: Object) -> None:
        self._buckets[bucket][key] = stored

    def tag(self, bucket: str, key: str, tags: Mapping[str, str]) -> None:
        self.put(bucket, key, replace(self._buckets[bucket][key], tags=tags))

    def delete(self, bucket: str, key: str) -> None:
        del self._buckets[bucket][key]

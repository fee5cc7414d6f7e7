"""The tags that dectl leaves on an object: all the state it keeps."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

TAG_PREFIX = "dectl.v"
LEASE_PREFIX = "dectl-lease-"
_VERSION_1 = f"{TAG_PREFIX}1."
_PAST_KEYS = ("good-until", "gap-from", "gap-until")
_DIRTY = "-dirty"
MAX_TAG_LENGTH = 128
_MAX_OWNER_LENGTH = MAX_TAG_LENGTH - len(f"{_VERSION_1}owner:@sealed")


class Owner(NamedTuple):
    project: str
    environment: str
    prefix: str = ""

    def __str__(self) -> str:
        return "/".join(filter(None, self))

    @classmethod
    def parse(cls, text: str) -> Self:
        project, _, rest = text.partition("/")
        return cls(project, *rest.split("/", 1))

    def shortened(self) -> "Owner":
        """Return the owner as a tag can hold it: a long name is cut, and a hash keeps it unique."""
        if len(str(self)) <= _MAX_OWNER_LENGTH:
            return self
        environment = f"{self.environment[:22]}~{short_hash(str(self), 16)}"
        return Owner(self.project[:24], environment, self.prefix[:40])

    def prefixed(self, name: str) -> str:
        """The name on the cluster, whether it was typed with the prefix or without."""
        return self.prefix + name.removeprefix(self.prefix)


NEWER_DECTL = Owner("a newer dectl", "")
"""Owns whatever carries stamps in a format that this release cannot read."""


class Commit(NamedTuple):
    """A Git commit; `dirty` when what was rendered is not exactly what it holds."""

    sha: str
    dirty: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(text.removesuffix(_DIRTY), text.endswith(_DIRTY))

    def __str__(self) -> str:
        return self.sha[:12] + (_DIRTY if self.dirty else "")


class DatedCommit(NamedTuple):
    time: int
    """When it was committed, in seconds since the epoch."""
    sha: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        match = re.fullmatch(r"([0-9a-f]{4,64})@([0-9]{1,11})", text)
        return cls(int(match[2]), match[1]) if match else None

    def __str__(self) -> str:
        return f"{self.sha}@{self.time}"


class Past(NamedTuple):
    """When a pipeline ran well, as cluster times. A new release is compared with those events.

    The period ends at `until`, and may have one gap. A time of 0 is not set.
    """

    until: float = 0
    """If it is not set, the period ended when the pipeline got its present content."""
    gap_from: float = 0
    gap_until: float = 0
    """During the gap, the pipeline ran something that failed or was rolled back."""


@dataclass(frozen=True)
class Stamp:
    owner: Owner
    digest: str = ""
    commit: Commit | None = None
    previous: Commit | None = None
    """The commit that was Ready before `commit` was applied."""
    protected: bool = False
    held: bool = False
    """Whether `dectl rollback` wrote the object, and holds what it undid."""
    undone: tuple[str, ...] = ()
    """A hash of each field that the holding rollback changed; empty if they are not known."""
    credentials: str = ""
    """A fingerprint of what was sent with the object, and cannot be read back."""
    fallback: int | None = None
    """The pipeline's last good revision, which an automatic rollback returns to."""
    undone_values: tuple[str, ...] = ()
    """A hash of each value that the holding rollback took away; empty if they are not known."""
    attempt: str = ""
    """The hold on the content that this pipeline was rolled back from."""
    since: float | None = None
    """When the pipeline got its content, if an earlier save brought it. Times are the cluster's."""
    past: Past = field(default_factory=Past)
    """When the pipeline last ran well with other images."""
    committed: int = 0
    """When `commit` was committed; 0 if that was not kept."""

    @property
    def dated_commit(self) -> DatedCommit | None:
        return (
            DatedCommit(self.committed, self.commit.sha) if self.commit and self.committed else None
        )

    def is_of_environment(self, owner: Owner) -> bool:
        """Whether the stamp has this owner's project and environment, under any name prefix."""
        return self.is_of(owner._replace(prefix=self.owner.prefix)) or self.is_of(owner)

    def is_of(self, owner: Owner) -> bool:
        return self.owner == owner or self.owner == owner.shortened()

    def to_tags(self, name: str) -> list[str]:
        values = {
            "owner": f"{self.owner}@{_seal(name)}",
            "digest": self.digest,
            "commit": self.commit,
            "committed": self.committed,
            "previous": self.previous,
            "protected": self.protected and "true",
            "hold": self.held and "true",
            "undone": ".".join(self.undone),
            "credentials": self.credentials,
            "fallback": self.fallback,
            "was": ".".join(self.undone_values),
            "attempt": self.attempt,
            "since": _time_text(self.since),
            "good-until": _time_text(self.past.until),
            "gap-from": _time_text(self.past.gap_from),
            "gap-until": _time_text(self.past.gap_until),
        }
        return [f"{_VERSION_1}{key}:{value}" for key, value in values.items() if value]

    @classmethod
    def from_tags(cls, name: str, tags: Iterable[str]) -> Self | None:
        """Read the stamp of the object called `name`. Tags copied from another object give None."""
        values = {}
        for tag in tags:
            if tag.startswith(_VERSION_1):
                key, _, value = tag.removeprefix(_VERSION_1).partition(":")
                values[key] = value
            elif tag.startswith(TAG_PREFIX):
                return cls(NEWER_DECTL)
        owner, _, seal = values.get("owner", "").rpartition("@")
        if "/" not in owner or seal != _seal(name):
            return None
        fallback, committed = values.get("fallback", ""), values.get("committed", "")
        return cls(
            Owner.parse(owner),
            values.get("digest", ""),
            Commit.parse(values["commit"]) if "commit" in values else None,
            Commit.parse(values["previous"]) if "previous" in values else None,
            protected="protected" in values,
            held="hold" in values,
            undone=tuple(filter(None, values.get("undone", "").split("."))),
            credentials=values.get("credentials", ""),
            fallback=int(fallback) if fallback.isdecimal() and len(fallback) < 10 else None,
            committed=int(committed) if committed.isdecimal() and len(committed) < 12 else 0,
            undone_values=tuple(filter(None, values.get("was", "").split("."))),
            attempt=values.get("attempt", ""),
            since=_time(values.get("since", "")),
            past=Past(*(_time(values.get(key, "")) or 0 for key in _PAST_KEYS)),
        )


def short_hash(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]


def _time_text(time: float | None) -> str:
    return f"{time:.3f}" if time else ""


def _time(text: str) -> float | None:
    return float(text) if re.fullmatch(r"[0-9]{1,11}\.[0-9]{3}", text) else None


def _seal(name: str) -> str:
    """Hash an object's name for its owner tag, so that a copy of the tag is recognised."""
    return short_hash(name, 6)

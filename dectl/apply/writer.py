"""Single writes made safe: read before, read back after, and never repeated blindly."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import TypeVar

from dectl.backend.clock import Clock
from dectl.backend.protocol import (
    Backend,
    BackendError,
    Conflict,
    Creates,
    DeletesSecrets,
    Lease,
    LostAnswer,
    Verifies,
)
from dectl.model.address import Address, Kind
from dectl.model.canonical import as_asked, digest
from dectl.model.cluster.observed import Live, State
from dectl.model.diagnostics import DectlError
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.pipeline import Place
from dectl.model.forms.shapes import Spec
from dectl.model.record import Record
from dectl.model.stamp import Owner, Stamp
from dectl.plan.change import Write
from dectl.plan.compare.diff import differing_paths
from dectl.plan.compare.edits import live_form

_MOST_ATTEMPTS = 4
_TEARDOWN_SECONDS = 600
_TEARDOWN_POLL = 0.25

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Writer:
    backend: Backend
    clock: Clock
    permit: Callable[[], None] = lambda: None
    """Called before each write; raises if this run must stop writing."""
    permit_new: Callable[[], None] | None = None
    """Called instead of `permit` for a new object. It may be slower, as no edit can be lost
    meanwhile."""
    _secret_locks: dict[tuple[Place, str], threading.Lock] = field(default_factory=dict, init=False)
    _secrets_sent: set[tuple[Place, str]] = field(default_factory=set, init=False)

    def reread(self, address: Address, planned: Live | None) -> Live | None:
        """Return the object as it is now, provided it is still what the plan was made from."""
        live = self.backend.find(address, planned.guid if planned else None)
        if not _is_same(live, planned):
            raise _changed_meanwhile(address)
        return live

    def read_before_save(self, address: Address, planned: Live | None) -> Live | None:
        """Read an object again before saving it.

        A create skips the read, because the cluster refuses a name that is taken.
        """
        if planned is None and isinstance(self.backend, Creates):
            return None
        return self.reread(address, planned)

    def save(self, address: Address, write: Write, live: Live | None) -> Live:
        """Save a planned write with its digest. Values that it leaves to the cluster are kept."""
        stamp = replace(write.stamp, digest=digest(write.spec, write.ignored))
        kept = {}
        if live and address.kind is not Kind.PIPELINE:
            before = live_form(live, write.spec, write.ignored).before
            kept = KINDS[address.kind].kept(live.spec, before, write.spec)
        return self.replace(address, write.spec, stamp, live, {**kept, **write.write_only})

    def replace(
        self,
        address: Address,
        spec: Spec,
        stamp: Stamp | None,
        live: Live | None,
        write_only: Mapping[str, object] | None = None,
    ) -> Live:
        """Save exactly this spec and stamp, and raise unless they read back the same."""

        def send() -> Live | None:
            whole = spec | dict(write_only or {})
            try:
                if live is None and isinstance(self.backend, Creates):
                    return self.backend.create(address, whole, stamp)
                guid = self.backend.save(address, whole, stamp, live)
            except Conflict:  # an earlier attempt may have arrived late
                if saved := stored():
                    return saved
                raise
            return self.backend.find(address, guid)

        def stored() -> Live | None:
            current = self.backend.find(address, live.guid if live else None)
            if current and not current.is_deleting and not _mismatches(current, spec, stamp):
                return current
            if _is_same(current, live) or (current and _tags(current.stamp) == _tags(stamp)):
                return None
            raise _changed_meanwhile(address)

        saved = self._send_with_retries(send, stored, is_new=live is None)
        if saved is None:
            raise DectlError.of("mismatch", f"the cluster accepted {address}, but does not show it")
        if fields := _mismatches(saved, spec, stamp):
            message = f"{address} reads back different from what was sent, in {', '.join(fields)}"
            raise DectlError.of("mismatch", message)
        return saved

    def deploy(self, pipeline: Live) -> None:
        def accepted() -> bool:
            current = self.backend.find(pipeline.address, pipeline.guid)
            if current is None or current.spec != pipeline.spec:
                raise _changed_meanwhile(pipeline.address)
            was_rolling = pipeline.status.state == State.IN_PROGRESS
            started = current.status.state == State.IN_PROGRESS and not was_rolling
            return started or current.deployed_revision != pipeline.deployed_revision

        self._send_with_retries(
            lambda: self.backend.deploy(pipeline), accepted, is_new=pipeline.is_new
        )

    def delete(self, live: Live) -> None:
        def is_deleted() -> bool:
            current = self.backend.find(live.address, live.guid)
            return current is None or current.is_deleting

        self._remove(str(live.address), lambda: self.backend.delete(live), is_deleted)

    def delete_lease(self, lease: Lease) -> None:
        def is_deleted() -> bool:
            current = self.backend.read_lease(lease.owner)
            return current is None or current.releasing or current.run != lease.run

        self._remove("the lease", lambda: self.backend.delete_lease(lease), is_deleted)

    def save_record(self, backend: Verifies, record: Record) -> Record:
        """Write an owner's record, or delete it if it is empty. Return it as it is stored."""

        def stored() -> Record | None:
            current = backend.read_record(record.owner)
            if record.is_empty:
                return Record(record.owner) if current is None or current.deleting else None
            is_equal = current and not current.deleting and current.says_the_same_as(record)
            return replace(record, guid=current.guid) if current and is_equal else None

        def send() -> Record | None:
            current = self._await_record(backend, record.owner, is_needed=not record.is_empty)
            try:
                if not record.is_empty:
                    where = current.place if current else record.place
                    guid = current.guid if current else ""
                    backend.write_record(replace(record, place=where, guid=guid))
                elif current and not current.deleting:
                    backend.delete_record(current)
            except Conflict as raced:  # with an earlier attempt that arrived late
                raise LostAnswer(raced.diagnostics) from None
            if not (saved := stored()):
                message = "cannot write the record of releases: the cluster does not show the write"
                raise LostAnswer.of("mismatch", message)
            return saved

        saved = self._send_with_retries(send, stored)
        assert saved
        return saved

    def _await_record(self, backend: Verifies, owner: Owner, *, is_needed: bool) -> Record | None:
        """Read the record. If it `is_needed` but is being deleted, wait until its name is free."""
        deadline = self.clock.now() + _TEARDOWN_SECONDS
        while (record := backend.read_record(owner)) and record.deleting and is_needed:
            if self.clock.now() >= deadline:
                raise BackendError.of("timeout", "the last run's record is still being deleted")
            self.clock.sleep(_TEARDOWN_POLL)
            self.permit()
        return record

    def write_secret(self, place: Place, name: str, entries: Mapping[str, str]) -> None:
        """Send a secret once for all its pipelines. After a lost answer it is simply sent again."""

        def send() -> None:
            try:
                self.backend.write_secret(place, name, entries)
            except Conflict as raced:  # with a writer outside this run
                raise LostAnswer(raced.diagnostics) from None

        with self._secret_locks.setdefault((place, name), threading.Lock()):
            if (place, name) not in self._secrets_sent:
                self._send_with_retries(send, lambda: None)
                self._secrets_sent.add((place, name))

    def has_sent(self, secret: Address) -> bool:
        return any(name == secret.name for _, name in tuple(self._secrets_sent))

    def delete_secret(self, place: Place, name: str) -> None:
        """Delete a secret. It cannot be read back, so after a lost answer it is deleted again."""
        backend = self.backend
        assert isinstance(backend, DeletesSecrets)
        self._send_with_retries(lambda: backend.delete_secret(place, name), lambda: None)

    def _remove(
        self, what: str, delete: Callable[[], None], is_deleted: Callable[[], bool]
    ) -> None:
        """Delete something, and read back to confirm, since a gateway can fake a success or 404."""

        def send() -> bool:
            delete()
            if not is_deleted():
                message = f"cannot delete {what}: the cluster answered, but still shows it"
                raise LostAnswer.of("mismatch", message)
            return True

        self._send_with_retries(send, is_deleted)

    def _send_with_retries(
        self, send: Callable[[], Answer], read_back: Callable[[], Answer], *, is_new: bool = False
    ) -> Answer:
        """Send a write. If its answer is lost, read back whether it arrived before trying again."""
        permit = self.permit_new if is_new and self.permit_new else self.permit
        attempt = 0
        while True:
            try:
                permit()
                return send()
            except LostAnswer as lost:
                attempt += 1
                self.clock.sleep(max(lost.retry_after, 0.5 * 2**attempt))
                try:
                    if answer := read_back():
                        return answer
                except BackendError as unread:
                    raise BackendError([*lost.diagnostics, *unread.diagnostics]) from None
                if attempt >= min(_MOST_ATTEMPTS, lost.most_attempts):
                    raise


def _is_same(one: Live | None, other: Live | None) -> bool:
    """Whether two readings show the same saved object; its status may differ."""
    if one is None or other is None:
        return one is other
    saved_parts = attrgetter("guid", "spec", "stamp", "revision", "is_deleting")
    return bool(saved_parts(one) == saved_parts(other))


def _mismatches(saved: Live, spec: Spec, stamp: Stamp | None) -> list[str]:
    paths = differing_paths(as_asked(saved.address.kind, saved.spec, spec), spec)
    stamps = [] if _tags(saved.stamp) == _tags(stamp) else ["dectl's stamps in tags"]
    return [".".join(path) for path in paths] + stamps


def _tags(stamp: Stamp | None) -> list[str]:
    return stamp.to_tags("") if stamp else []


def _changed_meanwhile(address: Address) -> DectlError:
    return DectlError.of(
        "changed-meanwhile",
        f"{address} changed on the cluster after it was planned; run `dectl plan` to see how",
    )

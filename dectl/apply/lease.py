"""Holding the lease that keeps two applies of one environment apart."""

import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from dectl.apply.writer import Writer
from dectl.backend.clock import Clock
from dectl.backend.protocol import Backend, BackendError, Conflict, Lease, LostAnswer
from dectl.model.diagnostics import DectlError
from dectl.model.forms.pipeline import Place
from dectl.model.stamp import Owner

LEASE_SECONDS = 120
_RENEW_AFTER = LEASE_SECONDS / 4
_WRITE_ATTEMPTS = 4
_WAIT_FOR_RELEASE = 0.25
_WAIT_FOR_HOLDER = 1.0
_TEARDOWN_SECONDS = 600
_CONFLICTS_OF_A_RACE = 3
_LONGEST_WAIT_AFTER_CONFLICT = 30.0
_HIDDEN = "which exists but which this user may not see"


class LeaseLost(DectlError):
    """Another apply may be running now, so this one must not write."""


class LeaseKeeper:
    def __init__(
        self, backend: Backend, clock: Clock, owner: Owner, holder: str, place: Place
    ) -> None:
        self._backend = backend
        self._clock = clock
        self._lease = Lease(owner, secrets.token_hex(4), holder, place, LEASE_SECONDS)
        self._renewed = 0.0
        self._checker = ThreadPoolExecutor(1)
        self._check: Future[None] | None = None
        self._joining = threading.Lock()

    def acquire(self, timeout: float, say: Callable[[str], None], cancel: threading.Event) -> None:
        """Wait up to `timeout` seconds for another holder, and clear the lease of a dead one.

        Once `cancel` is set, return without the lease.
        """
        started = self._clock.now()
        unconfirmed_writes = conflicts = 0
        while not cancel.is_set():
            current = self._backend.read_lease(self._lease.owner)
            waited = self._clock.now() - started
            if current and current.run == self._lease.run and not current.releasing:
                self._lease = replace(self._lease, guid=current.guid)
                self._renewed = self._clock.now()
                return
            if current:
                conflicts = 0
            if current and (current.releasing or current.seconds_left > 0):
                if waited >= (max(timeout, _TEARDOWN_SECONDS) if current.releasing else timeout):
                    raise _still_held(current, waited)
                if not current.releasing or waited >= _WAIT_FOR_HOLDER * 2:
                    say(f"waiting for the lease, {_describe(current)}")
                self._clock.sleep(
                    _WAIT_FOR_RELEASE if current.releasing else _WAIT_FOR_HOLDER, cancel
                )
                continue
            if current:
                say(f"clearing the expired lease of {current.holder}")
                Writer(self._backend, self._clock).delete_lease(current)
                continue
            if unconfirmed_writes >= _WRITE_ATTEMPTS:
                message = "cannot take the lease: the cluster answered, but does not show it"
                raise BackendError.of("mismatch", message)
            try:
                self._backend.write_lease(self._lease)
                unconfirmed_writes += 1  # until a read shows it
            except Conflict as refusal:
                conflicts += 1
                pause = self._pause_after_conflict(refusal, conflicts, waited, timeout, say)
                self._clock.sleep(pause, cancel)
            except LostAnswer:
                unconfirmed_writes += 1
                if unconfirmed_writes >= _WRITE_ATTEMPTS or waited >= max(
                    timeout, _TEARDOWN_SECONDS
                ):
                    raise
                self._clock.sleep(_WAIT_FOR_RELEASE)

    def confirm(self) -> None:
        """Raise `LeaseLost` unless the lease is still ours, and renew it if it is running out."""
        current = self._backend.read_lease(self._lease.owner, self._lease.guid)
        if not current or current.releasing or current.run != self._lease.run:
            now = (
                f"it is now {_describe(current)}"
                if current and not current.releasing
                else "it was cleared"
            )
            raise LeaseLost.of("lease-lost", f"this run no longer holds the lease: {now}")
        if current.seconds_left < LEASE_SECONDS / 2:
            self._renew()

    def confirm_together(self) -> None:
        """Confirm the lease like `confirm`, with one read shared by the threads that are waiting.

        A caller never uses a read that began before its call: the lease can be cleared at any
        moment, and a process cannot tell how long it was paused.
        """
        with self._joining:
            check = self._check
            if check is None or check.running() or check.done():
                check = self._check = self._checker.submit(self.confirm)
        check.result()

    def keep_alive(self) -> None:
        """Renew the lease if that is due. A failure is ignored, as `confirm` finds a lost lease."""
        if self._clock.now() - self._renewed >= _RENEW_AFTER:
            with suppress(BackendError):
                self._renew()

    def release(self) -> bool:
        """Return whether the lease is known to be gone; if not, it expires by itself."""
        self._checker.shutdown(wait=False)
        try:
            current = self._backend.read_lease(self._lease.owner, self._lease.guid or None)
            if current and current.run == self._lease.run and not current.releasing:
                Writer(self._backend, self._clock).delete_lease(current)
        except BackendError:
            return False
        return True

    def _pause_after_conflict(
        self,
        refusal: Conflict,
        conflicts: int,
        waited: float,
        timeout: float,
        say: Callable[[str], None],
    ) -> float:
        """Return how long to wait when the lease's name is taken, but no lease is listed.

        Either another run has just won the race for it, or it belongs to another user.
        """
        if conflicts < _CONFLICTS_OF_A_RACE:
            return _WAIT_FOR_RELEASE
        if waited >= timeout:
            raise DectlError.of(
                "locked",
                f"timed out after {waited:.0f}s on the lease of {self._lease.owner}, {_HIDDEN}; "
                f"{refusal}",  # a 409 may have another cause
                hint="Wait longer with --lock-timeout, or, if that run is dead, "
                "have its user or a tenant admin run `dectl unlock`.",
            )
        say(f"waiting for the lease, {_HIDDEN}")
        # Each retry costs a refused write, so the pauses grow longer.
        return min(max(waited, _WAIT_FOR_HOLDER), _LONGEST_WAIT_AFTER_CONFLICT, timeout - waited)

    def _renew(self) -> None:
        with suppress(LostAnswer):
            self._backend.write_lease(self._lease)
            self._renewed = self._clock.now()


def _describe(lease: Lease) -> str:
    return (
        "which is being released"
        if lease.releasing
        else f"held by {lease.holder} (run {lease.run})"
    )


def _still_held(lease: Lease, waited: float) -> DectlError:
    return DectlError.of(
        "locked",
        f"timed out after {waited:.0f}s on the lease of {lease.owner}, {_describe(lease)}",
        hint="Wait longer with --lock-timeout, or, if that run is dead, run `dectl unlock`.",
    )

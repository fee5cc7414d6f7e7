"""Taking an environment's lease for as long as a command writes, and clearing a dead run's."""

import getpass
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event

from dectl.apply.lease import LEASE_SECONDS, LeaseKeeper
from dectl.apply.rollout import SETTLE_SECONDS
from dectl.apply.writer import Writer
from dectl.model.diagnostics import DectlError, Diagnostic, warning
from dectl.model.forms.pipeline import Place
from dectl.model.results import Progress
from dectl.workspace.workspace import Workspace


@contextmanager
def leased(
    workspace: Workspace,
    where: Place | None,
    timeout: float,
    on_progress: Callable[[Progress], None],
    warn: Callable[[Diagnostic], None],
    cancel: Event | None = None,
) -> Iterator[LeaseKeeper | None]:
    """Hold the lease during the block, waiting up to `timeout` seconds. None if `lock` is off."""
    if not workspace.environment.lock:
        yield None
        return
    if where is None:
        hint = "Set `lock: false` for this environment to apply without one."
        raise DectlError.of("no-namespace", "the tenant has no namespace for the lease", hint=hint)
    owner, clock = workspace.environment.owner, workspace.host.clock
    lease = LeaseKeeper(workspace.backend, clock, owner, _holder(workspace), where)
    try:
        lease.acquire(
            timeout, lambda message: on_progress(Progress(None, message)), cancel or Event()
        )
        yield lease
    finally:
        if not lease.release():
            message = f"the lease could not be released; it expires within {LEASE_SECONDS}s"
            warn(warning("lease-kept", message, hint="`dectl unlock` clears it sooner."))


def _holder(workspace: Workspace) -> str:
    environ = workspace.host.environ
    if run := environ.get("GITHUB_RUN_ID"):
        return f"GitHub Actions run {run} of {environ.get('GITHUB_REPOSITORY')}"
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = "someone"
    return environ.get("CI_JOB_URL") or f"{user}@{socket.gethostname()}"


def unlock(workspace: Workspace, confirm: Callable[[str], None]) -> str | None:
    """Delete the lease, and return who held it, if anyone.

    If the lease has not expired, `confirm` is called with the holder first, and may raise to
    refuse.
    """
    lease = workspace.backend.read_lease(workspace.environment.owner)
    if lease is None or lease.releasing:
        return None
    if lease.is_held:
        confirm(lease.holder)
        # Let a last deploy show first: without the lease, the next run would trust an old Ready.
        workspace.host.clock.sleep(SETTLE_SECONDS)
    Writer(workspace.backend, workspace.host.clock).delete_lease(lease)
    return lease.holder

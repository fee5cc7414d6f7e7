"""Clearing the lease of a run that died."""

from collections.abc import Callable

from dectl.apply.writer import Writer
from dectl.workspace.workspace import Workspace


def unlock(workspace: Workspace, confirm: Callable[[str], None]) -> str | None:
    """Return who held the lease, if anyone. `confirm` is told the holder, and raises to refuse."""
    lease = workspace.backend.read_lease(workspace.environment.owner)
    if lease is None or lease.releasing:
        return None
    if lease.seconds_left > 0:
        confirm(lease.holder)
    Writer(workspace.backend, workspace.host.clock).delete_lease(lease)
    return lease.holder

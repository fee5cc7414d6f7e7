"""A first contact with a cluster. Never writes, and reads no object files."""

from dectl.backend.doctor import examine, failed
from dectl.commands.workspace import Workspace
from dectl.model.checkup import Checkup
from dectl.model.diagnostics import DectlError


def doctor(workspace: Workspace) -> Checkup:
    try:
        backend = workspace.backend
    except DectlError as failure:
        return Checkup((failed("connection settings", failure),))
    return Checkup(tuple(examine(backend)))

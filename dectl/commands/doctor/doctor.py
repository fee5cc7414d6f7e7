"""A first contact with a cluster. Never writes, and reads no object files."""

from dectl.commands.doctor.checks import examine, failed
from dectl.commands.doctor.checkup import Checkup
from dectl.model.diagnostics import DectlError
from dectl.workspace.workspace import Workspace


def doctor(workspace: Workspace) -> Checkup:
    try:
        backend = workspace.backend
    except DectlError as failure:
        return Checkup((failed("connection settings", failure),))
    return Checkup(tuple(examine(backend)))

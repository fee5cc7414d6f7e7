"""Where a project keeps each function's code."""

import os
from collections.abc import Callable
from pathlib import Path

from dectl.model.address import Address, Kind
from dectl.model.desired import Desired
from dectl.model.diagnostics import DectlError
from dectl.workspace.workspace import Workspace


def sources_of(workspace: Workspace, desired: Desired) -> Callable[[str], Path | None]:
    """Find code by a function's name on the cluster: at its `source`, or in functions/NAME."""

    def source(name: str) -> Path | None:
        declared = desired.objects.get(Address(Kind.FUNCTION, name))
        given = declared.source if declared else None
        folder = name.removeprefix(desired.owner.prefix) if declared else name
        relative = given or f"functions/{folder}"
        path = Path(os.path.realpath(workspace.root / relative))
        location = declared.locate(("source",)) if declared else None
        if not path.is_relative_to(workspace.root):
            message, hint = f"{relative} leads outside the project", "Move the code into it."
            raise DectlError.of("outside-project", message, location, hint)
        if given and not path.exists():
            hint = "Write source relative to the function's file."
            raise DectlError.of("missing-file", f"{relative} does not exist", location, hint)
        return path if path.exists() else None

    return source

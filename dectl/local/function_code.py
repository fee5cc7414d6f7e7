"""Where a project keeps each function's code, and which Python runs it."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dectl.local.code_copies import ProjectCode
from dectl.local.virtualenvs import Virtualenv
from dectl.model.address import Address, Kind
from dectl.model.diagnostics import DectlError
from dectl.model.files.desired import Declared, Desired
from dectl.simulator import SimulatorError
from dectl.simulator.events.processes import Interpreter, Subprocesses
from dectl.workspace.workspace import Workspace

PLATFORM_PYTHON = "3.12"


@dataclass(frozen=True)
class CodeOptions:
    python: str | None = None
    """One interpreter for every function, into which nothing is installed."""
    install: bool = True
    pdb: bool = False


def open_code(
    workspace: Workspace, desired: Callable[[], Desired], options: CodeOptions
) -> Subprocesses:
    """Nothing is read or installed until a function starts, and each start looks afresh."""
    try:
        given = Interpreter.named(options.python)
    except SimulatorError as failure:
        raise DectlError.of("simulator", str(failure)) from None
    opted_out = workspace.host.environ.get("DECTL_NO_INSTALL", "") not in ("", "0")
    install = options.install and not options.python and not opted_out

    def interpreter(function: str, folder: Path, own_folder: Path) -> Interpreter:
        file = folder / "requirements.txt"
        shown = (own_folder / file.name).relative_to(workspace.root).as_posix()
        advice = f"add its package to {shown}"
        if not install:
            return Interpreter(given.python, f"{advice}, and install that into {given.python}")
        if not file.exists():
            return Interpreter(given.python, advice)
        version = _python_version(desired(), function)
        return Interpreter(Virtualenv(file, shown, version, workspace.host).python(), advice)

    def find(function: str) -> tuple[Declared | None, Path | None]:
        now = desired()
        declared = now.function(function)
        return declared, code_finder(workspace, now)(function)

    return ProjectCode(workspace.root, find, interpreter, pdb=options.pdb)


def _python_version(desired: Desired, function: str) -> str:
    declared = desired.objects.get(Address(Kind.FUNCTION, function))
    runtime = declared.document.get("runtime") if declared else None
    found = re.search(r"3\.\d+", runtime or "")
    return found[0] if found else PLATFORM_PYTHON


def code_finder(workspace: Workspace, desired: Desired) -> Callable[[str], Path | None]:
    """Find code by a function's name on the cluster: at its `source`, or in functions/NAME."""

    def source(name: str) -> Path | None:
        declared = desired.function(name)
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

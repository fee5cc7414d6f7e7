"""Where a project keeps each function's code, and which Python runs it."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from dectl.local.builder_files import APTFILE, BuilderFileError, missing_os_packages
from dectl.local.code_copies import ProjectCode
from dectl.local.requirements_file import REQUIREMENTS, Requirements, read_requirements
from dectl.local.virtualenvs import RequirementsError, Virtualenv
from dectl.model.address import Address, Kind
from dectl.model.diagnostics import DectlError, Location, warning
from dectl.model.files.desired import Declared, Desired
from dectl.simulator import SimulatorError
from dectl.simulator.events.processes import Interpreter, Subprocesses
from dectl.workspace.host import Host
from dectl.workspace.workspace import Workspace

PLATFORM_PYTHON = "3.12"


@dataclass(frozen=True)
class CodeOptions:
    python: str | None = None
    """One interpreter for every function, into which nothing is installed."""
    install: bool = True
    pdb: bool = False
    failed_installs: dict[str, RequirementsError] = field(default_factory=dict, compare=False)
    """By function, so that a command tries each install once, however many cases need it."""


def open_code(
    workspace: Workspace, desired: Callable[[], Desired], options: CodeOptions
) -> Subprocesses:
    """Return the runner of the project's functions.

    It reads and installs nothing until a function starts, and reads the files again at each start.
    """
    try:
        given = Interpreter.named(options.python)
    except SimulatorError as failure:
        raise DectlError.of("simulator", str(failure)) from None
    no_install = workspace.host.environ.get("DECTL_NO_INSTALL", "")
    opted_out = no_install.lower() not in ("", "0", "false")
    install = options.install and not options.python and not opted_out

    def interpreter(function: str, folder: Path, own_folder: Path) -> Interpreter:
        shown = own_folder.relative_to(workspace.root)
        _warn_of_os_packages(folder, shown, workspace.host)
        advice = f"add {{package}} to {shown / REQUIREMENTS}"
        if not install:
            return Interpreter(given.python, f"{advice}, and install that into {given.python}")
        if function in options.failed_installs:
            raise options.failed_installs[function]
        try:
            requirements = _requirements(folder, own_folder, shown)
            if requirements.is_empty:
                return Interpreter(given.python, advice)
            version = _python_version(desired(), function)
            packages = Virtualenv(requirements, str(shown / REQUIREMENTS), version, workspace.host)
            return Interpreter(packages.python(), advice)
        except RequirementsError as failure:
            options.failed_installs[function] = failure
            raise

    def find(function: str) -> tuple[Declared | None, Path | None]:
        current = desired()
        return current.function(function), code_finder(workspace, current)(function)

    return ProjectCode(workspace.root, find, interpreter, pdb=options.pdb)


def _requirements(folder: Path, own_folder: Path, shown: Path) -> Requirements:
    try:
        return read_requirements(folder, own_folder)
    except BuilderFileError as failure:
        location = Location(str(shown / failure.name), failure.line)
        raise RequirementsError(location, str(failure), failure.hint) from None
    except OSError as failure:
        location, hint = Location(str(shown / REQUIREMENTS)), "Make it a file that you can read."
        raise RequirementsError(location, str(failure), hint) from None


def _warn_of_os_packages(folder: Path, shown: Path, host: Host) -> None:
    if missing := missing_os_packages(folder, os.environ.get("PATH", "")):
        message = f"cannot find {', '.join(missing)} on this machine"
        hint = "dectl installs no OS packages. If the code needs them here, install them yourself."
        host.warn([warning("missing-os-package", message, Location(str(shown / APTFILE)), hint)])


def _python_version(desired: Desired, function: str) -> str:
    declared = desired.objects.get(Address(Kind.FUNCTION, function))
    runtime = declared.document.get("runtime") if declared else None
    version = re.search(r"3\.\d+", runtime or "")
    return version[0] if version else PLATFORM_PYTHON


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

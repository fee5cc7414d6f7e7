"""A cached virtual environment for each set of requirements."""

import fcntl
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from dectl.local.pip_settings import PipSettings
from dectl.local.requirements_file import Requirements
from dectl.model.diagnostics import DectlError, Location, error
from dectl.simulator.errors import SimulatorError
from dectl.simulator.events.buckets import INSTALL_RUNTIME
from dectl.workspace.host import Host

HOST_NEEDS = ("cloudevents>=1.10.1,<2", "opentelemetry-sdk>=1.27")
_HOST_OLDEST_MINOR = 9
_OWN_VERSION = "{}.{}".format(*sys.version_info)
_OPT_OUT = "--no-install uses dectl's own packages instead."
_SEARCH_EVERY_INDEX = (
    "uv takes a package only from the first index that has it. If you trust every index, "
    "set UV_INDEX_STRATEGY=unsafe-best-match to choose among all of them, as pip does."
)


class RequirementsError(SimulatorError):
    """One function's packages cannot be installed. In a test, only its own cases fail."""

    def __init__(self, location: Location, reason: str, hint: str) -> None:
        super().__init__(f"cannot install {location}: {reason}\n{hint}")
        message = f"cannot install these requirements: {reason}"
        self.diagnostic = error("install-failed", message, location, hint)


class Virtualenv:
    """The environment for one function's requirements.

    It is used only once it is marked complete, so an install may be cut off at any point.
    """

    def __init__(self, requirements: Requirements, shown: str, version: str, host: Host) -> None:
        self._requirements = requirements
        self._shown, self._version, self._host = shown, version, host
        # A Python that arrives later, or an upgrade of dectl's, leads to a new environment.
        on_path = shutil.which(f"python{version}", path=host.environ.get("PATH", ""))
        pythons = [version, on_path and os.path.realpath(on_path), sys.base_prefix, sys.version]
        key = repr([self._requirements.inputs, HOST_NEEDS, pythons, platform.machine()])
        self._folder = _cache(host) / "venvs" / hashlib.sha256(key.encode()).hexdigest()[:20]
        self._python = self._folder / "bin" / "python"
        self._mark = self._folder / "complete"

    def python(self) -> Path:
        """Return the environment's Python. Install the requirements first, unless that is done."""
        try:
            if not self._complete:
                self._folder.parent.mkdir(parents=True, exist_ok=True)
                with self._folder.with_suffix(".lock").open("w") as lock:
                    self._acquire(lock)
                    if not self._complete:
                        self._build(lock)
        except OSError as failure:
            hint = "Set DECTL_CACHE_DIR to a folder that you can write to."
            raise self._failure(str(failure), hint) from None
        return self._python

    @property
    def _complete(self) -> bool:
        """Whether the install finished, and its Python and its packages are all still there."""
        if not (self._mark.exists() and self._python.exists()):
            return False
        installed = set(self._mark.read_text("utf-8", "replace").splitlines())
        return bool(installed) and installed <= self._contents()

    def _contents(self) -> set[str]:
        return {path.name for path in self._folder.glob("lib/*/site-packages/[!_]*")}

    def _acquire(self, lock: IO[str]) -> None:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._host.tell(f"Waiting for another dectl to install {self._shown}")
            fcntl.flock(lock, fcntl.LOCK_EX)

    def _build(self, lock: IO[str]) -> None:
        base = self._base_python(lock)
        self._host.tell(f"Installing {self._shown} (kept for later runs)")
        install: list[str | Path] = ["pip", "install", "--python", self._python]
        install += ["--compile-bytecode", *self._requirements.arguments, *HOST_NEEDS]
        install += PipSettings(self._host.environ).uv_options()
        if self._requirements.has_local_packages:
            install.append("--refresh")  # uv would reuse its build of an edited folder
        self._mark.unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)
        try:
            self._uv(lock, "venv", "--no-project", "--python", base, self._folder)
            self._uv(lock, *install)
            self._link_libraries()
        except BaseException:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise
        self._mark.write_text("\n".join(self._contents()), "utf-8")

    def _link_libraries(self) -> None:
        packages = next(self._folder.glob("lib/*/site-packages"))
        for library in self._requirements.links:
            if (packages / library.name).exists():
                reason = f"customDeps lists {library.name}, and another package has that name"
                raise RequirementsError(Location(self._shown), reason, "Rename or remove one.")
            (packages / library.name).symlink_to(library)

    def _base_python(self, lock: IO[str]) -> str:
        if self._version == _OWN_VERSION:
            return sys.executable
        search = [self._uv_binary(), "python", "find", "--system", "--no-project", self._version]
        if int(self._version.removeprefix("3.")) < _HOST_OLDEST_MINOR:
            why = "is too old for the simulator"
        elif python := self._run(lock, *search).stdout.strip():
            return python
        else:
            why = "was not found on this machine"
        self._host.tell(
            f"The platform's Python {self._version} {why}, "
            f"so {self._shown} is installed for Python {_OWN_VERSION}, which dectl runs on"
        )
        return sys.executable

    def _uv(self, lock: IO[str], *arguments: str | Path) -> None:
        done = self._run(lock, self._uv_binary(), "--quiet", *arguments)
        if done.returncode:
            reason = done.stderr.strip() or f"uv ended with status {done.returncode}"
            reason = " ".join(re.sub(r"\n *cause:", ":", reason).split()).removeprefix("error: ")
            hint = f"The runtime adds {' and '.join(HOST_NEEDS)} to them. {_OPT_OUT}"
            if self._stops_at_first_index():
                hint = f"{_SEARCH_EVERY_INDEX} {hint}"
            raise RequirementsError(Location(self._shown), reason, hint)

    def _stops_at_first_index(self) -> bool:
        """Whether there are several indexes, which uv does not search as pip does."""
        variables = _uv_variables(self._host.environ)
        in_file = any(line.startswith("--extra-index-url") for line in self._requirements.inputs)
        has_several = in_file or bool(variables.get("UV_EXTRA_INDEX_URL"))
        return has_several and not variables.get("UV_INDEX_STRATEGY")

    def _run(self, lock: IO[str], *command: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self._requirements.file.parent,
            env=_uv_variables(self._host.environ),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            # If dectl is killed, uv keeps the lock for as long as it goes on writing.
            pass_fds=[lock.fileno()],
        )

    def _uv_binary(self) -> str:
        try:
            from uv import find_uv_bin

            return find_uv_bin()
        except (ImportError, FileNotFoundError):
            hint = f"{INSTALL_RUNTIME}. {_OPT_OUT}"
            raise self._failure("uv, of dectl's `runtime` extra, is missing", hint) from None

    def _failure(self, reason: str, hint: str) -> DectlError:
        message = f"cannot install these requirements: {reason}"
        return DectlError.of("install-failed", message, Location(self._shown), hint)


def _cache(host: Host) -> Path:
    caches = Path(host.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return (host.cwd / (host.environ.get("DECTL_CACHE_DIR") or caches / "dectl")).absolute()


def _uv_variables(environ: Mapping[str, str]) -> dict[str, str]:
    return {
        **PipSettings(environ).uv_variables(),
        # Building a package runs its code, which has no use for the cluster's login.
        **{name: value for name, value in environ.items() if not name.startswith("DECTL_")},
        "UV_PYTHON_DOWNLOADS": "never",
        "NO_COLOR": "1",
    }

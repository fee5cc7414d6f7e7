"""Runs function code: one subprocess for each deployment."""

import fcntl
import json
import os
import re
import shutil
import signal
import site
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from dectl.simulator.errors import MissingRuntimeError, SimulatorError
from dectl.simulator.events.code import Attempt, Event, Instance, Log
from dectl.simulator.events.host_report import Report
from dectl.simulator.host.network import ALLOWED_VARIABLE, REFUSALS_VARIABLE

HOST = Path(__file__).parent.parent / "host" / "__main__.py"
INHERITED = ("PATH", "LANG", "LC_ALL", "LC_CTYPE")
BOOT_SECONDS = 60
MOST_RAW_BYTES = 1_000_000
_PACKAGES = {"pkg_resources": "setuptools<81"}
"""Modules whose package nobody would guess. Later versions of setuptools drop this one."""


class Interpreter(NamedTuple):
    python: Path
    if_missing: str = ""
    """What to do about a module that it lacks; `{package}` stands for what to install."""

    @classmethod
    def named(cls, python: str | None) -> Self:
        path = shutil.which(python or sys.executable)
        if path is None:
            raise SimulatorError(f"Cannot run {python}: give the name or path of a Python.")
        # Not resolved: a virtual environment is known by the path of its link.
        return cls(Path(path).absolute())


class Subprocesses:
    """Runs each deployment in a process of its own.

    `interpreters` is asked at each start, with the function's name and its handler's folder.
    With `pdb`, `breakpoint()` takes over this process's terminal, and nothing times out.
    """

    def __init__(
        self,
        sources: Callable[[str], Path | None],
        interpreters: Callable[[str, Path], Interpreter] = lambda *_: Interpreter.named(None),
        *,
        pdb: bool = False,
    ) -> None:
        self._sources = sources
        self._interpreters = interpreters
        self._pdb = pdb
        self.on_log: Callable[[Instance, Log], None] = lambda *_: None
        """Is called with each log line as it arrives. The attempt holds the same lines later."""
        self._running: dict[tuple[str, str], _Process] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.reload()

    def reload(self, function: str | None = None) -> None:
        """Stop one function's processes, or all; the next call starts from the files anew."""
        for key, process in list(self._running.items()):
            if function in (None, process.instance.function):
                self._running.pop(key).close()

    def interrupt(self) -> None:
        """Fail the call that is under way, if any; safe from another thread."""
        for process in list(self._running.values()):
            if process.busy:
                process.kill()

    def start(self, instance: Instance) -> Attempt | None:
        key = instance.pipeline, instance.deployment
        if process := self._running.get(key):
            if process.instance == instance and process.alive:
                return None
            self._running.pop(key).close()
        source = self._sources(instance.function)
        if source is None:
            return Attempt(
                error=f"function {instance.function} has no code here: add main.py to its "
                "folder under functions/, or set `source` in its file"
            )
        file = (source / "main.py" if source.is_dir() else source).absolute()
        if not file.is_file():
            return Attempt(error=f"function {instance.function} has no code: {file} is missing")
        interpreter = self._interpreters(instance.function, file.parent)
        try:
            process = self._running[key] = _Process(instance, interpreter, file.parent, self._pdb)
        except (OSError, ValueError) as error:
            return Attempt(error=f"cannot start {interpreter.python} with these variables: {error}")
        self._await_boot(process)
        settings = {
            "file": str(file),
            "name": instance.deployment,
            "secrets": {name: dict(keys) for name, keys in instance.secrets.items()},
            "open_secrets": instance.open_secrets,
            "log_level": instance.log_level,
            "batching": instance.batching,
            "outgoing": instance.outgoing,
        }
        attempt = process.ask(settings, max(instance.timeout, BOOT_SECONDS), self.on_log)
        if attempt.error is not None:
            process.close()
        return attempt

    def call(self, instance: Instance, events: Sequence[Event], trace_id: str) -> Attempt:
        started = self.start(instance)
        if started and started.error is not None:
            return started
        request = {
            "events": [
                {"attributes": dict(event.attributes), "data": event.data} for event in events
            ],
            "trace_id": trace_id,
        }
        process = self._running[instance.pipeline, instance.deployment]
        return process.ask(request, instance.timeout, self.on_log)

    def _await_boot(self, process: "_Process") -> None:
        boot = process.ask(None, BOOT_SECONDS)
        if boot.error is not None:
            process.close()
            python = process.interpreter.python
            cause = "; ".join([boot.error, *(log.message for log in boot.logs[-2:-1])])
            raise MissingRuntimeError(
                f"{python} cannot run function code ({cause}). It must be Python 3.9 or "
                "later with the packages of dectl's `runtime` extra: "
                f"{python} -m pip install 'cloudevents<2' opentelemetry-sdk"
            )


class _Process:
    """A host, the socket to it, and the file that takes what bypasses `sys.stdout`."""

    def __init__(
        self, instance: Instance, interpreter: Interpreter, folder: Path, pdb: bool
    ) -> None:
        self.instance, self.interpreter, self._pdb = instance, interpreter, pdb
        self.busy = False
        with ExitStack() as stack:
            home = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="dectl-function-", ignore_cleanup_errors=True)
            )
            self._raw = stack.enter_context(tempfile.TemporaryFile(buffering=0))
            self._refusals = stack.enter_context(
                tempfile.NamedTemporaryFile(prefix="dectl-refusals-", buffering=0)
            )
            variables = _environment(instance, home) | _network_variables(
                instance, self._refusals.name
            )
            self._socket, theirs = socket.socketpair()
            stack.enter_context(self._socket)
            self._replies = stack.enter_context(self._socket.makefile("rb"))
            lifeline, our_end = os.pipe()
            stack.callback(os.close, our_end)
            with theirs, ExitStack() as lent:
                terminal = [os.dup(0), os.dup(2)] if pdb else []
                for descriptor in (lifeline, *terminal):
                    lent.callback(os.close, descriptor)
                self._child = subprocess.Popen(
                    [interpreter.python, "-B", "-u", HOST, str(theirs.fileno())],
                    cwd=folder,
                    env=_debugger_variables(terminal) | variables,
                    stdin=subprocess.DEVNULL,
                    stdout=self._raw,
                    stderr=self._raw,
                    pass_fds=[theirs.fileno(), lifeline, *terminal],
                    start_new_session=True,
                )
                stack.callback(self.kill)
                _kill_when_cut(lifeline, self._child.pid)
            self.close = stack.pop_all().close

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def ask(
        self,
        request: Mapping[str, Any] | None,
        seconds: float,
        on_log: Callable[[Instance, Log], None] = lambda *_: None,
    ) -> Attempt:
        """Send the request, if any, and gather the answer. A hang or an exit ends the process."""
        report = Report(self.instance.log_level, lambda log: on_log(self.instance, log))
        deadline = time.monotonic() + seconds
        self.busy = request is not None
        try:
            if request is not None:
                self._wait_until(deadline)
                self._socket.sendall(json.dumps(request, default=str).encode() + b"\n")
            while report.outcome is None:
                self._wait_until(deadline)
                line = self._replies.readline()
                if not line.endswith(b"\n"):
                    raise ConnectionResetError
                report.add(*json.loads(line))
            report.add_raw(self._take_raw())
        except TimeoutError:
            report.add_raw(self._take_raw())
            report.cut_short(f"timed out after {seconds:g} s", timed_out=True)
        except ConnectionError:
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(1)
            if self._pdb and self._child.returncode == -signal.SIGINT:
                raise KeyboardInterrupt from None  # the user quit the debugger
            report.add_raw(self._take_raw())
            report.cut_short(_describe_exit(self._child.returncode))
        report.add_refusals(self._refusals.read().decode(errors="replace").splitlines())
        self.busy = False
        if report.ended:
            self.close()
        return report.attempt() if request is None else self._with_install_advice(report.attempt())

    def _with_install_advice(self, attempt: Attempt) -> Attempt:
        advice = self.interpreter.if_missing
        missing = re.fullmatch(r"No module named '(\w++)[\w.]*'", attempt.error or "")
        if advice and missing:
            advice = advice.replace("{package}", _PACKAGES.get(missing[1], "its package"))
            return replace(attempt, error=f"{attempt.error}: {advice}")
        return attempt

    def _wait_until(self, deadline: float) -> None:
        if self._pdb:
            return
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        self._socket.settimeout(left)

    def _take_raw(self) -> str:
        written = os.pread(self._raw.fileno(), MOST_RAW_BYTES, 0)
        # The host shares this file's position.
        self._raw.seek(0)
        self._raw.truncate()
        return written.decode(errors="replace")

    def kill(self) -> None:
        # macOS answers PermissionError for a group that holds only the dead.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()


def _kill_when_cut(pipe: int, group: int) -> None:
    """Have Linux kill the group once the pipe's other end closes, as it does if we are killed.

    The host watches its socket too, but cannot act while C code holds the interpreter's lock.
    """
    if sys.platform == "linux":
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def _debugger_variables(terminal: Sequence[int]) -> dict[str, str]:
    if not terminal:
        return {"PYTHONBREAKPOINT": "_dectl_host.debugging.refuse"}
    return {
        "PYTHONBREAKPOINT": "_dectl_host.debugging.stop",
        "DECTL_TERMINAL": " ".join(map(str, terminal)),
    }


def _network_variables(instance: Instance, refusals: str) -> dict[str, str]:
    """Set up the network guard through variables, so that child processes inherit it."""
    path = [str(HOST.parent / "startup"), instance.environment.get("PYTHONPATH")]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
        ALLOWED_VARIABLE: " ".join(instance.allow_hosts),
        REFUSALS_VARIABLE: refusals,
    }


def _describe_exit(status: int | None) -> str:
    if status is None:
        return "the function closed its connection to the runtime"
    if status < 0:
        return f"the function's process was killed: {signal.strsignal(-status)}"
    return f"the function's process exited with status {status}"


def _environment(instance: Instance, home: str) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in INHERITED if name in os.environ},
        # A home of its own keeps libraries from finding the user's credentials there.
        "HOME": home,
        "TMPDIR": home,
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "K_NAME": instance.deployment,
        **({"K_SINK": "http://sink.invalid"} if instance.outgoing else {}),
        "VASTSTACK_NAME": instance.pipeline,
        "VAST_LOG_LEVEL": instance.log_level,
        **instance.environment,
    }

"""Function code for real: one subprocess for each deployment."""

import json
import os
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
from pathlib import Path
from typing import Any, Self

from dectl.simulator.errors import SimulatorError
from dectl.simulator.events.code import Attempt, Event, Instance
from dectl.simulator.events.host_report import Report

HOST = Path(__file__).parent.parent / "host" / "__main__.py"
INHERITED = ("PATH", "LANG", "LC_ALL", "LC_CTYPE")
BOOT_SECONDS = 60
MOST_RAW_BYTES = 1_000_000


class Subprocesses:
    """Runs each deployment's code under `python`, waiting `longest_wait` real seconds at most."""

    def __init__(
        self,
        sources: Callable[[str], Path | None],
        python: str | None = None,
        longest_wait: float = 30,
    ) -> None:
        found = shutil.which(python or sys.executable)
        if found is None:
            raise SimulatorError(f"Cannot run {python}: give the name or path of a Python.")
        # Not resolved: a virtual environment is known by the path of its link.
        self._python = Path(found).absolute()
        self._sources = sources
        self._longest_wait = longest_wait
        self._running: dict[tuple[str, str], _Process] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._running:
            self._running.popitem()[1].close()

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
        try:
            process = self._running[key] = _Process(instance, self._python, file.parent)
        except (OSError, ValueError) as error:
            return Attempt(error=f"cannot start {self._python} with these variables: {error}")
        self._await_boot(process)
        settings = {
            "file": str(file),
            "name": instance.deployment,
            "secrets": {name: dict(keys) for name, keys in instance.secrets.items()},
            "log_level": instance.log_level,
            "batching": instance.batching,
            "outgoing": instance.outgoing,
        }
        attempt = process.ask(settings, self._longest_wait)
        if attempt.error is not None:
            process.close()
        return attempt

    def call(self, instance: Instance, events: Sequence[Event], trace_id: str) -> Attempt:
        started = self.start(instance)
        if started and started.error is not None:
            return started
        request = {
            "events": [{"attributes": dict(each.attributes), "data": each.data} for each in events],
            "trace_id": trace_id,
        }
        process = self._running[instance.pipeline, instance.deployment]
        return process.ask(request, min(instance.timeout, self._longest_wait))

    def _await_boot(self, process: "_Process") -> None:
        boot = process.ask(None, BOOT_SECONDS)
        if boot.error is not None:
            process.close()
            cause = "; ".join([boot.error, *(log.message for log in boot.logs[-2:-1])])
            raise SimulatorError(
                f"{self._python} cannot run function code ({cause}). It must be Python 3.9 or "
                "later with the packages of dectl's `runtime` extra: "
                f"{self._python} -m pip install 'cloudevents<2' opentelemetry-sdk"
            )


class _Process:
    """A host, the socket to it, and the file that takes what bypasses `sys.stdout`."""

    def __init__(self, instance: Instance, python: Path, folder: Path) -> None:
        self.instance = instance
        with ExitStack() as stack:
            home = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="dectl-function-", ignore_cleanup_errors=True)
            )
            self._raw = stack.enter_context(tempfile.TemporaryFile(buffering=0))
            self._socket, theirs = socket.socketpair()
            stack.enter_context(self._socket)
            self._replies = stack.enter_context(self._socket.makefile("rb"))
            with theirs:
                self._child = subprocess.Popen(
                    [python, "-B", "-u", HOST, str(theirs.fileno())],
                    cwd=folder,
                    env=_environment(instance, home),
                    stdin=subprocess.DEVNULL,
                    stdout=self._raw,
                    stderr=self._raw,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            stack.callback(self._kill)
            self.close = stack.pop_all().close

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    def ask(self, request: Mapping[str, Any] | None, seconds: float) -> Attempt:
        """Send the request, if any, and gather the answer. A hang or an exit ends the process."""
        report = Report(self.instance.log_level)
        deadline = time.monotonic() + seconds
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
            report.add_raw(self._take_raw())
            report.cut_short(_ending(self._child.returncode))
        if report.ended:
            self.close()
        return report.attempt()

    def _wait_until(self, deadline: float) -> None:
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

    def _kill(self) -> None:
        # macOS answers PermissionError for a group that holds only the dead.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()


def _ending(status: int | None) -> str:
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

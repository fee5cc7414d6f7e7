"""Running one builder, and ending it together with every process that it started."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from dectl.commands.build.staging import StagedBuild

_POLL_SECONDS = 0.05
_SECONDS_TO_STOP = 5


@dataclass(frozen=True)
class Stop:
    """How the thread that gets Ctrl-C tells the threads that run builders."""

    asked: threading.Event = field(default_factory=threading.Event)
    at_once: threading.Event = field(default_factory=threading.Event)
    """A second Ctrl-C: builders get no time to tidy up."""


def run_builder(staged: StagedBuild, stop: Stop, while_waiting: Callable[[], None]) -> int:
    """Run a command without a shell or a terminal, and return its exit code.

    The output goes to a file, because a pipe would stay open as long as any child held it.
    """
    with staged.log.open("ab") as output:
        process = subprocess.Popen(
            staged.words,
            cwd=staged.context,
            env=staged.environ,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        while process.poll() is None and not stop.asked.wait(_POLL_SECONDS):
            while_waiting()
    finally:
        _end_group(process, stop)
    return process.wait()


def _end_group(process: "subprocess.Popen[bytes]", stop: Stop) -> None:
    """Send SIGTERM to the builder and its children, and SIGKILL to those that stay."""
    if sys.platform == "win32":
        process.kill()
        return
    deadline = time.monotonic() + _SECONDS_TO_STOP
    with suppress(ProcessLookupError, PermissionError):  # no process of ours is left in the group
        os.killpg(process.pid, signal.SIGTERM)
        while time.monotonic() < deadline and not stop.at_once.wait(_POLL_SECONDS):
            process.poll()  # a child that has ended counts as a member until it is collected
            os.killpg(process.pid, 0)
        os.killpg(process.pid, signal.SIGKILL)

"""Reading what a builder wrote, as plain lines."""

import os
import re
from pathlib import Path

from dectl.commands.build.staging import StagedBuild

_LAST_LINES = 30
_LAST_BYTES = 16_000
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class LogFollower:
    """Reads a log while it grows."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._position = 0

    def new_lines(self) -> list[str]:
        """Return whole lines only, since half of a secret might not be recognised."""
        with self._log.open("rb") as file:
            file.seek(self._position)
            lines, newline, _ = file.read().rpartition(b"\n")
        self._position += len(lines + newline)
        return _plain_lines(lines)


def end_of_log(staged: StagedBuild) -> list[str]:
    """The last lines of a builder's output, and of the build.log that vastde writes."""
    lines = _last_lines(staged.log)
    if (details := staged.context / "build.log").is_file():
        lines += ["--- build.log ---", *_last_lines(details)]
    return lines


def _last_lines(log: Path) -> list[str]:
    try:
        with log.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LAST_BYTES))
            return _plain_lines(file.read())[-_LAST_LINES:]
    except OSError as failure:
        return [f"({log.name} cannot be read: {failure.strerror})"]


def _plain_lines(output: bytes) -> list[str]:
    text = _TERMINAL_CODE.sub("", output.decode(errors="replace"))
    return [line.expandtabs(4).rstrip() for line in text.splitlines() if line.strip()]

"""A command that dectl suggests. It is quoted for a shell here, and nowhere else."""

import glob
import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from dectl.model.address import Address

RECREATE = "Recreate"
ROLL_BACK = "Roll back"
DEPLOY_AGAIN = "Deploy again"
APPLY_AGAIN = "Apply again"
LOST_EVENTS = "Lost events"


@dataclass(frozen=True)
class Command:
    label: str
    """What it is for, such as "Roll back"."""
    words: tuple[str, ...]
    """The program and its arguments."""
    output_file: str | None = None
    """The file that its output is redirected to."""

    def __str__(self) -> str:
        redirect = f" > {shlex.quote(self.output_file)}" if self.output_file else ""
        return shlex.join(self.words) + redirect


def dectl(label: str, *arguments: str | Address) -> Command:
    """Return a dectl command. An address is escaped, so that it is not taken for a pattern."""
    words = (glob.escape(str(word)) if isinstance(word, Address) else word for word in arguments)
    return Command(label, ("dectl", *words))


def in_one_line(commands: Iterable[Command]) -> str:
    """Join commands so that each one runs only if the one before it succeeded."""
    return " && ".join(map(str, commands))

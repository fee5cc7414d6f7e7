"""Opening the simulator in this process."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dectl.backend.clock import Clock
from dectl.model.diagnostics import DectlError, warning
from dectl.model.files.desired import Desired
from dectl.model.stamp import Stamp
from dectl.simulator import Simulator, SimulatorError
from dectl.simulator.cluster.seeding import placeholders, release_placeholder
from dectl.workspace.host import Host

_OWN_FOLDER = ".dectl"


@contextmanager
def state_or_stand_in(state: Path, host: Host) -> Iterator[Path]:
    """Yield the simulator's file, or a temporary one if it is missing and the run only reads.

    The path may be mistyped, so the run warns. A file in `.dectl` is expected to be missing at
    first, and is created quietly.
    """
    if not host.only_reads or os.path.lexists(state) or state.parent.name == _OWN_FOLDER:
        yield state
        return
    message = f"there is no simulator file {os.path.normpath(state)}, so this shows a new tenant"
    hint = "Check the environment's `url`. If it is right, the first apply creates the file."
    host.warn([warning("no-simulator-file", message, hint=hint)])
    with TemporaryDirectory(prefix="dectl-") as folder:
        yield Path(folder, state.name)


@contextmanager
def open_simulator(
    state: Path, fixture: Path | None, clock: Clock, **setup: Any
) -> Iterator[Simulator]:
    try:
        with closing(Simulator(state, fixture=fixture, now=clock.wall, **setup)) as simulator:
            _keep_out_of_git(state.parent)
            yield simulator
    except SimulatorError as failure:
        message, _, hint = str(failure).partition("\n")
        raise DectlError.of("simulator", message, hint=hint or None) from None


def clear_placeholders(simulator: Simulator, desired: Callable[[], Desired]) -> None:
    """Take a fixture's placeholders out of the way of declared objects with the same names.

    The project's files are read only if there is a placeholder.
    """
    if by_address := placeholders(simulator.database):
        project = desired()
        for address in project.objects:
            if placeholder := by_address.get(str(address)):
                tags = Stamp(project.owner).to_tags(address.name)
                release_placeholder(simulator.database, placeholder, tags)


def _keep_out_of_git(folder: Path) -> None:
    """Make Git ignore a `.dectl` folder, because its databases hold secrets in plain text."""
    if folder.name == _OWN_FOLDER and not os.path.lexists(folder / ".gitignore"):
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")

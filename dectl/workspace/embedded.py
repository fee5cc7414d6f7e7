"""Opening the simulator in this process."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dectl.backend.clock import Clock
from dectl.model.desired import Desired
from dectl.model.diagnostics import DectlError
from dectl.model.stamp import Stamp
from dectl.simulator import Simulator, SimulatorError
from dectl.simulator.cluster.placeholders import give_way, placeholders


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
    """A placeholder must not block the real object. Without any, no file is read."""
    if found := placeholders(simulator.database):
        project = desired()
        for address in project.objects:
            if placeholder := found.get(str(address)):
                tags = Stamp(project.owner).to_tags(address.name)
                give_way(simulator.database, placeholder, tags)


def _keep_out_of_git(folder: Path) -> None:
    """A database holds secrets in plain text. Only dectl's own folder can be ignored whole."""
    if folder.name == ".dectl" and not os.path.lexists(folder / ".gitignore"):
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")

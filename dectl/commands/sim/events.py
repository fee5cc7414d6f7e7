"""Playing events through an environment's simulator, and looking at what came of them."""

import glob
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dectl.git import WorkingTree
from dectl.local.function_code import CodeOptions
from dectl.local.journal import journal_lines
from dectl.local.playing import open_plane
from dectl.model.dead_letter import DeadLetterRecord
from dectl.model.diagnostics import DectlError, Location
from dectl.model.naming import resolve
from dectl.plan.facts import Declarations
from dectl.project.documents.files import read_documents
from dectl.simulator.events.plane import EventPlane
from dectl.workspace.embedded import open_simulator
from dectl.workspace.workspace import Workspace

Row = dict[str, Any]


class Playground:
    """Sends events to a simulator: the one in the `state` file, or else the environment's."""

    def __init__(self, workspace: Workspace, state: Path | None, options: CodeOptions) -> None:
        self._workspace, self._options = workspace, options
        scheme, _, path = workspace.environment.url.partition(":")
        if state is None and scheme != "sim":
            message = f"{workspace.environment.name} is not an embedded simulator"
            hint = (
                "Choose an environment with a sim: url, or name a served one's file with --state."
            )
            raise DectlError.of("not-a-simulator", message, hint=hint)
        self.state = workspace.host.cwd / state if state else workspace.root / path
        # A served simulator follows the fixture that its server was given.
        self._fixture = None if state else workspace.environment.fixture

    def play(
        self, act: Callable[[EventPlane], object], seconds: float = 0
    ) -> tuple[list[str], int]:
        """Queue what `act` does and let `seconds` pass; return the story and what still waits."""
        with self._plane() as plane:
            warnings = act(plane)
            plane.advance(seconds)
            notes = warnings if isinstance(warnings, list) else []
            return [*notes, *journal_lines(plane.journal, plane.mask())], plane.pending

    def trigger(self, name: str) -> str:
        """The cluster's name for a trigger; the simulator says so if it has none of that name."""
        owner, name = self._workspace.environment.owner, name.removeprefix("trigger/")
        known = Declarations(self._workspace.load().desired).mentioned if owner.prefix else ()
        matches = resolve([f"trigger/{glob.escape(name)}"], known, owner.prefix)
        return matches.pop().name if matches else owner.prefixed(name)

    def dead_letters(self) -> list[Row]:
        with self._plane() as plane:
            return [asdict(letter) for letter in plane.dead_letters()]

    def metrics(self) -> list[Row]:
        with self._plane() as plane:
            return [asdict(metric) for metric in plane.metrics()]

    def reset(self) -> None:
        if self.state.exists():
            # This refuses a file that is not a simulator's.
            with open_simulator(self.state, None, self._workspace.host.clock):
                pass
        for suffix in ("", "-wal", "-shm"):
            self.state.with_name(self.state.name + suffix).unlink(missing_ok=True)

    @contextmanager
    def _plane(self) -> Iterator[EventPlane]:
        workspace = self._workspace
        if not self.state.is_file():
            hint = "Run `dectl apply` first."
            raise DectlError.of("not-a-simulator", f"{self.state} does not exist yet", hint=hint)

        with (
            open_simulator(self.state, self._fixture, workspace.host.clock) as simulator,
            open_plane(workspace, simulator, self._options) as plane,
        ):
            yield plane


def read_content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        message, hint = f"cannot read {path}: {error.strerror}", "Give --file a file to upload."
        raise DectlError.of("missing-file", message, hint=hint) from None


def read_event(path: Path) -> tuple[Row, str | None]:
    """The event in a file, and the deployment that it goes straight to, if any."""
    match [written.value for written in read_documents(WorkingTree(path.parent), path.name)]:
        case [dict(event)]:
            location = Location(str(path))
            record = DeadLetterRecord.from_document(event, location)
            return (record.event(location), record.replay_to) if record else (event, None)
    raise DectlError.of("wrong-type", "the file must hold one event", Location(str(path)))

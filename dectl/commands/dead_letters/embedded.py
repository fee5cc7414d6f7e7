"""The broker of the embedded simulator: its database, and the project's code behind each link."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property

from dectl.backend.broker import Offsets, Outgoing, Ranges, Stored
from dectl.local.function_code import CodeOptions
from dectl.local.playing import open_plane
from dectl.simulator import Simulator
from dectl.simulator.events import dead_letters
from dectl.simulator.events.plane import EventPlane
from dectl.simulator.events.topology import read_topology
from dectl.workspace.workspace import Workspace

_PARTITION = 0


class EmbeddedBroker:
    """A `Broker` over the simulator's database. Only `send` runs function code."""

    def __init__(self, workspace: Workspace, simulator: Simulator, cleanup: ExitStack) -> None:
        self._workspace, self._simulator, self._cleanup = workspace, simulator, cleanup
        self._database = simulator.database
        with self._database.transaction() as store:
            # Records are not masked, and the simulator knows values that this run may lack.
            secret_values = read_topology(store, ()).mask.spellings
        workspace.host.mask.learn(secret_values, [])

    def ranges(self) -> Ranges:
        with self._database.transaction() as store:
            return {_PARTITION: dead_letters.offsets(store)}

    def read(self, wanted: Ranges) -> Iterator[Stored]:
        with self._database.transaction() as store:
            for record in dead_letters.records(store, wanted.get(_PARTITION, range(0))):
                headers = [
                    (name, text.encode(errors="replace")) for name, text in record.headers.items()
                ]
                value = record.value.encode()
                yield Stored(_PARTITION, record.offset, record.time, headers, None, value)

    def marks(self, groups: Collection[str]) -> Mapping[str, Offsets]:
        with self._database.transaction() as store:
            marked = {group: dead_letters.mark_of(store, group) for group in groups}
        return {
            group: {} if offset is None else {_PARTITION: offset}
            for group, offset in marked.items()
        }

    def mark(self, group: str, offsets: Offsets) -> None:
        if _PARTITION in offsets:
            with self._database.transaction(write=True) as store:
                dead_letters.mark(store, group, offsets[_PARTITION])

    def send(self, records: Sequence[Outgoing]) -> None:
        """Return once each event is handled, or its retries have run out."""
        for record in records:
            self._plane.produce(record.topic, record.headers, record.value)
        self._plane.drain()
        self._plane.journal.clear()

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def _plane(self) -> EventPlane:
        opened = open_plane(self._workspace, self._simulator, CodeOptions())
        return self._cleanup.enter_context(opened)

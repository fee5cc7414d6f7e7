"""What dectl needs from the broker that holds a tenant's dead letters."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from dectl.model.diagnostics import DectlError

Headers = Sequence[tuple[str, bytes | None]]
Offsets = Mapping[int, int]
"""For each partition, the offset of the first record that has not been dealt with."""
Ranges = Mapping[int, range]
"""For each partition, a run of offsets."""


class BrokerError(DectlError):
    """The broker refused a request, or could not be asked."""


class Stored(NamedTuple):
    """A record of the dead-letter topic."""

    partition: int
    offset: int
    time: float
    """When it was written, in seconds since the epoch."""
    headers: Headers
    key: bytes | None
    value: bytes | None


class Outgoing(NamedTuple):
    """A record to send."""

    topic: str
    """The topic's name in the broker."""
    headers: Headers
    key: bytes | None
    value: bytes | None


class Broker(Protocol):
    """Every method raises `BrokerError` if it fails, so an empty answer is always true."""

    def ranges(self) -> Ranges:
        """The offsets that the dead-letter topic holds now."""

    def read(self, wanted: Ranges) -> Iterator[Stored]:
        """Stream these records, in order within each partition. This marks nothing.

        If retention removes records during the read, it goes on at the oldest that is left.
        """

    def marks(self, groups: Collection[str]) -> Mapping[str, Offsets]:
        """How far each consumer group has come. A partition that it never marked is left out."""

    def mark(self, group: str, offsets: Offsets) -> None:
        """Store how far a consumer group has come."""

    def send(self, records: Sequence[Outgoing]) -> None:
        """Return once the broker has stored every one of them."""

    def close(self) -> None: ...

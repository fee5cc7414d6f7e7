"""A tenant's topics, and the brokers that hold them."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Topic:
    broker: str
    """As an event's subject names it: an internal broker is `vast-broker-<view>`."""
    name: str
    """Its name in the broker."""
    address: str | None = None
    """Where the broker listens, if the cluster says."""
    holds_dead_letters: bool = False

    @property
    def subject(self) -> str:
        """The `subject` of the events in this topic."""
        return f"{self.broker}.{self.name}"


@dataclass(frozen=True)
class Topics:
    listed: Sequence[Topic]

    @property
    def dead_letter(self) -> Topic | None:
        return next((topic for topic in self.listed if topic.holds_dead_letters), None)

    def origin(self, subject: str) -> Topic | None:
        """The topic that an event came from, or None if the subject fits none or several.

        A subject cannot be split, since the names of brokers and topics may both hold dots.
        """
        matches = {topic for topic in self.listed if topic.subject == subject}
        return matches.pop() if len(matches) == 1 else None

    def destination(self, subject: str) -> str | None:
        """The name to send an event to again, in the broker that holds the dead letters.

        None if its topic is unknown, is on another broker, or is the dead-letter topic itself.
        """
        origin, dead_letter = self.origin(subject), self.dead_letter
        if origin and dead_letter and origin != dead_letter and origin.broker == dead_letter.broker:
            return origin.name
        return None

"""Chains of events, in which a function's write fires a trigger, and which of them never end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any, Self

from dectl.simulator.events.elements import Action, Change
from dectl.simulator.events.envelopes import digest

MOST_LAPS = 500
MOST_LAPS_ALIKE = 50
"""The most laps in a row that may make exactly the same writes."""
LONGEST_KEY = 1024
"""In bytes, as in S3."""
MOST_CIRCLING_WRITES = 2000
"""The most writes that may keep one event's chain going, over all its branches."""
_CIRCLING_FROM_LAP = 3
"""A lap or two is normal: a function may be called for its own output, and ignore it."""
_TAGGING = Action.TAG.verb, Action.UNTAG.verb


@dataclass(frozen=True)
class Write:
    """A change that fired a trigger."""

    verb: str
    bucket: str
    key: str
    tags: Sequence[str]

    @classmethod
    def of(cls, change: Change) -> Self:
        return cls(change.action.verb, change.bucket, change.key, list(change.tags))

    def __str__(self) -> str:
        return f"{self.verb} {self.bucket}/{self.key}"


@dataclass(frozen=True)
class Hop:
    """A trigger among an event's ancestors, and the deployments that came after it."""

    trigger: str
    seen: Sequence[Write]
    """The first change that fired it, the second, and the latest."""
    writes: str = ""
    """A digest of all that the call which fired it wrote."""
    through: Sequence[str] = ()
    """The deployments that the event has passed since."""
    laps: int = 0
    """How often the chain has come back to this trigger."""
    repeated: int = 0
    """How many of those laps in a row made the same writes."""


@dataclass(frozen=True)
class Chain:
    """The triggers that led to an event.

    Each is listed once. Coming back to one completes a lap, and drops the hops after it.
    """

    origin: int = 0
    """The serial number of the first event."""
    hops: Sequence[Hop] = ()

    @classmethod
    def load(cls, origin: int, hops: list[dict[str, Any]]) -> Self:
        for hop in hops:
            hop["seen"] = [Write(**fields) for fields in hop["seen"]]
        return cls(origin, [Hop(**hop) for hop in hops])

    @property
    def laps(self) -> int:
        return max((hop.laps for hop in self.hops), default=0)

    @property
    def circling(self) -> bool:
        return self.laps >= _CIRCLING_FROM_LAP

    def through(self, deployment: str) -> Self:
        if not self.hops or deployment in self.hops[-1].through:
            return self
        *earlier, last = self.hops
        return replace(self, hops=[*earlier, replace(last, through=[*last.through, deployment])])

    def fired(self, trigger: str, change: Change, writes: str) -> Self:
        seen, index = Write.of(change), self._index(trigger)
        hop = Hop(trigger, [seen], writes)
        if index < len(self.hops):
            last = self.hops[index]
            hop = replace(
                hop,
                seen=[*last.seen[:2], seen],
                laps=last.laps + 1,
                repeated=last.repeated + 1 if writes == last.writes else 0,
            )
        return replace(self, hops=[*self.hops[:index], hop])

    def cycle(self, trigger: str) -> Sequence[Hop]:
        """The hops since this trigger last fired; none if it never did."""
        return self.hops[self._index(trigger) :]

    def _index(self, trigger: str) -> int:
        """The position of the trigger's hop, or the number of hops if it has none."""
        return [*(hop.trigger for hop in self.hops), trigger].index(trigger)


def fingerprint(changes: Sequence[Change]) -> str:
    """A digest of a call's writes. Two calls have the same one only if they wrote the same."""
    lines = sorted(
        f"{Write.of(change)} {change.etag} "
        f"{sorted(change.tags.items())} {sorted(change.metadata.items())}"
        for change in changes
    )
    return digest(16, *lines)


def why_endless(hop: Hop, circling_writes: int) -> str | None:
    """Name the limit that a chain has reached, or return None if it may go on."""
    if hop.repeated >= MOST_LAPS_ALIKE:
        return f"the same was written {MOST_LAPS_ALIKE} times in a row"
    if hop.laps and len(hop.seen[-1].key.encode(errors="replace")) > LONGEST_KEY:
        return f"the key grew past {LONGEST_KEY} bytes"
    if hop.laps >= MOST_LAPS:
        return f"it came round more than {MOST_LAPS} times"
    if circling_writes > MOST_CIRCLING_WRITES:
        return f"more than {MOST_CIRCLING_WRITES} writes kept it going"
    return None


def explained(why: str, cycle: Sequence[Hop], firing_again: Sequence[Change]) -> str:
    """Build the message for a dropped chain.

    `firing_again` holds the last call's writes that fire the cycle's first trigger again.
    """
    trigger = cycle[0].trigger
    first, *returning = *cycle[0].seen, *map(Write.of, firing_again)
    # The earliest keys that are known: the latest may have grown very long.
    writes = [*(hop.seen[0] for hop in cycle[1:]), returning[0]]
    steps = [
        step
        for hop, write in zip(cycle, writes, strict=True)
        for step in (f"trigger {hop.trigger}", *hop.through, str(write))
    ]
    return (
        f"A chain of events does not end ({why}, the limit), and was dropped:\n"
        f"{' -> '.join(steps)} -> trigger {trigger}\n{_remedy(trigger, first, returning)}"
    )


def _remedy(trigger: str, first: Write, returning: Sequence[Write]) -> str:
    if fix := next(_filters(first, returning), None):
        return f"Set {fix} on the trigger {trigger}, so that only keys like {first.key} fire it."
    if all(write.verb != first.verb for write in returning):
        unwanted = {
            action.setting for action in Action for write in returning if write.verb == action.verb
        }
        return f"Take {' and '.join(sorted(unwanted))} out of the events of the trigger {trigger}."
    if any(write.key == first.key for write in returning):
        return (
            f"No filter can break it, since the function changes the key that fires {trigger}. "
            "Write to another prefix or bucket, or have the function skip what it has done already."
        )
    if "/" not in first.key and not any(write.key.startswith("in/") for write in returning):
        return (
            f"Upload under a prefix such as in/, and set name_prefix: in/ on the trigger {trigger}."
        )
    return (
        f"No folder or extension tells {first.key} from {returning[0].key}. "
        "Write to another bucket, "
        f"or to a folder that the name_prefix of the trigger {trigger} leaves out."
    )


def _filters(first: Write, returning: Sequence[Write]) -> Iterator[str]:
    """Yield filters that pass the first write and none of the returning ones, the widest first."""
    key, keys = first.key, [write.key for write in returning]
    for prefix in (key[: end + 1] for end, letter in enumerate(key) if letter == "/"):
        if not any(other.startswith(prefix) for other in keys):
            yield f"name_prefix: {prefix}"
    extensions = PurePosixPath(key).suffixes
    for suffix in ("".join(extensions[start:]) for start in reversed(range(len(extensions)))):
        if not any(other.endswith(suffix) for other in keys):
            yield f"name_suffix: {suffix}"
    if all(write.verb in _TAGGING for write in returning):
        for tag in first.tags:
            if not any(name.startswith(tag) for write in returning for name in write.tags):
                yield f"tag_prefix: {tag}"

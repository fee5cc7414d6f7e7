"""Chains of events, in which a function's write fires a trigger, and which of them never end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any, Self

from dectl.simulator.events.elements import Action, Change
from dectl.simulator.events.envelopes import digest

MOST_LAPS = 500
MOST_LAPS_ALIKE = 50
"""In a row, with the very same writes."""
LONGEST_KEY = 1024
"""In bytes, as in S3."""
MOST_CIRCLING_WRITES = 2000
"""For one first event, over all branches."""
_CIRCLING_FROM_LAP = 3
"""One lap back is common: a function that ignores its own output."""
_TAGGING = Action.TAG.verb, Action.UNTAG.verb


@dataclass(frozen=True)
class Seen:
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
    seen: Sequence[Seen]
    """The first change that fired it, the second, and the latest."""
    writes: str = ""
    """A digest of all that the call which fired it wrote."""
    through: Sequence[str] = ()
    laps: int = 0
    repeated: int = 0


@dataclass(frozen=True)
class Chain:
    """Each trigger is in it once: coming back to one closes a lap, and drops the hops after it."""

    origin: int = 0
    """The serial number of the first event."""
    hops: Sequence[Hop] = ()

    @classmethod
    def load(cls, origin: int, hops: list[dict[str, Any]]) -> Self:
        for hop in hops:
            hop["seen"] = [Seen(**each) for each in hop["seen"]]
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
        seen, index = Seen.of(change), self._index(trigger)
        hop = Hop(trigger, [seen], writes)
        for last in self.hops[index : index + 1]:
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
        return [*(hop.trigger for hop in self.hops), trigger].index(trigger)


def fingerprint(changes: Sequence[Change]) -> str:
    """Differs whenever a call made progress that a bucket shows."""
    each = sorted(
        f"{Seen.of(one)} {one.etag} {sorted(one.tags.items())} {sorted(one.metadata.items())}"
        for one in changes
    )
    return digest(16, *each)


def why_endless(hop: Hop, circling_writes: int) -> str | None:
    if hop.repeated >= MOST_LAPS_ALIKE:
        return f"the same was written {MOST_LAPS_ALIKE} times in a row"
    if hop.laps and len(hop.seen[-1].key.encode(errors="replace")) > LONGEST_KEY:
        return f"the key grew past {LONGEST_KEY} bytes"
    if hop.laps >= MOST_LAPS:
        return f"it came round more than {MOST_LAPS} times"
    if circling_writes > MOST_CIRCLING_WRITES:
        return f"more than {MOST_CIRCLING_WRITES} writes kept it going"
    return None


def explained(why: str, cycle: Sequence[Hop], heard: Sequence[Change]) -> str:
    """`heard` is what the last call wrote that fires the cycle's first trigger again."""
    trigger = cycle[0].trigger
    first, *back = *cycle[0].seen, *map(Seen.of, heard)
    # The earliest keys that are known: the latest may have grown very long.
    writes = [*(hop.seen[0] for hop in cycle[1:]), back[0]]
    steps = [
        step
        for hop, write in zip(cycle, writes, strict=True)
        for step in (f"trigger {hop.trigger}", *hop.through, str(write))
    ]
    return (
        f"A chain of events does not end ({why}, the limit), and was dropped:\n"
        f"{' -> '.join(steps)} -> trigger {trigger}\n{_remedy(trigger, first, back)}"
    )


def _remedy(trigger: str, first: Seen, back: Sequence[Seen]) -> str:
    if fix := next(_filters(first, back), None):
        return f"Set {fix} on the trigger {trigger}, so that only the likes of {first.key} fire it."
    if all(each.verb != first.verb for each in back):
        unwanted = {
            action.setting for action in Action for each in back if each.verb == action.verb
        }
        return f"Take {' and '.join(sorted(unwanted))} out of the events of the trigger {trigger}."
    if any(each.key == first.key for each in back):
        return (
            f"No filter can break it, since the very key that fires {trigger} is changed. "
            "Write to another prefix or bucket, or have the function skip what it has done already."
        )
    if "/" not in first.key and not any(each.key.startswith("in/") for each in back):
        return (
            f"Upload under a prefix such as in/, and set name_prefix: in/ on the trigger {trigger}."
        )
    return (
        f"No folder or extension tells {first.key} from {back[0].key}. Write to another bucket, "
        f"or to a folder that the name_prefix of the trigger {trigger} leaves out."
    )


def _filters(first: Seen, back: Sequence[Seen]) -> Iterator[str]:
    """Those that let the first change through and none that came back, the widest first."""
    key, keys = first.key, [each.key for each in back]
    for prefix in (key[: end + 1] for end, letter in enumerate(key) if letter == "/"):
        if not any(each.startswith(prefix) for each in keys):
            yield f"name_prefix: {prefix}"
    extensions = PurePosixPath(key).suffixes
    for suffix in ("".join(extensions[start:]) for start in reversed(range(len(extensions)))):
        if not any(each.endswith(suffix) for each in keys):
            yield f"name_suffix: {suffix}"
    if all(each.verb in _TAGGING for each in back):
        for tag in first.tags:
            if not any(name.startswith(tag) for each in back for name in each.tags):
                yield f"tag_prefix: {tag}"

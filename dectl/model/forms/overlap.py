"""Whether two triggers can fire for the same event."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from dectl.model.forms.shapes import Spec


def _start_alike(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)


def _end_alike(one: str, other: str) -> bool:
    return one.endswith(other) or other.endswith(one)


def _match(one: str, other: str) -> bool:
    return fnmatchcase(one, other) or fnmatchcase(other, one)


_CONDITIONS: dict[str, Callable[[str, str], bool]] = {
    "events": _match,
    "source_types": _match,
    "name_prefix": _start_alike,
    "name_suffix": _end_alike,
    "tag_prefix": _start_alike,
    "tag_suffix": _end_alike,
}


def watch_same_objects(one: Spec, other: Spec) -> bool:
    """Whether two element triggers share a bucket, and some object passes both their filters."""
    if not one.get("source_bucket") or one["source_bucket"] != other.get("source_bucket"):
        return False
    return all(
        _can_both_hold(one.get(name, ()), other.get(name, ()), agree)
        for name, agree in _CONDITIONS.items()
    )


def fire_together(one: Spec, other: Spec) -> bool:
    """Whether two triggers watch the same objects, or keep the same schedule."""
    schedule, other_schedule = (t.get("cron_schedule", "").partition("@")[0] for t in (one, other))
    return watch_same_objects(one, other) or (bool(schedule) and schedule == other_schedule)


def _can_both_hold(
    ones: Sequence[str], others: Sequence[str], agree: Callable[[str, str], bool]
) -> bool:
    """Whether some value passes both filters. An empty filter passes everything."""
    return not (ones and others) or any(agree(one, other) for one in ones for other in others)

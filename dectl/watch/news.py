"""What differs between two states, so that whatever lasts is told once."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from dectl.watch.events import EventType
from dectl.watch.failures import some
from dectl.watch.state import Failure, Json, Reading, Result, Stage, State


class News(NamedTuple):
    kind: EventType
    message: str
    addresses: tuple[str, ...] = ()


class _Item(NamedTuple):
    """It is new if its key is: a detail such as an age changes with each round."""

    address: str
    key: str
    text: str


def news(before: State, after: State) -> Iterator[News]:
    """Compare the state after the previous round with that after this one."""
    yield from _failures(before, after)
    old, new = before.reading, after.reading
    yield from _appeared(EventType.DRIFT_FOUND, "drift", _drift(old), _drift(new))
    yield from _gone(EventType.DRIFT_GONE, "no more drift", _drift(old), _drift(new))
    yield from _appeared(EventType.UNHEALTHY, "unhealthy", _unhealthy(old), _unhealthy(new))
    yield from _gone(EventType.HEALTHY, "healthy again", _unhealthy(old), _unhealthy(new))
    for blocked in _appeared(EventType.BLOCKED, "blocked", _blocked(old), _blocked(new)):
        first = next(each for each in _changes(new) if each["address"] == blocked.addresses[0])
        yield blocked._replace(message=f"{blocked.message} | {first['way_out']}")
    if not after.applies:
        yield from _appeared(EventType.PENDING, "waits for an apply", _pending(old), _pending(new))
    if after.last and after.last.in_sync and not (before.last and before.last.in_sync):
        yield News(EventType.IN_SYNC, f"the cluster matches {after.ref}")


def _failures(before: State, after: State) -> Iterator[News]:
    old, new = _errors(before), _errors(after)
    for key, failure in new.items():
        if key not in old:
            at = f" ({failure.location})" if failure.location else ""
            hint = f" | {' '.join(failure.hint.split())}" if failure.hint else ""
            yield News(EventType.ERROR, f"{failure.message}{at} [{failure.code}]{hint}")
    if old and not new:
        yield News(EventType.RECOVERED, f"no more errors of: {', '.join(s for s, _, _ in old)}")
    elif _ended(before, Result.FAILED) and _ended(after, Result.IN_SYNC):
        yield News(EventType.RECOVERED, "nothing is left of the apply that failed")


def _ended(state: State, result: Result) -> bool:
    return state.last is not None and state.last.result is result


def _errors(state: State) -> dict[tuple[Stage, str, str], Failure]:
    """An outage's wording may change from round to round; a commit's faults name the commit."""
    return {
        (each.stage, each.code, each.message if each.stage is Stage.COMMIT else ""): each
        for each in (state.last.failures if state.last else ())
        if each.code != EventType.FAILED  # told by the apply
    }


def _drift(reading: Reading | None) -> list[_Item]:
    return [
        _Item(
            each["address"],
            json.dumps([each["kind"], [(f["path"], f["live"]) for f in each["fields"]]]),
            each["kind"] + "".join(f" {field['path']}" for field in each["fields"][:1]),
        )
        for each in (reading.drift if reading else ())
    ]


def _unhealthy(reading: Reading | None) -> list[_Item]:
    problems = reading.problems if reading else ()
    return [_Item(each["address"], each["condition"], each["detail"]) for each in problems]


def _blocked(reading: Reading | None) -> list[_Item]:
    """What drift blocks has been told as drift."""
    drifted = {each.address for each in _drift(reading)}
    return [
        _Item(each["address"], each["blocked_by"], each["blocked_by"])
        for each in _changes(reading)
        if each["blocked_by"] and each["address"] not in drifted
    ]


def _pending(reading: Reading | None) -> list[_Item]:
    return [
        _Item(each["address"], json.dumps([each["action"], each["fields"]]), each["action"])
        for each in _changes(reading)
        if not (each["blocked_by"] or each["skipped_for"])
    ]


def _changes(reading: Reading | None) -> list[Json]:
    return list(reading.plan["changes"]) if reading and reading.plan else []


def _appeared(kind: EventType, lead: str, old: list[_Item], new: list[_Item]) -> Iterator[News]:
    known = {(each.address, each.key) for each in old}
    if items := [each for each in new if (each.address, each.key) not in known]:
        told = some(f"{each.address} ({each.text})" for each in items)
        yield News(kind, f"{lead}: {told}", tuple(each.address for each in items))


def _gone(kind: EventType, lead: str, old: list[_Item], new: list[_Item]) -> Iterator[News]:
    if addresses := sorted({each.address for each in old} - {each.address for each in new}):
        yield News(kind, f"{lead}: {some(addresses)}", tuple(addresses))

"""What differs between two states, so that a lasting condition is logged only once."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from dectl.model.address import Address
from dectl.watch.events import EventType
from dectl.watch.reading import Reading
from dectl.watch.rounds import first_few
from dectl.watch.state import Failure, RoundResult, Stage, State


class StateChange(NamedTuple):
    kind: EventType
    message: str
    addresses: tuple[Address, ...] = ()


class _Item(NamedTuple):
    """What the log says about one object."""

    key: str
    """The item is logged again if this changes. `text` cannot serve, as it may hold an age."""
    text: str
    way_out: str = ""


_Items = dict[Address, _Item]


def state_changes(before: State, after: State, *, has_failed: bool) -> Iterator[StateChange]:
    """Compare the state after the previous round with that after this one.

    `has_failed` says that an apply failed in the previous round, or earlier in this one.
    """
    yield from _failures(before, after, has_failed=has_failed)
    drift, unhealthy = (
        _before_and_after(before, after, _drift),
        _before_and_after(before, after, _unhealthy),
    )
    yield from _appeared(EventType.DRIFT_FOUND, "drift", *drift)
    yield from _gone(EventType.DRIFT_GONE, "no more drift", *drift)
    yield from _appeared(EventType.UNHEALTHY, "unhealthy", *unhealthy)
    yield from _gone(EventType.HEALTHY, "healthy again", *unhealthy)
    yield from _appeared(EventType.BLOCKED, "blocked", *_before_and_after(before, after, _blocked))
    yield from _appeared(
        EventType.PENDING, "waits for a build", *_before_and_after(before, after, _unbuilt)
    )
    if not after.applies:
        pending = _before_and_after(before, after, _pending)
        yield from _appeared(EventType.PENDING, "waits for an apply", *pending)
    if after.last and after.last.in_sync and not (before.last and before.last.in_sync):
        yield StateChange(EventType.IN_SYNC, f"the cluster matches {after.ref}")


def _failures(before: State, after: State, *, has_failed: bool) -> Iterator[StateChange]:
    old, new = _errors(before), _errors(after)
    for key, failure in new.items():
        if key not in old:
            at = f" ({failure.location})" if failure.location else ""
            hint = f" | {' '.join(failure.hint.split())}" if failure.hint else ""
            yield StateChange(EventType.ERROR, f"{failure.message}{at} [{failure.code}]{hint}")
    if old and not new:
        stages = ", ".join(stage for stage, _, _ in old)
        yield StateChange(EventType.RECOVERED, f"no more errors of: {stages}")
    elif has_failed and after.last and after.last.result is RoundResult.IN_SYNC:
        yield StateChange(EventType.RECOVERED, "nothing is left of the apply that failed")


def _errors(state: State) -> dict[tuple[Stage, str, str], Failure]:
    """Key each failure by stage and code, and a bad commit also by what is wrong with it."""
    return {
        (
            failure.stage,
            failure.code,
            failure.message if failure.stage is Stage.COMMIT else "",
        ): failure
        for failure in state.failures
        if failure.code != EventType.FAILED  # the applier has logged these
    }


def _drift(reading: Reading) -> _Items:
    return {
        finding.address: _Item(
            repr((finding.problem, [(edit.path, edit.live) for edit in finding.edits])),
            finding.problem + "".join(f" {edit.path}" for edit in finding.edits[:1]),
        )
        for finding in reading.drift
    }


def _unhealthy(reading: Reading) -> _Items:
    return {
        pipeline.address: _Item(health.condition, health.detail)
        for pipeline, health in reading.unhealthy
    }


def _blocked(reading: Reading) -> _Items:
    """The blocked changes, except those that are logged as drift or as waiting for a build."""
    drifted = {finding.address for finding in reading.drift}
    return {
        change.address: _Item(change.block.guard, change.block.guard, change.block.way_out)
        for change in reading.changes
        if change.block and change.address not in drifted and not change.to_be_built
    }


def _unbuilt(reading: Reading) -> _Items:
    """The changes that wait for a build. That is usual after a merge, so it raises no alert."""
    names = {change.address: ", ".join(change.to_be_built) for change in reading.changes}
    return {address: _Item(name, name) for address, name in names.items() if name}


def _pending(reading: Reading) -> _Items:
    return {
        change.address: _Item(repr((change.action, change.fields)), change.action)
        for change in reading.changes
        if change.can_run
    }


def _before_and_after(
    before: State, after: State, items_of: Callable[[Reading], _Items]
) -> tuple[_Items, _Items]:
    old, new = (items_of(state.reading) if state.reading else {} for state in (before, after))
    return old, new


def _appeared(kind: EventType, prefix: str, old: _Items, new: _Items) -> Iterator[StateChange]:
    fresh = {a: item for a, item in new.items() if a not in old or old[a].key != item.key}
    if fresh:
        listed = first_few(f"{address} ({item.text})" for address, item in fresh.items())
        way_out = next(iter(fresh.values())).way_out
        yield StateChange(kind, f"{prefix}: {listed}" + (way_out and f" | {way_out}"), tuple(fresh))


def _gone(kind: EventType, prefix: str, old: _Items, new: _Items) -> Iterator[StateChange]:
    if addresses := sorted(old.keys() - new.keys(), key=str):
        yield StateChange(kind, f"{prefix}: {first_few(addresses)}", tuple(addresses))

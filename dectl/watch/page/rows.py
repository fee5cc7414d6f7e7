"""Each object's state, in the few words that fit beside its name."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from dectl.model.address import Address
from dectl.model.cluster.health import Condition
from dectl.model.cluster.observed import State
from dectl.model.results import Progress, Result, Step
from dectl.report.lines import counted
from dectl.watch.page.flow import Drawing, draw
from dectl.watch.reading import ObjectState, Reading
from dectl.watch.state import Applying
from dectl.watch.state import State as WatchState


class Tone(StrEnum):
    BAD = "bad"
    WARN = "warn"
    BUSY = "busy"
    IDLE = "idle"
    GOOD = "good"


CONDITIONS = {
    Condition.READY: (Tone.GOOD, "Ready"),
    Condition.ROLLING: (Tone.BUSY, "Rolling out"),
    Condition.NOT_RUNNING: (Tone.IDLE, "Not running"),
    Condition.ERROR: (Tone.BAD, "In error"),
    Condition.STUCK: (Tone.BAD, "Stuck"),
    Condition.FAILING: (Tone.BAD, "Failing"),
    Condition.UNKNOWN: (Tone.WARN, "Health unknown"),
    Condition.ABSENT: (Tone.BAD, "Deleted"),
}
STEPS = {
    Step.SAVING: "Saving",
    Step.DEPLOYING: "Rolling out",
    Step.VERIFYING: "Verifying",
    Step.RESTORING: "Restoring",
    Step.DELETING: "Deleting",
}
RESULT_TONES: dict[Result | None, Tone] = {
    **dict.fromkeys(Result, Tone.WARN),
    None: Tone.BUSY,
    Result.DONE: Tone.GOOD,
    Result.SKIPPED: Tone.IDLE,
    Result.FAILED: Tone.BAD,
    Result.TIMED_OUT: Tone.BAD,
}


@dataclass(frozen=True)
class Row:
    status: ObjectState
    tone: Tone
    state: str
    notes: tuple[tuple[Tone, str], ...]
    lines: tuple[str, ...]
    drawing: Drawing | None

    @property
    def needs_attention(self) -> bool:
        return any(tone in (Tone.BAD, Tone.WARN) for tone in (self.tone, *dict(self.notes)))


class Wave(NamedTuple):
    number: int
    tone: Tone
    done: int
    size: int


def rows(state: WatchState) -> list[Row]:
    """One row per object, in the order of `dectl status`, so that a refresh moves no row."""
    if not state.reading:
        return []
    return list(map(_Rows(state, state.reading).of, state.reading.objects))


def waves(run: Applying) -> list[Wave]:
    members: dict[int, list[Address]] = defaultdict(list)
    for address, number in run.waves.items():
        members[number].append(address)
    summaries = []
    for number, addresses in sorted(members.items()):
        results = [run.steps[each].result for each in addresses if each in run.steps]
        done = results.count(Result.DONE)
        if any(RESULT_TONES[result] is Tone.BAD for result in results):
            tone = Tone.BAD
        elif done == len(addresses):
            tone = Tone.GOOD
        else:
            tone = Tone.BUSY if results else Tone.IDLE
        summaries.append(Wave(number, tone, done, len(addresses)))
    return summaries


class _Rows:
    def __init__(self, state: WatchState, reading: Reading) -> None:
        self._run = state.applying
        self._drifted = {finding.address for finding in reading.drift}
        self._changes = {change.address: change for change in reading.changes}
        self._holds = {hold.address: hold for hold in reading.holds}
        self._failed = {
            detail.address: detail for failure in state.failures for detail in failure.details
        }

    def of(self, status: ObjectState) -> Row:
        drawing = draw(status.flow) if status.flow else None
        progress = self._run.steps.get(status.address) if self._run else None
        tone, words = _step(progress) if progress else _state(status)
        notes = list(self._notes(status, has_begun=progress is not None))
        if drawing and any(node.is_canary for node in drawing.nodes):
            notes.append((Tone.BUSY, "canary"))
        lines = tuple(dict.fromkeys(filter(None, self._lines(status, progress))))
        return Row(status, tone, words, tuple(notes), lines, drawing)

    def _notes(self, status: ObjectState, *, has_begun: bool) -> Iterator[tuple[Tone, str]]:
        """The tags beside an object's state. Only its own problems get a warning tone."""
        address, change = status.address, self._changes.get(status.address)
        wave = self._run.waves.get(address) if self._run else None
        is_held = status.is_held or address in self._holds
        if address in self._failed:
            yield Tone.BAD, "apply failed"
        if address in self._drifted:
            yield Tone.WARN, "drifted"
        if is_held:
            yield Tone.WARN, "held"
        if has_begun:
            if wave:
                yield Tone.IDLE, f"wave {wave}"
        elif wave and change and change.can_run:
            yield Tone.BUSY, f"waits for wave {wave}"
        elif status.has_pending_change and not (is_held or address in self._drifted):
            if not (change and change.block):
                yield Tone.IDLE, "change waits"
            elif change.block.guard == "hold":
                yield Tone.IDLE, "waits for a hold"
            else:
                yield Tone.WARN, "blocked"
        if status.is_protected:
            yield Tone.IDLE, "protected"
        if not status.is_declared:
            yield Tone.IDLE, "not declared"

    def _lines(self, status: ObjectState, progress: Progress | None) -> Iterator[str | None]:
        yield status.flow.description if status.flow else None
        if progress and progress.events is not None:
            yield f"{counted(progress.events, 'event')}, {progress.failures} failed"
        elif progress:
            yield progress.message
        elif failed := self._failed.get(status.address):
            yield failed.message
        elif status.health:
            yield status.health.detail
        if (hold := self._holds.get(status.address)) and hold.image:
            yield f"Held: {hold.image.name}"
        change = self._changes.get(status.address)
        if self._run and change and change.can_run and not (progress and progress.result):
            images = [image for image in change.new_images if image not in status.images.values()]
            if images and not (progress and progress.step is Step.RESTORING):
                yield f"Next: {', '.join(images)}"


def _step(progress: Progress) -> tuple[Tone, str]:
    if progress.result:
        return RESULT_TONES[progress.result], progress.result.capitalize()
    return Tone.BUSY, STEPS[progress.step or Step.SAVING]


def _state(status: ObjectState) -> tuple[Tone, str]:
    if status.health:
        return CONDITIONS[status.health.condition]
    if not status.exists:
        return Tone.IDLE, "Absent"
    if status.status == State.ERROR:
        return CONDITIONS[Condition.ERROR]
    return Tone.IDLE, status.status or "Present"

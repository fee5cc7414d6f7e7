"""Each object's state, in the few words that fit beside its name."""

from dataclasses import dataclass
from enum import StrEnum

from dectl.model.cluster.health import Condition
from dectl.model.cluster.observed import State
from dectl.watch.page.flow import Drawing, draw
from dectl.watch.reading import ObjectState, Reading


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
}


@dataclass(frozen=True)
class Row:
    status: ObjectState
    tone: Tone
    state: str
    notes: tuple[tuple[Tone, str], ...]
    drawing: Drawing | None

    @property
    def needs_attention(self) -> bool:
        return any(tone in (Tone.BAD, Tone.WARN) for tone in (self.tone, *dict(self.notes)))


def rows(reading: Reading) -> list[Row]:
    """Keep the order of `status`, whatever the states are, so that a refresh moves no row."""
    drifted = {finding.address for finding in reading.drift}
    return [_row(each, each.address in drifted) for each in reading.objects]


def _row(status: ObjectState, has_drifted: bool) -> Row:
    drawing = draw(status.flow) if status.flow else None
    only_waits = status.has_pending_change and not (has_drifted or status.is_held)
    notes = (
        (Tone.WARN, "drifted", has_drifted),
        (Tone.WARN, "held", status.is_held),
        (Tone.WARN, "change waits", only_waits),
        (Tone.BUSY, "canary", drawing and any(node.is_canary for node in drawing.nodes)),
        (Tone.IDLE, "protected", status.is_protected),
        (Tone.IDLE, "not declared", not status.is_declared),
    )
    shown = tuple((tone, note) for tone, note, applies in notes if applies)
    return Row(status, *_state(status), shown, drawing)


def _state(status: ObjectState) -> tuple[Tone, str]:
    if status.health:
        return CONDITIONS[status.health.condition]
    if not status.exists:
        return Tone.IDLE, "Absent"
    if status.status == State.ERROR:
        return CONDITIONS[Condition.ERROR]
    return Tone.IDLE, status.status or "Present"

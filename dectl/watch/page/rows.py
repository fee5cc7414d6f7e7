"""Each object's state, in the few words that fit beside its name."""

from dataclasses import dataclass
from enum import StrEnum

from dectl.watch.page.flow import Drawing, draw
from dectl.watch.state import Json, Reading


class Tone(StrEnum):
    BAD = "bad"
    WARN = "warn"
    BUSY = "busy"
    IDLE = "idle"
    GOOD = "good"


CONDITIONS = {
    "ready": (Tone.GOOD, "Ready"),
    "rolling": (Tone.BUSY, "Rolling out"),
    "not-running": (Tone.IDLE, "Not running"),
    "error": (Tone.BAD, "In error"),
    "stuck": (Tone.BAD, "Stuck"),
    "failing": (Tone.BAD, "Failing"),
    "unknown": (Tone.WARN, "Health unknown"),
}


@dataclass(frozen=True)
class Row:
    status: Json
    kind: str
    name: str
    tone: Tone
    state: str
    notes: tuple[tuple[Tone, str], ...]
    drawing: Drawing | None

    @property
    def needs_attention(self) -> bool:
        return any(tone in (Tone.BAD, Tone.WARN) for tone in (self.tone, *dict(self.notes)))


def rows(reading: Reading) -> list[Row]:
    """In the order of `status`, whatever their state, so that a refresh moves none."""
    drifted = {each["address"] for each in reading.drift}
    return [_row(each, each["address"] in drifted) for each in reading.objects]


def _row(status: Json, has_drifted: bool) -> Row:
    kind, _, name = status["address"].partition("/")
    drawing = draw(status["flow"]) if status.get("flow") else None
    notes = (
        (Tone.WARN, "drifted", has_drifted),
        (Tone.WARN, "held", status["held"]),
        (Tone.WARN, "change waits", status["pending"] and not (has_drifted or status["held"])),
        (Tone.BUSY, "canary", drawing and any(node.is_canary for node in drawing.nodes)),
        (Tone.IDLE, "protected", status["protected"]),
        (Tone.IDLE, "not declared", not status["declared"]),
    )
    shown = tuple((tone, note) for tone, note, applies in notes if applies)
    return Row(status, kind, name, *_state(status), shown, drawing)


def _state(status: Json) -> tuple[Tone, str]:
    if health := status.get("health"):
        return CONDITIONS[health["condition"]]
    if not status["exists"]:
        return Tone.IDLE, "Absent"
    if status["status"] == "Error":
        return CONDITIONS["error"]
    return Tone.IDLE, status["status"] or "Present"

"""The `rollout` setting: how a release moves through the pipelines that are running."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from typing import Any, Self

from dectl.model.quantity import parse_seconds


@dataclass(frozen=True)
class Amount:
    """A count, or a percentage of some total."""

    number: Fraction = Fraction(0)
    is_share: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(Fraction(text.removesuffix("%").strip()), text.endswith("%"))

    def of(self, total: int) -> Fraction:
        return self.number * total / 100 if self.is_share else self.number

    def __str__(self) -> str:
        return f"{float(self.number):g}%" if self.is_share else str(self.number)


Wave = Amount | str
"""An entry of `waves`: a count or share of the pipelines that roll, or a pattern of addresses."""


class OnFailure(StrEnum):
    STOP = "stop"
    ROLLBACK = "rollback"


@dataclass(frozen=True)
class Verify:
    seconds: float
    min_events: int = 0
    max_failed: Amount = Amount()
    quiet: tuple[str, ...] = ()
    """Patterns for the pipelines that `min_events` does not apply to."""


@dataclass(frozen=True)
class RolloutPolicy:
    waves: tuple[Wave, ...] | None = None
    """None leaves it to the safe default; empty sends everything at once."""
    verify: Verify | None = None
    on_failure: OnFailure = OnFailure.STOP
    is_checked: bool = True
    """Whether events are checked at all. Without `verify`, they are compared with the past."""

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Self:
        """From settings that have passed the schema."""
        waves = settings.get("waves")
        verify = _verify(settings["verify"]) if "verify" in settings else None
        return cls(
            None if waves is None else tuple(map(_wave, waves)),
            verify,
            OnFailure(settings.get("on_failure", OnFailure.STOP)),
            is_checked=verify is not None or "verify" not in settings,
        )


AT_ONCE = RolloutPolicy(waves=(), is_checked=False)
"""For a rollback, and for a scratch simulator: no waves, and no look at events."""


def _wave(text: str) -> Wave:
    return Amount.parse(text) if text[0].isdigit() else text


def _verify(settings: Mapping[str, Any]) -> Verify | None:
    if not (seconds := parse_seconds(settings["for"])):
        return None
    max_failed = Amount.parse(settings.get("max_failed", "0"))
    return Verify(
        seconds, settings.get("min_events", 0), max_failed, tuple(settings.get("quiet", ()))
    )

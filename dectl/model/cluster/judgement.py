"""Whether a pipeline handles its events: against its own past, or against `rollout.verify`."""

import math
from dataclasses import dataclass
from enum import Enum, auto

from dectl.model.cluster.window import Tally, Window
from dectl.model.files.rollout import Verify
from dectl.model.record import Cause

PAST_EVENTS = 200
"""How many of a pipeline's earlier events the new ones are compared with."""
AWAITED_EVENTS = 20
"""How many new events a release waits for, if the pipeline has traffic."""
EVENTS_TO_VERIFY = 10
"""The fewest events that can verify a pipeline."""
BUSY_EVENTS, BUSY_SECONDS = 5, 120
"""A pipeline with this many events in this time has traffic."""
CHANCE = 0.001
"""A rise in failures fails a release if it is less likely than this to happen by chance."""


class Verdict(Enum):
    FAILED = auto()
    NOT_VERIFIED = auto()
    VERIFIED = auto()


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    detail: str
    cause: Cause | None = None
    """Why the release is to be held. None if it is not to blame, as when too few events came."""
    has_failed_events: bool = False
    """Whether some events failed, though the pipeline has not. False under `max_failed`."""

    @property
    def has_failed(self) -> bool:
        return self.verdict is Verdict.FAILED

    def __str__(self) -> str:
        word = "verified" if self.verdict is Verdict.VERIFIED else "not verified"
        return self.detail if self.has_failed else f"{word}: {self.detail}"


def against_past(now: Window, past: Window, chance: float = CHANCE) -> Judgement:
    """Judge a pipeline's events by those of its last good revision."""
    tally, before = _since_recovery(now), past.tally()
    if failed_init := _failed_init(now.tally()):
        return failed_init
    if past.newest(EVENTS_TO_VERIFY).tally().mostly_failed and before.events >= BUSY_EVENTS:
        return _not_failed(
            Verdict.NOT_VERIFIED, f"{tally}, but its events failed before, too", tally
        )
    if _clearly_more(tally, before, chance) or (
        tally.mostly_failed and tally.events >= EVENTS_TO_VERIFY
    ):
        return Judgement(Verdict.FAILED, compared_with_past(tally, before), Cause.EVENTS)
    if tally.events >= EVENTS_TO_VERIFY:
        return _not_failed(Verdict.VERIFIED, compared_with_past(tally, before), tally)
    return _not_failed(
        Verdict.NOT_VERIFIED, f"only {tally}" if tally.events else "no events", tally
    )


def against_limit(tally: Tally, verify: Verify) -> Judgement:
    """Judge a pipeline's events by `max_failed`."""
    if tally.exceeds(verify.max_failed):
        cause = Cause.INIT if tally.failed_inits else Cause.EVENTS
        return Judgement(Verdict.FAILED, f"{tally}; max_failed is {verify.max_failed}", cause)
    if not tally.events:
        return Judgement(Verdict.NOT_VERIFIED, "no events")
    return Judgement(Verdict.VERIFIED, str(tally))


def on_its_own(now: Window) -> Judgement:
    """Judge a pipeline whose release is over. It fails if most of its newest events did.

    The comparison with its past is too keen to repeat all day: three bad uploads would fail it.
    """
    tally = now.tally()
    if failed_init := _failed_init(tally):
        return failed_init
    if tally.mostly_failed:
        return Judgement(Verdict.FAILED, str(tally), Cause.EVENTS)
    verdict = Verdict.VERIFIED if tally.events >= EVENTS_TO_VERIFY else Verdict.NOT_VERIFIED
    return _not_failed(verdict, str(tally), tally)


def compared_with_past(now: Tally, before: Tally) -> str:
    """Describe events and failures, and the share that failed before."""
    if not before.events:
        return str(now)
    return f"{now}; before, {before.failed_events / before.events:.0%} of {before.events} failed"


def _not_failed(verdict: Verdict, detail: str, tally: Tally) -> Judgement:
    return Judgement(verdict, detail, has_failed_events=tally.failed_events > 0)


def _failed_init(tally: Tally) -> Judgement | None:
    return Judgement(Verdict.FAILED, str(tally), Cause.INIT) if tally.failed_inits else None


def _since_recovery(now: Window) -> Tally:
    """Count only the newest events if they fail clearly less than the rest, as after an outage."""
    whole, newest = now.tally(), now.newest(AWAITED_EVENTS).tally()
    older = Tally(whole.events - newest.events, whole.failed_events - newest.failed_events)
    return newest if _clearly_more(older, newest, CHANCE) else whole


def _clearly_more(one: Tally, other: Tally, chance: float) -> bool:
    """Whether `one` fails clearly more than `other`, by Fisher's exact test, one-sided.

    The test asks how often `one` would get this many of the failures if they fell at random.
    """
    failures = one.failed_events + other.failed_events
    as_lopsided = sum(
        math.comb(one.events, count) * math.comb(other.events, failures - count)
        for count in range(one.failed_events, min(failures, one.events) + 1)
    )
    return as_lopsided / math.comb(one.events + other.events, failures) < chance

"""The guards of a redrive. Its plan has no changes, so they have no row in the table."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from dectl.model.cluster.health import Condition, health_of
from dectl.model.cluster.observed import Live
from dectl.model.command import Command
from dectl.plan.change import Block


@dataclass(frozen=True, kw_only=True)
class RedriveFacts:
    pipeline: Live
    may_repeat: Sequence[str]
    """The other receivers that may have handled one of the events already."""
    has_changed: bool
    """Whether the pipeline has rolled, or has handled an event, since its newest letter."""
    status: Command
    discard: Command
    allowing: Callable[[Collection[str]], Command]
    """Gives the same redrive with these guards lifted too."""


def guard_redrive(facts: RedriveFacts, allowed: Collection[str]) -> tuple[Block, ...]:
    health = health_of(facts.pipeline)
    if health.condition is not Condition.READY:
        why = f"it is not Ready ({health.detail}), so the events could fail again or be lost"
        return (Block(why, f"Try again once `{facts.status}` shows it Ready.", "not-ready"),)

    applies = {"repeats": bool(facts.may_repeat), "unchanged": not facts.has_changed}
    guards = [name for name in applies if applies[name] and name not in allowed]
    anyway = facts.allowing(guards)
    blocks = (
        Block(
            f"{', '.join(facts.may_repeat)} may have handled these events, and would do so again",
            f"If a second delivery does no harm, run `{anyway}`. "
            f"To give the events up, run `{facts.discard}`.",
            "repeats",
        ),
        Block(
            "it has neither rolled nor handled an event since the newest of these failures",
            f"Release a fix first. If the cause lay elsewhere and is gone, run `{anyway}`.",
            "unchanged",
        ),
    )
    return tuple(block for block in blocks if block.guard in guards)

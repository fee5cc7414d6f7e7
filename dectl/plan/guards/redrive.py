"""The guards of a redrive. Its plan has no changes, so they have no row in the table."""

from collections.abc import Callable, Collection, Iterator, Sequence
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
    inherited: int
    """How many events failed before the pipeline was created, as after an unknown rename."""
    split: int
    """Events with a further letter that the marks would not reach, so that it would still wait."""
    unsplit: Command
    """The same redrive with a limit that splits no event."""
    has_changed: bool
    """Whether the pipeline was deployed, or has handled an event, since these events failed."""
    status: Command
    discard: Command
    allowing: Callable[[Collection[str]], Command]
    """Gives the same redrive with these guards lifted too."""


def guard_redrive(facts: RedriveFacts, allowed: Collection[str]) -> tuple[Block, ...]:
    health = health_of(facts.pipeline)
    if health.condition is not Condition.READY:
        why = f"it is not Ready ({health.detail}), so the events could fail again or be lost"
        return (Block(why, f"Try again once `{facts.status}` shows it Ready.", "not-ready"),)

    repeats = facts.may_repeat or facts.inherited or facts.split
    applies = {"repeats": repeats, "unchanged": not facts.has_changed}
    guards = [name for name in applies if applies[name] and name not in allowed]
    return tuple(b for b in _blocks(facts, facts.allowing(guards)) if b.guard in guards)


def _blocks(facts: RedriveFacts, anyway: Command) -> Iterator[Block]:
    repeat_or_discard = (
        f"If a second delivery does no harm, run `{anyway}`. "
        f"To discard the events, run `{facts.discard}`."
    )
    if facts.may_repeat:
        why = f"{', '.join(facts.may_repeat)} may have handled these events, and would do so again"
        yield Block(why, repeat_or_discard, "repeats")
    if facts.inherited:
        yield Block(
            f"{facts.inherited} of these events failed before this pipeline was created, "
            "and may have been sent again under an earlier name",
            f"If it was renamed, put its `moved` entry back in dectl.yaml. {repeat_or_discard}",
            "repeats",
        )
    if facts.split:
        yield Block(
            f"{facts.split} of these events failed more than once, and this run would stop "
            "between their letters, so the next run could send them again",
            f"To include all their letters, run `{facts.unsplit}`. "
            f"If a second delivery does no harm, run `{anyway}`.",
            "repeats",
        )
    if not facts.has_changed:
        yield Block(
            "it has neither been deployed nor handled an event since these events failed",
            f"Release a fix first. If the cause lay elsewhere and is gone, run `{anyway}`.",
            "unchanged",
        )

"""Plays a state machine's rules in a random order, until every one of them has had its effect.

Hypothesis chooses rules freely, so the few sequences that CI has time for would miss most. Here
they are dealt like a deck of cards, and a seed gives the same sequence on every machine.
"""

import traceback
from contextlib import suppress
from dataclasses import dataclass
from random import Random

_TRIES = 30
_EXTRA_CARDS = 4


class NoEffect(Exception):
    """Raised by a rule that found nothing to act on, or whose fault never struck."""


@dataclass(frozen=True)
class Step:
    rule: str
    arguments: dict

    def __str__(self):
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())
        return f"machine.{self.rule}({arguments})"

    def take(self, machine):
        getattr(machine, self.rule)(**self.arguments)


def rule(*, times=1, **choices):
    """Make a method a rule, dealt `times` a sequence. Each argument is one of its `choices`."""

    def mark(method):
        method.times, method.choices = times, choices
        return method

    return mark


def play(make_machine, seed):
    """Play one sequence and return its steps. A failure shows the shortest that fails alike.

    A machine is a context manager, whose exit makes the last checks.
    """
    steps = []
    try:
        with make_machine() as machine:
            idle = _deal(machine, Random(seed), steps)
    except Exception as failure:
        shortest = _shorten(make_machine, steps, _place_of(failure))
        failure.add_note("\n".join(["The shortest sequence that fails here:", *map(str, shortest)]))
        raise
    assert not idle, f"these rules never had an effect: {sorted(idle)}"
    return steps


def _deal(machine, chance, steps):
    """Take the steps, adding each to `steps` first. Return the rules that never had an effect."""
    rules = {name: each for name, each in vars(type(machine)).items() if hasattr(each, "choices")}
    names, idle = sorted(rules), set(rules)
    deck = [name for name in names for _ in range(rules[name].times)]
    deck += chance.choices(names, k=_EXTRA_CARDS)
    chance.shuffle(deck)
    while deck:
        name = deck.pop()
        arguments = {key: chance.choice(values) for key, values in rules[name].choices.items()}
        steps.append(Step(name, arguments))
        try:
            steps[-1].take(machine)
            idle.discard(name)
        except NoEffect:
            if name in idle and sum(step.rule == name for step in steps) < _TRIES:
                deck.insert(chance.randint(0, len(deck)), name)
    return idle


def _shorten(make_machine, steps, place):
    """Leave out each step without which the sequence still fails at `place`."""
    for index in reversed(range(len(steps))):
        shorter = steps[:index] + steps[index + 1 :]
        try:
            _replay(make_machine, shorter)
        except Exception as failure:
            if _place_of(failure) == place:
                steps = shorter
    return steps


def _replay(make_machine, steps):
    with make_machine() as machine:
        for step in steps:
            with suppress(NoEffect):
                step.take(machine)


def _place_of(failure):
    frame = traceback.extract_tb(failure.__traceback__)[-1]
    return frame.filename, frame.lineno

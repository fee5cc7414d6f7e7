"""The player of state machines notices a rule without effect, and shortens what fails."""

from contextlib import ExitStack

import pytest
from support.machine import NoEffect, play, rule


class Idle(ExitStack):
    @rule()
    def work(self):
        pass

    @rule(write=[1, 2])
    def never_strike(self, write):
        raise NoEffect


class Fragile(ExitStack):
    is_open = False

    @rule(times=5)
    def rest(self):
        pass

    @rule(times=3, wide=[True])
    def open(self, wide):
        assert not self.is_open
        self.is_open = wide


def test_a_rule_that_never_has_an_effect_fails_the_sequence():
    with pytest.raises(AssertionError, match=r"never had an effect: \['never_strike'\]"):
        play(Idle, "seed")


def test_a_failure_shows_only_the_steps_that_it_needs():
    with pytest.raises(AssertionError) as failure:
        play(Fragile, "seed")
    [note] = failure.value.__notes__
    assert note.splitlines()[1:] == ["machine.open(wide=True)"] * 2

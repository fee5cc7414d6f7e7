"""Counting a window's traces, and judging the count."""

import pytest

from dectl.model.cluster.window import Tally, Trace, Window
from dectl.model.files.rollout import Amount


def event(status):
    return Trace("event", status, 0)


def batch(status, *events):
    return Trace("batch", status, 0, events)


@pytest.mark.parametrize(
    ("traces", "expected"),
    [
        ({"a": event("OK"), "b": event("ERROR"), "c": event("UNSET")}, Tally(2, 1, 0, 1)),
        ({"a": Trace("init", "OK", 0), "b": Trace("init", "ERROR", 0)}, Tally(0, 0, 1)),
        ({"a": event("OK"), "b": event("OK"), "x": batch("OK", "a", "b")}, Tally(2)),
        ({"a": event("ERROR"), "x": batch("ERROR", "a"), "y": batch("ERROR", "a")}, Tally(1, 1)),
        ({"a": event("OK"), "x": batch("ERROR", "a"), "y": batch("OK", "a")}, Tally(1)),
        ({"a": event("OK"), "y": batch("OK", "a"), "x": batch("ERROR", "a")}, Tally(1)),
        ({"a": event("UNSET"), "x": batch("ERROR", "a")}, Tally(unfinished=1)),
        ({"a": event("OK"), "x": batch("ERROR", "a")}, Tally(1, 1)),
        ({"x": batch("ERROR", "a", "b"), "y": batch("OK")}, Tally(3, 2)),
    ],
)
def test_each_event_counts_once(traces, expected):
    assert Window(traces).tally() == expected


@pytest.mark.parametrize(
    ("allowed", "events", "failed", "at_once", "at_the_end"),
    [
        ("0", 1000, 1, True, True),
        ("0%", 1000, 1, True, True),
        ("2", 2, 2, False, False),
        ("2", 1000, 3, True, True),
        ("1%", 3, 1, False, True),
        ("1%", 5, 5, True, True),
        ("1%", 1000, 10, False, False),
        ("1%", 1000, 11, False, True),
        ("1%", 1000, 30, True, True),
        ("100%", 50, 50, False, False),
    ],
)
def test_a_share_fails_early_only_beyond_chance(allowed, events, failed, at_once, at_the_end):
    tally, amount = Tally(events, failed), Amount.parse(allowed)

    assert (tally.surely_exceeds(amount), tally.exceeds(amount)) == (at_once, at_the_end)

"""How often the default judgement errs, over many releases with random failures."""

from random import Random

import pytest

from dectl.model.cluster.judgement import AWAITED_EVENTS, against_past
from dectl.model.cluster.window import Trace, Window

RELEASES, BEFORE = 1000, 100


def stopped_releases(share_before, share_after):
    """Judge after every event, which is more often than an apply does, and so errs more."""
    chance = Random(f"{share_before} {share_after}")

    def events(count, share):
        statuses = ("ERROR" if chance.random() < share else "OK" for _ in range(count))
        return [(str(n), Trace("event", status, n)) for n, status in enumerate(statuses)]

    stopped = 0
    for _ in range(RELEASES):
        past, after = (
            Window(dict(events(BEFORE, share_before))),
            events(AWAITED_EVENTS, share_after),
        )
        looks = (n for n, (_, trace) in enumerate(after, 1) if trace.status == "ERROR")
        stopped += any(against_past(Window(dict(after[:n])), past).has_failed for n in looks)
    return stopped


@pytest.mark.parametrize("share", [0, 0.02, 0.1])
def test_a_good_release_is_hardly_ever_stopped(share):
    assert stopped_releases(share, share) <= 5


def test_an_image_that_fails_most_events_is_nearly_always_stopped():
    assert stopped_releases(0.02, 0.6) >= 990

"""Reading which pipelines have traffic, so that a new image goes to one that can test it."""

from collections.abc import Callable, Sequence
from functools import cache

from dectl.backend.events import EventReader
from dectl.backend.parallel import READERS, in_parallel
from dectl.backend.protocol import BackendError, Verifies
from dectl.model.address import Address
from dectl.model.cluster.judgement import AWAITED_EVENTS, BUSY_EVENTS, BUSY_SECONDS
from dectl.model.cluster.observed import Live
from dectl.model.cluster.window import Tally
from dectl.plan.facts import Traffic
from dectl.plan.order.leaders import ImageRelease, Releases


def read_traffic(backend: Verifies, releases: Releases) -> Traffic:
    """Read as few pipelines as it takes to choose each image's leaders.

    Traces that cannot be read show no traffic here. The apply then says so for each pipeline.
    """
    events, verify = EventReader(backend), releases.facts.desired.rollout.verify
    seconds = max(BUSY_SECONDS, verify.seconds if verify else 0)

    @cache
    def recent(pipeline: Address) -> Tally:
        return events.recent(pipeline.name, AWAITED_EVENTS, seconds).tally()

    def is_failing(pipeline: Live) -> bool:
        return events.look(pipeline, verify).has_failed

    busy: set[Address] = set()
    failing: set[Address] = set()
    try:
        for image in releases.images.values():
            if not image.to_update or len(image.to_update) + len(image.already_on) == 1:
                continue
            already_on = _newest_already_on(image, releases)
            if len(already_on) > 1:  # with only one, there is no witness to choose
                verdicts = zip(already_on, in_parallel(is_failing, already_on), strict=True)
                failing.update(live.address for live, has_failed in verdicts if has_failed)
            current = (
                releases.current(a) for a in sorted(image.to_update, key=releases.preference)
            )
            to_update = [live.address for live in current if live]
            for candidates in ([live.address for live in already_on], to_update):
                tallies = _until_one_is_busy(candidates, recent)
                # If no pipeline is busy, one with any event at all is the next best leader.
                fewest = BUSY_EVENTS if any(map(_can_lead, tallies.values())) else 1
                busy.update(a for a, tally in tallies.items() if tally.events >= fewest)
                failing.update(a for a, tally in tallies.items() if tally.mostly_failed)
    except BackendError:
        pass
    return Traffic(frozenset(busy), frozenset(failing))


def _newest_already_on(image: ImageRelease, releases: Releases) -> list[Live]:
    """Return the pipelines that got the image last, as many as one round of requests can read."""
    pipelines = filter(None, map(releases.current, image.already_on))
    return sorted(pipelines, key=lambda live: -live.content_since)[:READERS]


def _until_one_is_busy(
    pipelines: Sequence[Address], recent: Callable[[Address], Tally]
) -> dict[Address, Tally]:
    """Count recent events, a batch of pipelines at a time, until one of them can lead."""
    tallies: dict[Address, Tally] = {}
    for start in range(0, len(pipelines), READERS):
        batch = pipelines[start : start + READERS]
        tallies |= zip(batch, in_parallel(recent, batch), strict=True)
        if any(map(_can_lead, tallies.values())):
            break
    return tallies


def _can_lead(recent: Tally) -> bool:
    return recent.events >= BUSY_EVENTS and not recent.mostly_failed

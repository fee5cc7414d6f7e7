"""Whether pipelines run and handle their events. Times are the cluster's."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta

from dectl.backend.events import RETRY_SECONDS, EventReader
from dectl.backend.parallel import in_parallel
from dectl.backend.protocol import Backend, BackendError, Verifies
from dectl.model.address import Address
from dectl.model.cluster.health import Condition, Health, health_of
from dectl.model.cluster.judgement import (
    AWAITED_EVENTS,
    Judgement,
    Verdict,
    against_limit,
    on_its_own,
)
from dectl.model.cluster.observed import Live, State
from dectl.model.cluster.window import Window
from dectl.model.files.desired import Desired
from dectl.model.files.rollout import Verify
from dectl.model.record import Cause
from dectl.plan.facts import Facts


def check_health(
    backend: Backend, facts: Facts, pipelines: Collection[Live], timeout: float
) -> dict[Address, Health]:
    """Check each pipeline: by how long it has been rolling or, once Ready, by its traces."""
    rollouts = check_rollouts(backend, facts.desired, pipelines, timeout)

    def refined(live: Live) -> Health:
        health = health_of(live, verifying=facts.desired.rollout.is_checked)
        seen = rollouts.get(live.address, health)
        if health.condition is Condition.READY and facts.desired.rollout.is_checked:
            seen = _from_traces(backend, facts, live)
        return replace(seen, is_behind=health.is_behind, is_unverified=health.is_unverified)

    return dict(in_parallel(lambda live: (live.address, refined(live)), pipelines))


def check_rollouts(
    backend: Backend, desired: Desired, pipelines: Collection[Live], timeout: float
) -> dict[Address, Health]:
    """Tell, for each pipeline that is `InProgress`, whether it is rolling or stuck.

    The API does not say when a deploy began, so the time of the last save is used. While an apply
    holds the lease nothing counts as stuck: it may have deployed without saving, and has its own
    timeout.
    """
    rolling = [live for live in pipelines if live.status.state == State.IN_PROGRESS]
    lease = backend.read_lease(desired.owner) if rolling else None
    is_applying = lease is not None and lease.is_held

    def health(live: Live) -> Health:
        if live.saved_at is None or not isinstance(backend, Verifies):
            return Health(Condition.UNKNOWN, "InProgress, and the backend cannot say since when")
        age = max(backend.cluster_time() - live.saved_at, 0)
        detail = f"InProgress, {_duration(age)} after its last save"
        if age <= timeout or is_applying:
            return Health(Condition.ROLLING, detail)
        reason = f" ({live.status.reason})" if live.status.reason else ""
        return Health(Condition.STUCK, f"{detail}; a rollout may take {_duration(timeout)}{reason}")

    return {live.address: health(live) for live in rolling}


def _from_traces(backend: Backend, facts: Facts, live: Live) -> Health:
    """Judge a Ready pipeline as an apply would. A held one is failing until it is verified."""
    verify, failure = facts.desired.rollout.verify, facts.failure_of(live)
    if not isinstance(backend, Verifies):
        if verify:
            return Health(Condition.UNKNOWN, "this backend cannot read a window of traces")
        return Health(Condition.READY, "")
    events = EventReader(backend)
    try:
        if verify:
            judgement = _against_limit(events, backend.cluster_time(), live, verify)
        elif failure or live.unverified_since is not None:
            judgement = events.look(live, None)
        else:
            judgement = on_its_own(events.settled(live, AWAITED_EVENTS))
    except BackendError as error:
        return Health(Condition.UNKNOWN, str(error))
    is_unproven = judgement.verdict is Verdict.NOT_VERIFIED
    if is_unproven and failure and failure.cause is not Cause.CRASH:
        detail = f"it is held since it failed, and now it is {judgement}"
        return Health(Condition.FAILING, detail, is_checked=True)
    if is_unproven and not failure and (image := _image_that_failed_elsewhere(facts, live)):
        detail = f"it runs the held image {image}, and it is {judgement}"
        return Health(Condition.FAILING, detail, is_checked=True)
    condition = Condition.FAILING if judgement.has_failed else Condition.READY
    return Health(
        condition, judgement.detail, is_checked=True, has_failed_events=judgement.has_failed_events
    )


def _image_that_failed_elsewhere(facts: Facts, live: Live) -> str | None:
    """Name an image that a pipeline runs, and that is held for a failure on another one."""
    for key, image in facts.images_run_by(live).items():
        for hold in facts.record.holds_of_image(key):
            if hold.cause is not Cause.ROLLBACK and not hold.is_on(live.address):
                return image.name
    return None


def _against_limit(events: EventReader, now: float, live: Live, verify: Verify) -> Judgement:
    """Judge the events of the last `for`. If there are none, judge the newest, however old."""

    def ending_at(end: float) -> Window:
        start = max(end - verify.seconds, live.content_since if live.runs_latest else 0)
        window = events.read(live.address.name, start, end + 1)
        if start == live.content_since:
            window = window.from_first_init()
        return events.with_retries(window) if window.tally().exceeds(verify.max_failed) else window

    window, when = ending_at(now), "since its deploy"
    if live.content_since <= now - verify.seconds or not live.runs_latest:
        when = f"in the last {_duration(verify.seconds)}"
    if not window.traces and (older := events.of_current_content(live)).tally().failed:
        window, when = older, "since its deploy"
    elif window.tally().exceeds(verify.max_failed) and window.since(now - RETRY_SECONDS).failures():
        # The newest failures may yet succeed on a retry, so earlier events decide if there are any.
        earlier = ending_at(now - RETRY_SECONDS)
        if earlier.tally().events and not earlier.tally().exceeds(verify.max_failed):
            window = earlier
    judgement = against_limit(window.tally(), verify)
    limit = f"; max_failed is {verify.max_failed}" if judgement.has_failed else ""
    return replace(judgement, detail=f"{window.tally()} {when}{limit}")


def _duration(seconds: float) -> str:
    span = timedelta(seconds=round(seconds))
    parts = (span.days, span.seconds // 3600, span.seconds // 60 % 60, span.seconds % 60)
    named = [f"{number}{unit}" for number, unit in zip(parts, "dhms", strict=True) if number]
    return " ".join(named[:2]) or "0s"

"""Whether pipelines run and handle their events. Times are the cluster's."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta

from dectl.backend.protocol import Backend, BackendError, Verifies
from dectl.backend.rest.parallel import in_parallel
from dectl.model.address import Address
from dectl.model.cluster.health import Condition, Health, health_of
from dectl.model.cluster.observed import Live, State
from dectl.model.cluster.window import Window
from dectl.model.files.desired import Desired
from dectl.model.files.rollout import Verify


def check_health(
    backend: Backend, desired: Desired, pipelines: Collection[Live], timeout: float
) -> dict[Address, Health]:
    rollouts = check_rollouts(backend, desired, pipelines, timeout)

    def refined(live: Live) -> Health:
        health = health_of(live)
        if health.condition is Condition.READY and desired.rollout.verify:
            seen = _from_traces(backend, live, desired.rollout.verify)
        else:
            seen = rollouts.get(live.address, health)
        return replace(health, condition=seen.condition, detail=seen.detail)

    return dict(in_parallel(lambda live: (live.address, refined(live)), pipelines))


def check_rollouts(
    backend: Backend, desired: Desired, pipelines: Collection[Live], timeout: float
) -> dict[Address, Health]:
    """Judge those that are `InProgress`.

    The API does not say when a deploy began, so the last save stands in for it. An apply that
    deploys again without saving holds the lease, and keeps the time itself.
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


def _from_traces(backend: Backend, live: Live, verify: Verify) -> Health:
    if not isinstance(backend, Verifies):
        return Health(Condition.UNKNOWN, "this backend cannot read a window of traces")
    start = backend.cluster_time() - verify.seconds
    deployed = live.saved_at if live.runs_latest and (live.saved_at or 0) > start else None
    try:
        window = backend.window(live.address.name, after=deployed or start)
    except BackendError as error:
        return Health(Condition.UNKNOWN, str(error))
    tally = (_from_first_init(window) if deployed else window).tally()
    when = "since its deploy" if deployed else f"in the last {_duration(verify.seconds)}"
    if tally.exceeds(verify.max_failed):
        return Health(Condition.FAILING, f"{tally} {when}; max_failed is {verify.max_failed}")
    return Health(Condition.READY, f"{tally} {when}")


def _from_first_init(window: Window) -> Window:
    """Until the new pods have started, events go to the old ones."""
    inits = (trace.start for trace in window.traces.values() if trace.kind == "init")
    first = 0 if window.sampled else min(inits, default=0)
    traces = {name: trace for name, trace in window.traces.items() if trace.start >= first}
    return replace(window, traces=traces)


def _duration(seconds: float) -> str:
    span = timedelta(seconds=round(seconds))
    parts = (span.days, span.seconds // 3600, span.seconds // 60 % 60, span.seconds % 60)
    named = [f"{number}{unit}" for number, unit in zip(parts, "dhms", strict=True) if number]
    return " ".join(named[:2]) or "0s"

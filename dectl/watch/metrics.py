"""A watcher's state as Prometheus metrics. An unknown value is left out, not reported as 0."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from dectl.watch.state import RoundResult, State

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def exposition(state: State, now: float) -> bytes:
    return generate_latest(_Metrics(state, now))


@dataclass(frozen=True)
class _Metrics(Collector):
    state: State
    now: float

    def collect(self) -> Iterator[Metric]:
        state, now, gauge = self.state, self.now, GaugeMetricFamily
        followed = {"project": state.project, "environment": state.environment, "ref": state.ref}
        yield InfoMetricFamily("dectl_watch", "What this watcher follows.", followed)
        rounds = CounterMetricFamily("dectl_rounds", "Rounds since the start.", labels=["result"])
        for result in RoundResult:
            rounds.add_metric([result], state.counts.get(result, 0))
        yield rounds
        yield gauge(
            "dectl_last_success_timestamp_seconds",
            "When the last round without a failure ended; 0 if none has.",
            state.last_success_at or 0,
        )
        is_applying = state.applying is not None and not state.is_stuck(now)
        yield gauge("dectl_applying", "1 while an apply is under way.", is_applying)
        if (in_sync := state.in_sync(now)) is not None:
            yield gauge("dectl_in_sync", "1 if the cluster is known to match the ref.", in_sync)
        if last := state.last:
            yield gauge("dectl_round_duration_seconds", "The last round's length.", last.duration)
        if (reading := state.reading) and not state.is_stale(now):
            drift = len(reading.drift)
            yield gauge("dectl_drift_findings", "Changes made outside Git.", drift)
            unhealthy = len(reading.unhealthy)
            yield gauge(
                "dectl_unhealthy_pipelines", "Pipelines failing `status --check`.", unhealthy
            )
            yield gauge(
                "dectl_holds", "Holds that keep Git from being applied.", len(reading.holds)
            )

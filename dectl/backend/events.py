"""Reads what happened to a pipeline's events, for applies, plans and health checks."""

import math
from collections.abc import Sequence

from dectl.backend.parallel import in_parallel
from dectl.backend.protocol import Verifies
from dectl.model.cluster.judgement import (
    BUSY_SECONDS,
    EVENTS_TO_VERIFY,
    PAST_EVENTS,
    Judgement,
    against_limit,
    against_past,
)
from dectl.model.cluster.observed import Live
from dectl.model.cluster.telemetry import Span
from dectl.model.cluster.window import Window
from dectl.model.files.rollout import Verify
from dectl.model.stamp import Past

RETRY_SECONDS = 15
"""How long a failed event is given to succeed on a retry, before it counts against a release."""
_TREES_READ = 12


class EventReader:
    """Reads events from traces. Every method raises `BackendError` if that fails."""

    def __init__(self, backend: Verifies) -> None:
        self._backend = backend
        self._succeeded_on_retry: set[str] = set()

    def read(
        self, pipeline: str, after: float, until: float | None = None, most: int | None = None
    ) -> Window:
        """Read the newest traces of a stretch of time. Those dated in the future are left out."""
        now = self._backend.latest_cluster_time()
        return self._backend.window(pipeline, after, min(until or now, now), most)

    def recent(self, pipeline: str, most: int, seconds: float = BUSY_SECONDS) -> Window:
        return self.read(pipeline, self._backend.cluster_time() - seconds, most=most)

    def of_current_content(self, pipeline: Live, most: int = PAST_EVENTS) -> Window:
        """Read the newest events since a pipeline got its present content, however old they are."""
        window = self.read(pipeline.address.name, pipeline.content_since, most=most)
        return self.with_retries(window.from_first_init())

    def settled(self, pipeline: Live, most: int = PAST_EVENTS) -> Window:
        """Like `of_current_content`, but leave out the last `RETRY_SECONDS` if they have failures.

        Those events may still succeed on a retry. They are kept if too few others would be left.
        """
        window = self.of_current_content(pipeline, most)
        until = self._backend.cluster_time() - RETRY_SECONDS
        if not window.since(until).failures() or until <= pipeline.content_since:
            return window
        older = self.read(pipeline.address.name, pipeline.content_since, until, most)
        older = older.from_first_init()
        return self.with_retries(older) if older.tally().events >= EVENTS_TO_VERIFY else window

    def past(self, pipeline: str, past: Past) -> Window:
        """Read the newest events of the time in which a pipeline ran well."""
        window = self.read(pipeline, past.gap_until, past.until, PAST_EVENTS)
        if not past.gap_until:
            return window
        window = window.from_first_init()
        if (missing := PAST_EVENTS - window.tally().events) > 0 and past.gap_from:
            return self.read(pipeline, 0, past.gap_from, missing).merged(window)
        return window

    def look(self, pipeline: Live, verify: Verify | None) -> Judgement:
        """Judge the events of a pipeline's present content. Do not wait for more."""
        if verify:
            return against_limit(self.of_current_content(pipeline).tally(), verify)
        now = self.settled(pipeline)
        if not now.tally().failed_events:
            return against_past(now, Window({}))
        past = self.past(pipeline.address.name, pipeline.past)
        return against_past(now, self.with_retries(past))

    def with_retries(self, window: Window) -> Window:
        """Count as handled each failed event that has succeeded on a retry.

        A trace's row may stay `ERROR` after a retry has succeeded, which only its spans show.
        Those of a sample are read, and the same share of the other failures counts as handled.
        """
        window = window.with_successes(self._succeeded_on_retry)
        if not (failed := window.failures()):
            return window
        sample = failed[:: math.ceil(len(failed) / _TREES_READ)]
        trees = in_parallel(self._backend.spans, sample)
        succeeded = {name for name, spans in zip(sample, trees, strict=True) if _recovered(spans)}
        self._succeeded_on_retry |= succeeded
        others = [name for name in failed if name not in sample]
        alike = others[: len(others) * len(succeeded) // len(sample)]
        return window.with_successes(succeeded.union(alike))


def _recovered(spans: Sequence[Span]) -> bool:
    """Whether a trace has a failed attempt, and each function's latest attempt succeeded."""
    by_id = {span.id: span for span in spans}
    attempts = [
        span
        for span in sorted(spans, key=lambda span: span.start)
        if span.parent not in by_id or by_id[span.parent].function != span.function
    ]
    latest = {span.function: span for span in attempts}
    has_failed = any(span.status == "ERROR" for span in attempts)
    return has_failed and all(span.status != "ERROR" for span in latest.values())

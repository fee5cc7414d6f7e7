"""Turns attempts into logs, spans and traces. Times are epoch microseconds."""

from collections.abc import Sequence
from dataclasses import dataclass

from dectl.simulator.cluster import telemetry
from dectl.simulator.cluster.telemetry import RUNTIME, SECOND
from dectl.simulator.events.code import Attempt, Event, Log, Span
from dectl.simulator.events.deliveries import Delivery
from dectl.simulator.events.envelopes import digest
from dectl.simulator.events.topology import Deployment
from dectl.simulator.state.store import Json, Store

_EVENT_KEYS = ("id", "type", "source", "subject")


@dataclass(frozen=True)
class Recorder:
    """Records one attempt, which began at `start`."""

    store: Store
    deployment: Deployment
    attempt: Attempt
    start: int

    @property
    def duration(self) -> int:
        """The virtual time that the attempt took."""
        return round(self.deployment.instance.timeout * SECOND) if self.attempt.timed_out else 0

    def init(self) -> None:
        trace_id = own_trace_id(self.store)
        self._record_code_output("init", trace_id, self._span(trace_id, None, "init", {}))
        self._trace(trace_id, self._status, None)

    def call(self, deliveries: Sequence[Delivery], trace_id: str) -> list[str]:
        """Record a call, and return each delivery's span id. A batch has its own `trace_id`."""
        name, batching = self.deployment.instance.deployment, self.deployment.instance.batching
        spans = []
        for delivery in deliveries:
            lineage = delivery.lineage
            attributes = {
                "event.id": delivery.event.attributes["id"],
                "attempt": delivery.failures + 1,
                **({"batch.trace_id": trace_id} if batching else {}),
            }
            spans.append(self._span(lineage.trace_id, lineage.parent_span_id, name, attributes))
            # A failed attempt leaves the trace's status open, since a retry may succeed.
            self._trace(lineage.trace_id, "OK" if self._status == "OK" else "UNSET", delivery.event)
        span_id = spans[0]
        if batching:
            span_id = self._span(trace_id, None, name, {"batch.size": len(deliveries)})
            self._trace(trace_id, self._status, None)
        self._record_code_output("handler", trace_id, span_id)
        return spans

    @property
    def _status(self) -> str:
        return "OK" if self.attempt.error is None else "ERROR"

    @property
    def _end(self) -> int:
        """When the attempt ended. Spans keep their real length, for the sake of the waterfall."""
        ends = (round(span.end * SECOND) for span in self.attempt.spans)
        return self.start + max([self.duration, *ends])

    def _logs(self, stage: str) -> list[Log]:
        """A failure ends in one error row with its traceback, even if the code never ran."""
        attempt = self.attempt
        if attempt.error is None:
            return list(attempt.logs)
        others = [log for log in attempt.logs if (log.severity, log.scope) != ("ERROR", RUNTIME)]
        message = f"Error in {stage} execution: {attempt.error}\n{attempt.traceback}"
        return [*others, Log("ERROR", message.rstrip(), RUNTIME)]

    def _record_code_output(self, stage: str, trace_id: str, span_id: str) -> None:
        """What the code logged and traced."""

        def id_of(index: int | None) -> str:
            return span_id if index is None else digest(16, span_id, index)

        for index, span in enumerate(self.attempt.spans):
            self._put_span(trace_id, id_of(index), id_of(span.parent), span, "user")
        for log in self._logs(stage):
            said = log.severity, log.text, log.scope
            telemetry.add_log(
                self.store, self.deployment.resource, self.start, *said, trace_id, id_of(log.span)
            )

    def _span(self, trace_id: str, parent: str | None, name: str, attributes: Json) -> str:
        span_id = digest(16, "span", self.store.count("spans"))
        if self.attempt.error is not None:
            attributes = attributes | {"error": self.attempt.error}
        whole = Span(name, None, 0, (self._end - self.start) / SECOND, self._status, attributes)
        self._put_span(trace_id, span_id, parent, whole, RUNTIME)
        return span_id

    def _put_span(
        self, trace_id: str, span_id: str, parent: str | None, span: Span, scope: str
    ) -> None:
        start, end = (self.start + round(time * SECOND) for time in (span.start, span.end))
        fields = {
            "trace_id": trace_id,
            "span_id": span_id,
            "parent_span_id": parent,
            "name": span.name,
            "status": span.status,
            "start_time": start,
            "end_time": end,
            "attributes": dict(span.attributes),
            "scope": scope,
            "traceback": self.attempt.traceback if scope == RUNTIME else "",
            "resource": self.deployment.resource,
        }
        telemetry.put(self.store, "spans", start, fields)

    def _trace(self, trace_id: str, status: str, event: Event | None) -> None:
        resource = self.deployment.resource
        extend_trace(self.store, resource, trace_id, status, self.start, self._end, event)


def own_trace_id(store: Store) -> str:
    """Return a new trace id, for work that has no trace yet, such as an `init` or a batch."""
    return digest(32, "trace", store.count("traces"))


def extend_trace(
    store: Store,
    resource: Json,
    trace_id: str,
    status: str,
    start: int,
    end: int,
    event: Event | None,
) -> None:
    """Store a trace's row, or update its status and its end.

    A pipeline has one row for a trace, under its first function. The status ERROR is final.
    """
    where = {
        "trace_id = ?": trace_id,
        "json_extract(fields, '$.resource.pipeline_name') = ?": resource["pipeline_name"],
    }
    known = next(iter(telemetry.select(store, "traces", where, limit=1)), None)
    fields: Json = {
        "trace_id": trace_id,
        "status": status,
        "start_time": start,
        "end_time": end,
        "event": event and {name: event.attributes.get(name, "") for name in _EVENT_KEYS},
        "resource": resource,
    }
    if known:
        status = "ERROR" if known.fields["status"] == "ERROR" else status
        fields = known.fields | {"status": status, "end_time": max(end, known.fields["end_time"])}
    telemetry.put(store, "traces", fields["start_time"], fields, known.position if known else None)

"""Comparing a cluster's newest traces with what dectl assumes when it judges a release."""

from collections.abc import Callable
from dataclasses import dataclass

from dectl.backend.rest import telemetry
from dectl.backend.rest.session import Row, Session
from dectl.commands.doctor.checkup import Finding, Grade

_PATH = "telemetries/traces"
_SAMPLE_SIZE = 100
_TYPES = {"init", "event", "batch"}
_STATUSES = {"OK", "ERROR", "UNSET"}
_YEAR = 365 * 24 * 3600
_TOLERATED_SECONDS = 5


@dataclass
class TraceSample:
    session: Session
    rows: tuple[Row, ...] = ()

    def read(self) -> Finding:
        self.rows = self._newest()
        if not self.rows:
            return Grade.UNKNOWN, "there are no traces to read; try again once events have run"
        return Grade.OK, ""

    def checks(self) -> dict[str, Callable[[], Finding]]:
        """Return the checks of the traces that were read, by name."""
        if not self.rows:
            return {}
        return {
            "trace types": self._types,
            "trace statuses": self._statuses,
            "trace times": self._times,
            f"filter {_PATH}?pipeline_name": self._filter,
            "trace tree": self._tree,
        }

    def _newest(self, **filters: str) -> tuple[Row, ...]:
        query = {"order_by": "desc", **filters}
        return tuple(self.session.page(_PATH, "read traces", limit=_SAMPLE_SIZE, **query)[0])

    def _types(self) -> Finding:
        types = {row.get("trace_type") or "" for row in self.rows}
        if {name.lower() for name in types} - _TYPES - {""}:
            return Grade.FAILED, "some are not `init`, `event` or `batch`"
        if "" in types:
            return Grade.NOTE, "some have none; dectl takes a trace with no `event` for an `init`"
        if types - _TYPES:
            return Grade.NOTE, "not in lower case; dectl reads any case"
        return Grade.OK, ""

    def _statuses(self) -> Finding:
        statuses = {row.get("status") or "UNSET" for row in self.rows}
        if statuses - _STATUSES:
            return Grade.FAILED, "some are not `OK`, `ERROR` or `UNSET`"
        if statuses == {"UNSET"}:
            return Grade.NOTE, "none is `OK` or `ERROR`, so these events could verify no release"
        return Grade.OK, ""

    def _times(self) -> Finding:
        now = self.session.latest_server_time
        starts = [telemetry.to_seconds(row["start_time"]) for row in self.rows]
        if any(abs(start - now) > 10 * _YEAR for start in starts):
            return Grade.FAILED, "not epoch microseconds"
        if starts[0] < starts[-1]:
            return Grade.FAILED, "`order_by=desc` does not list the newest first"
        if (ahead := max(starts) - now) > _TOLERATED_SECONDS:
            return Grade.NOTE, f"up to {ahead:.0f}s ahead of the cluster's clock, and so left out"
        return Grade.OK, ""

    def _filter(self) -> Finding:
        names = set(map(_pipeline, self.rows))
        if not (name := max(names, key=lambda name: (len(name), name))):
            return Grade.FAILED, "no trace names its pipeline"
        listed = set(map(_pipeline, self._newest(pipeline_name=name)))
        if not listed:
            return Grade.FAILED, "a pipeline's plain name finds none of its traces"
        if listed != {name}:
            return Grade.NOTE, "ignored or inexact; dectl checks each row itself"
        if len(names) == 1:
            return Grade.UNKNOWN, "the newest traces are all of one pipeline"
        return Grade.OK, ""

    def _tree(self) -> Finding:
        if not (failed := [row for row in self.rows if row.get("status") == "ERROR"]):
            return Grade.UNKNOWN, "none of the newest traces has failed"
        # The spans of the oldest have had the most time to arrive.
        spans = telemetry.read_spans(self.session, failed[-1]["trace_id"])
        if not any(span.status == "ERROR" for span in spans):
            return Grade.NOTE, "a failed trace shows no failed span, so retries go unnoticed"
        return Grade.OK, ""


def _pipeline(trace: Row) -> str:
    return str((trace.get("resource") or {}).get("pipeline_name") or "")

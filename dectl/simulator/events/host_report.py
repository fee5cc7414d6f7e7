"""Gathers what a host says during one call into an Attempt."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from dectl.simulator.cluster.telemetry import RUNTIME
from dectl.simulator.events.code import Attempt, Log, Measurement, Output, Span

MOST_RECORDS = 10_000
MOST_REFUSALS = 10
SHOWS_INFO = ("TRACE", "DEBUG", "INFO")


class Report:
    def __init__(self, log_level: str, on_log: Callable[[Log], None] = lambda _: None) -> None:
        self.outcome: dict[str, Any] | None = None
        self.ended = False
        """Whether the process is of no further use."""
        self._log_level, self._on_log = log_level, on_log
        self._began = time.monotonic()
        self._logs: list[dict[str, Any]] = []
        self._spans: dict[int, dict[str, Any]] = {}
        self._measurements: list[Measurement] = []
        self._dropped = 0

    def add(self, kind: str, fields: dict[str, Any]) -> None:
        if kind == "done":
            self.outcome, self.ended = fields, fields.get("ended", False)
        elif kind == "measurement":
            self._measurements.append(Measurement(**fields))
        elif kind == "span" and (len(self._spans) < MOST_RECORDS or fields["id"] in self._spans):
            self._spans[fields["id"]] = fields
        elif kind == "log" and (len(self._logs) < MOST_RECORDS or fields["scope"] != "user"):
            self._logs.append(fields)
            self._on_log(replace(Log(**fields), span=None))
        elif kind == "log":
            self._dropped += 1

    def add_raw(self, text: str) -> None:
        """What C code and child processes wrote; after a crash it may be the only clue."""
        if self.outcome is None or self._log_level.upper() in SHOWS_INFO:
            for line in text.splitlines():
                self.add("log", _log("INFO", line, "user"))

    def cut_short(self, error: str, *, timed_out: bool = False) -> None:
        self.add("log", _log("ERROR", f"Error in handler execution: {error}", RUNTIME))
        self.add("done", {"error": error, "timed_out": timed_out, "answered": False, "ended": True})

    def add_refusals(self, refusals: Sequence[str]) -> None:
        """Trying a host that is not allowed fails the call, even if the code caught the error."""
        if not refusals:
            return
        outcome = self.outcome or {}
        distinct = tuple(dict.fromkeys(refusals))[:MOST_REFUSALS]
        for refusal in distinct:
            if refusal not in (outcome.get("error") or ""):
                self.add("log", _log("ERROR", refusal, RUNTIME))
        self.outcome = outcome | {"error": refusals[0], "outputs": (), "refusals": distinct}

    def attempt(self) -> Attempt:
        outcome = self.outcome or {}
        index: dict[int | None, int] = {span: number for number, span in enumerate(self._spans)}
        logs = [Log(**{**log, "span": index.get(log["span"])}) for log in self._logs]
        if self._dropped:
            logs.append(Log("WARN", f"{self._dropped} more lines were dropped", RUNTIME))
        return Attempt(
            outputs=tuple(Output(**output) for output in outcome.get("outputs", ())),
            error=outcome.get("error"),
            traceback=outcome.get("traceback", ""),
            timed_out=outcome.get("timed_out", False),
            answered=outcome.get("answered", True),
            logs=tuple(logs),
            spans=tuple(self._span(s, index.get(s["parent"])) for s in self._spans.values()),
            measurements=tuple(self._measurements),
            refusals=outcome.get("refusals", ()),
        )

    def _span(self, span: dict[str, Any], parent: int | None) -> Span:
        end, status = span["end"], span["status"]
        if end is None:
            end = max(span["start"], time.monotonic() - self._began)
            status = "ERROR" if self.ended else status
        return Span(span["name"], parent, span["start"], end, status, span["attributes"])


def _log(severity: str, message: str, scope: str) -> dict[str, Any]:
    return {"severity": severity, "message": message, "scope": scope, "span": None}

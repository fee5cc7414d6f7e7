"""The stream: one entry for each thing that happens."""

import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from dectl.local.journal import clipped, headline
from dectl.model.address import listed
from dectl.model.diagnostics import Diagnostic, Severity
from dectl.report.diagnostics import diagnostic_lines, diagnostics_json, with_other_places
from dectl.report.lines import Line, PlainView, Style, View, counted
from dectl.report.logs import folded, level_style
from dectl.simulator.cluster.telemetry import RUNTIME
from dectl.simulator.events.code import Attempt
from dectl.simulator.events.elements import Change
from dectl.simulator.events.journal import Called, Changed, DeadLetter, Fired, Routed, Started, Step
from dectl.simulator.events.masking import Mask

_MARGIN = " " * len("00:00:00  ")


def entry(
    event: str, text: str, style: Style = Style.PLAIN, more: Iterable[Line] = (), **data: Any
) -> View:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    lines = [Line(f"{time.strftime('%H:%M:%S')}  {clipped(text)}", style)]
    lines += (Line(_MARGIN + clipped(line.text), line.style) for line in more)
    return PlainView(lines, {"event": event, "time": now, "text": text, **data})


def ready_entry(
    environment: str | None, url: str, buckets: Sequence[str], tries: list[str]
) -> View:
    subject = f"Environment {environment}" if environment else "The project"
    lines = [
        Line(f"{subject}, on a simulator of its own. Ctrl-C stops it.", Style.DIM),
        Line(f"S3 endpoint: {url}", Style.BOLD),
        Line(f"Buckets: {', '.join(buckets) or 'none yet'}"),
        *(Line(f"Try: {command}", Style.CYAN) for command in tries),
    ]
    data = {"environment": environment, "endpoint": url, "buckets": buckets, "try": tries}
    return PlainView(lines, {"event": "ready", **data})


def error_entry(diagnostics: Sequence[Diagnostic]) -> View:
    diagnostics = [each for each in diagnostics if each.severity is not Severity.NOTE]
    found = with_other_places(diagnostics).items()
    first, *rest = (line for each, others in found for line in diagnostic_lines(each, others))
    return entry("error", first.text, first.style, rest, diagnostics=diagnostics_json(diagnostics))


def saved_entry(files: list[str]) -> View:
    return entry("saved", f"saved {listed(files)}", Style.BOLD, files=files)


def applied_entry(objects: int, buckets: Sequence[str]) -> View:
    text = f"applied {counted(objects, 'object')}; buckets: {', '.join(buckets) or 'none yet'}"
    return entry("applied", text, Style.GREEN, buckets=buckets)


def outside_entry(occurrence: Change | str, *, again: bool) -> View:
    if isinstance(occurrence, str):
        event, text, data = "tick", f"tick {occurrence}", {"trigger": occurrence}
    else:
        data = _about(occurrence)
        event, text = "change", f"{data['action']} {occurrence.bucket}/{occurrence.key}"
    if again:
        event, text = "replay", f"again: {text}"
    return entry(event, text, Style.BOLD, (), **data)


def step_entries(step: Step, mask: Mask, shown: set[str], *, fold: bool) -> Iterator[View]:
    """`shown` holds the tracebacks that are not worth repeating, and gains this step's."""
    # Waits for retries and batches are skipped, so say how long they would have been.
    text = mask(headline(step, mask)) + (f" (at +{step.at:g}s)" if round(step.at, 3) else "")
    match step:
        case Fired():
            style = Style.DIM if step.why_not else Style.PLAIN
            yield entry("trigger", text, style, trigger=step.trigger, fired=not step.why_not)
        case Routed():
            where = {"pipeline": step.pipeline, "source": step.source}
            where["destination"] = step.destination
            yield entry("link", text, Style.DIM, (), **where, matched=not step.why_not)
        case Changed():
            yield entry("write", text, Style.CYAN, (), **mask(_about(step.change)))
        case DeadLetter():
            where = {"pipeline": step.pipeline, "deployment": step.deployment}
            yield entry("dead_letter", text, Style.RED, (), **where, error=step.error)
        case Started() | Called():
            yield from _attempt_entries(step, text, mask, shown, fold)


def _attempt_entries(
    step: Started | Called, text: str, mask: Mask, shown: set[str], fold: bool
) -> Iterator[View]:
    attempt = mask.attempt(step.attempt)
    where = {"pipeline": step.pipeline, "deployment": step.deployment}
    yield from log_entries(attempt, step.pipeline, step.deployment)
    lines = [] if attempt.traceback in shown else attempt.traceback.splitlines()
    shown.add(attempt.traceback)
    more = map(Line, folded(lines) if fold else lines)
    data: dict[str, Any] = {**where, "error": attempt.error, "traceback": attempt.traceback}
    if isinstance(step, Started):
        yield entry("start", text, Style.RED if attempt.error else Style.DIM, more, **data)
    else:
        data |= {"attempt": step.number, "returned": [mask(each.data) for each in attempt.outputs]}
        yield entry("call", text, Style.RED if attempt.error else Style.GREEN, more, **data)


def log_entries(attempt: Attempt, pipeline: str, deployment: str) -> Iterator[View]:
    for log in attempt.logs:
        # The line for the call itself has the runtime's remarks on how it went.
        if log.scope != RUNTIME or log.severity == "WARN":
            first, *rest = f"{deployment} {log.severity} {log.text}".splitlines()
            data = {"severity": log.severity, "message": log.message, "attributes": log.attributes}
            style = level_style(log.severity)
            yield entry(
                "log",
                first,
                style,
                map(Line, rest),
                pipeline=pipeline,
                deployment=deployment,
                **data,
            )


def _about(change: Change) -> dict[str, Any]:
    action = change.action.name.lower()
    return {"action": action, "bucket": change.bucket, "key": change.key, "size": change.size}

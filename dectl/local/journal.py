"""The path that events took, as lines to read."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import assert_never

from dectl.report.lines import counted
from dectl.simulator.cluster.telemetry import RUNTIME
from dectl.simulator.events.code import Attempt, Log, with_attributes
from dectl.simulator.events.elements import Action, Change
from dectl.simulator.events.journal import Called, Changed, DeadLetter, Fired, Routed, Started, Step
from dectl.simulator.events.masking import Mask

_LONGEST_LINE = 1000


class FailedStarts:
    """Spots steps that only repeat a failed start, so that each failure is shown once."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, str, str | None]] = set()

    def is_repeated_by(self, step: Step) -> bool:
        """Whether a step repeats an earlier failed start. Call this with every step, in order."""
        if isinstance(step, DeadLetter):
            return (step.pipeline, step.deployment, step.error) in self._seen
        if not isinstance(step, Started | Called) or step.attempt.error is None:
            return False
        failure = step.pipeline, step.deployment, step.attempt.error
        is_repeat = failure in self._seen
        if isinstance(step, Started):
            self._seen.add(failure)
        return is_repeat


def journal_lines(journal: Sequence[Step], mask: Mask) -> list[str]:
    """One line a step, with what the code logged; each traceback is shown only once."""
    lines: list[str] = []
    shown: set[str] = set()
    for step in _failed_starts_once(_with_pipeline_names(journal)):
        lines.append(f"{round(step.at, 3):>7.10g}s  {clipped(mask(headline(step, mask)))}")
        if isinstance(step, Started | Called):
            attempt = mask.attempt(step.attempt)
            lines += (f"{'':12}{clipped(line)}" for line in details(attempt, shown))
            shown.add(attempt.traceback)
    return lines


def is_routine(log: Log) -> bool:
    """Whether a line is one that the runtime logs for every call, whatever the code does."""
    return (log.scope, log.severity) == (RUNTIME, "INFO")


def clipped(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."


def _failed_starts_once(journal: Sequence[Step]) -> Iterator[Step]:
    failed_starts = FailedStarts()
    for step in journal:
        if failed_starts.is_repeated_by(step):
            if isinstance(step, DeadLetter):
                yield replace(step, error="it could not start")
        elif isinstance(step, Started) and step.attempt.error is not None:
            # The runtime's own error line only repeats the headline.
            logs = (
                log for log in step.attempt.logs if (log.scope, log.severity) != (RUNTIME, "ERROR")
            )
            yield replace(step, attempt=replace(step.attempt, logs=tuple(logs)))
        else:
            yield step


def _with_pipeline_names(journal: Sequence[Step]) -> Sequence[Step]:
    """Where several pipelines ran, a deployment is named with its pipeline."""
    if len({step.pipeline for step in journal if isinstance(step, Called)}) < 2:
        return journal
    return [
        replace(step, deployment=f"{step.pipeline}/{step.deployment}")
        if isinstance(step, Started | Called | Changed | DeadLetter)
        else step
        for step in journal
    ]


def headline(step: Step, mask: Mask) -> str:
    match step:
        case Fired(why_not=None):
            return f"trigger {step.trigger} fired"
        case Fired():
            return f"trigger {step.trigger} did not fire: {step.why_not}"
        case Routed(why_not=None):
            return f"link {step.source} -> {step.destination}"
        case Routed():
            return f"link {step.source} -> {step.destination} did not match: {step.why_not}"
        case Started() if step.attempt.error is None:
            return f"{step.deployment} started"
        case Started():
            return f"{step.deployment} could not start: {step.attempt.error}"
        case Called():
            batch = f" on {len(step.events)} events" if len(step.events) > 1 else ""
            outcome = _outcome(step.attempt, mask)
            return f"{step.deployment}, attempt {step.number}{batch}: {outcome}"
        case Changed():
            return f"{step.deployment} {_describe_change(step.change)}"
        case DeadLetter():
            return f"dead letter from {step.deployment}: {step.error}"
        case _:
            assert_never(step)


def _describe_change(change: Change) -> str:
    what = f"{change.action.verb} {change.bucket}/{change.key}"
    if change.action is Action.PUT:
        return f"{what} ({counted(change.size, 'byte')})"
    tags = ", ".join(f"{name}={value}" for name, value in change.tags.items())
    return f"{what} ({tags})" if tags else what


def _outcome(attempt: Attempt, mask: Mask) -> str:
    if attempt.error is not None:
        return f"failed: {attempt.error}"
    if all(output.data is None for output in attempt.outputs):
        return "done, and returned nothing to send on"
    returned = (json.dumps(mask(output.data), ensure_ascii=False) for output in attempt.outputs)
    return f"returned {', '.join(returned)}"


def details(attempt: Attempt, shown: set[str]) -> Iterator[str]:
    for log in attempt.logs:
        if not is_routine(log):
            yield from f"{log.severity} {log.text}".splitlines()
    for span in attempt.spans:
        if span.attributes:
            yield with_attributes(f"SPAN {span.name}", span.attributes)
    if attempt.traceback not in shown:
        yield from attempt.traceback.splitlines()

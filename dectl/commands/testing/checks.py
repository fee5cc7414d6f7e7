"""Compares what happened in a case with what the case expects."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from dectl.commands.testing.differences import data_differences, first_lines, shown
from dectl.commands.testing.logged_errors import error_lines
from dectl.commands.testing.objects import object_problems
from dectl.commands.testing.requests import wrong_requests
from dectl.commands.testing.services import Services
from dectl.local.journal import is_routine
from dectl.model.diagnostics import Diagnostic, did_you_mean, warning
from dectl.model.files.cases import Case, Expectation, Failure, spellings
from dectl.simulator.events.journal import Called, DeadLetter, Started, Step
from dectl.simulator.events.masking import Mask
from dectl.simulator.events.metrics import BUILT_IN
from dectl.simulator.events.plane import EventPlane


def unmet(
    case: Case, plane: EventPlane, services: Services, root: Path, mask: Mask
) -> Iterator[Failure]:
    for message in dict.fromkeys(_untested_code(case, plane.journal)):
        yield Failure(mask(message), case.location)
    yield from _missing_bytes(case, plane, mask)
    for expectation in case.expectations:
        path, name = expectation.path, mask(".".join(expectation.path))
        if path[0] == "objects":
            problems = object_problems(path[1], expectation.value, plane.buckets, root, mask)
            for check, (message, *details) in problems:
                location = case.locate(("expect", *path, *check))
                yield Failure(f"{name}: {message}", location, tuple(details))
        elif path[0] == "requests":
            yield from wrong_requests(case, path[1], expectation.value, services, mask)
        elif lines := _problem(expectation, plane, mask):
            yield Failure(f"{name}: {lines[0]}", case.locate(("expect", *path)), tuple(lines[1:]))


def unrecorded_metrics(case: Case, plane: EventPlane) -> Iterator[Diagnostic]:
    """Warn if a case expects 0 of a metric that was never recorded, as it may be misspelt."""
    recorded = {metric.name for metric in plane.metrics()} - set(BUILT_IN)
    for expectation in case.expectations:
        kind, name = expectation.path[0], expectation.path[-1]
        if kind == "metrics" and not expectation.value and name not in (*recorded, *BUILT_IN):
            yield warning(
                "unknown-metric",
                f'no function recorded "{name}" in this case, so it would be 0 if misspelt too',
                case.locate(("expect", *expectation.path)),
                f"Recorded: {', '.join(sorted(recorded)) or 'only the built-in metrics'}.",
            )


def missing_buckets(case: Case, plane: EventPlane) -> Iterator[Diagnostic]:
    """Explain a NoSuchBucket error. A bucket that code only writes to is easily forgotten."""
    attempts = (step.attempt for step in plane.journal if isinstance(step, Started | Called))
    if any("NoSuchBucket" in (attempt.error or "") for attempt in attempts):
        message = "the code used a bucket that this case does not have"
        hint = (
            "A bucket exists once a trigger watches it, or once objects, expect.objects or the "
            "environment's simulate.buckets names it."
        )
        yield warning("missing-bucket", message, case.location, hint)


def missing_objects(case: Case, plane: EventPlane, mask: Mask) -> Iterator[Diagnostic]:
    """Explain a NoSuchKey error, which names neither the object nor how to provide it."""
    attempts = (step.attempt for step in plane.journal if isinstance(step, Started | Called))
    if any("NoSuchKey" in (attempt.error or "") for attempt in attempts):
        given = {f"{stored.bucket}/{stored.key}" for stored in case.objects}
        for path in sorted(plane.buckets.not_found - given)[:1]:
            message = f"the code asked for {mask(path)}, which this case does not have"
            hint = "If it should be there, give it under `objects`."
            yield warning("missing-object", message, case.location, hint)


def _missing_bytes(case: Case, plane: EventPlane, mask: Mask) -> Iterator[Failure]:
    """Fail a case whose code asked for an object whose optional file is missing."""
    for stored in case.objects:
        if (
            stored.is_missing
            and (path := f"{stored.bucket}/{stored.key}") in plane.buckets.not_found
        ):
            message = (
                f"the code asked for {path}, so this case says nothing "
                f"until you put the object's bytes in {stored.content!s}"
            )
            yield Failure(mask(message), case.locate(("objects", path)))


def _untested_code(case: Case, journal: Sequence[Step]) -> Iterator[str]:
    """Code that cannot start, or that was kept from a host, fails a case whatever it expects."""
    for step in journal:
        if isinstance(step, Started | Called):
            deployment = f"{step.pipeline}/" * (len(case.pipelines) > 1) + step.deployment
            if isinstance(step, Called):
                yield from (f"{deployment}: {refusal}" for refusal in step.attempt.refusals)
            elif step.attempt.error is not None:
                yield f"{deployment} could not start: {step.attempt.error}"


def _problem(expectation: Expectation, plane: EventPlane, mask: Mask) -> list[str]:
    """Why an expectation is not met: a message and its details."""
    kind, name, expected = expectation.path[0], expectation.path[-1], expectation.value
    if kind == "logs":
        return _missing_logs(expected, name, plane.journal, mask)
    if kind == "errors":
        errors = list(error_lines(plane.journal, mask))
        if len(errors) == expected:
            return []
        return [f"expected {expected}, got {len(errors)}", *first_lines(iter(errors))]
    if kind == "metrics":
        return _wrong_metric(float(expected), name, plane)
    calls = [step for step in plane.journal if isinstance(step, Called) and _is_of(step, name)]
    outputs = [
        output for call in calls if call.attempt.error is None for output in call.attempt.outputs
    ]
    returned = [output.data for output in outputs if output.data is not None]
    actual = {
        "calls": len(calls),
        "batches": [len(call.events) for call in calls],
        "returned": returned,
        "dead_letters": sum(isinstance(step, DeadLetter) for step in plane.journal),
    }[kind]
    differences = first_lines(data_differences(expected, actual, mask, inside_text=True))
    if not differences:
        return []
    message = f"expected {shown(expected, mask)}, got {shown(actual, mask)}"
    # JSON inside a text is hard to read with its escapes, so the differences are listed too.
    has_json_text = kind == "returned" and len(expected) == len(returned) and '\\"' in message
    return [message, *differences] if has_json_text else [message]


def _is_of(step: Started | Called, deployment: str) -> bool:
    return deployment in spellings(step.pipeline, step.deployment)


def _missing_logs(
    texts: Sequence[str], deployment: str, journal: Sequence[Step], mask: Mask
) -> list[str]:
    messages = [
        log.message
        for step in journal
        if isinstance(step, Started | Called) and _is_of(step, deployment)
        for log in step.attempt.logs
        if not is_routine(log)
    ]
    missing = [
        shown(text, mask) for text in texts if not any(text in message for message in messages)
    ]
    return [f"no log line contains {' or '.join(missing)}"] if missing else []


def _wrong_metric(expected: float, name: str, plane: EventPlane) -> list[str]:
    metrics = plane.metrics()
    matching = [metric for metric in metrics if metric.name == name]
    actual = sum(
        metric.count if metric.kind == "Histogram" else metric.value for metric in matching
    )
    if math.isclose(expected, actual):
        return []
    if matching:
        return [f"expected {expected:.12g}, got {actual:.12g}"]
    hint = did_you_mean(name, {metric.name for metric in metrics}) or ""
    return [f"expected {expected:.12g}, but it was never recorded. {hint}".rstrip()]

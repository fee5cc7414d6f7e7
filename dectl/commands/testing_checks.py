"""Holding a case against its pipeline: its names before it runs, its expectations after."""

import json
import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from dectl.model.address import Address, Kind
from dectl.model.canonical import canonical
from dectl.model.cases import Case, Expectation, Failure
from dectl.model.desired import Desired, DocumentPath
from dectl.model.diagnostics import Diagnostic, did_you_mean, error
from dectl.model.pipeline import deployments, references
from dectl.simulator.events.journal import Called, DeadLetter, Started, Step
from dectl.simulator.events.plane import EventPlane


def unknown_names(case: Case, desired: Desired) -> Iterator[Diagnostic]:
    """A misspelt name would make `calls: {name: 0}` pass for ever."""

    def check(
        noun: str, name: str, known: Collection[str], path: DocumentPath
    ) -> Iterator[Diagnostic]:
        if name not in known:
            holder = "this environment" if noun == Kind.PIPELINE else f"pipeline/{case.pipeline}"
            hint = did_you_mean(name, known) or f"It has: {', '.join(sorted(known)) or 'none'}."
            message = f'{holder} has no {noun} "{name}"'
            yield error(f"unknown-{noun}", message, case.locate(path), hint)

    declared = desired.objects.get(Address(Kind.PIPELINE, case.pipeline))
    if declared is None:
        pipelines = _names(desired.objects, Kind.PIPELINE)
        yield from check(Kind.PIPELINE, case.pipeline, pipelines, ("pipeline",))
        return
    pipeline = canonical(Kind.PIPELINE, declared.document)
    used = references(pipeline)
    for name in case.stubs:
        yield from check("deployment", name, deployments(pipeline), ("stubs", name))
    for path in (expectation.path for expectation in case.expectations):
        if path[0] not in ("dead_letters", "metrics"):
            yield from check("deployment", path[1], deployments(pipeline), ("expect", *path))
    for name in case.secrets:
        yield from check(Kind.SECRET, name, _names(used, Kind.SECRET), ("secrets", name))
    for action in case.actions:
        if name := action.arguments.get("trigger", ""):
            yield from check(Kind.TRIGGER, name, _names(used, Kind.TRIGGER), action.path)


def _names(addresses: Collection[Address], kind: Kind) -> list[str]:
    return [address.name for address in addresses if address.kind is kind]


def unmet(case: Case, plane: EventPlane) -> Iterator[Failure]:
    """Code that cannot start fails any case: nothing was learnt about its handler."""
    broken = {
        step.deployment: step.attempt.error
        for step in plane.journal
        if isinstance(step, Started) and step.attempt.error is not None
    }
    for deployment, reason in broken.items():
        yield Failure(f"{deployment} could not start: {reason}", case.location)
    for expectation in case.expectations:
        if problem := _problem(expectation, plane):
            location = case.locate(("expect", *expectation.path))
            yield Failure(f"{'.'.join(expectation.path)}: {problem}", location)


def _problem(expectation: Expectation, plane: EventPlane) -> str | None:
    kind, name, expected = expectation.path[0], expectation.path[-1], expectation.value
    if kind == "logs":
        return _missing_logs(expected, name, plane.journal)
    if kind == "metrics":
        return _wrong_metric(float(expected), name, plane)
    calls = [step for step in plane.journal if isinstance(step, Called) and step.deployment == name]
    outputs = [
        each for call in calls if call.attempt.error is None for each in call.attempt.outputs
    ]
    actual = {
        "calls": len(calls),
        "batches": [len(call.events) for call in calls],
        "returned": [output.data for output in outputs if output.data is not None],
        "dead_letters": sum(isinstance(step, DeadLetter) for step in plane.journal),
    }[kind]
    if _matches(expected, actual):
        return None
    return f"expected {_shown(expected)}, got {_shown(actual)}"


def _missing_logs(texts: Sequence[str], deployment: str, journal: Sequence[Step]) -> str | None:
    messages = [
        log.message
        for step in journal
        if isinstance(step, Started | Called) and step.deployment == deployment
        for log in step.attempt.logs
    ]
    missing = [text for text in texts if not any(text in message for message in messages)]
    return f"no log line contains {' or '.join(map(_shown, missing))}" if missing else None


def _wrong_metric(expected: float, name: str, plane: EventPlane) -> str | None:
    metrics = plane.metrics()
    found = [metric for metric in metrics if metric.name == name]
    actual = sum(metric.count if metric.kind == "Histogram" else metric.value for metric in found)
    if math.isclose(expected, actual):
        return None
    if found:
        return f"expected {expected:.12g}, got {actual:.12g}"
    hint = did_you_mean(name, {metric.name for metric in metrics}) or ""
    return f"expected {expected:.12g}, but it was never recorded. {hint}".rstrip()


def _matches(expected: Any, actual: Any) -> bool:
    match expected, actual:
        case dict(), dict():
            return all(key in actual and _matches(expected[key], actual[key]) for key in expected)
        case list(), list():
            return len(expected) == len(actual) and all(map(_matches, expected, actual))
        case _:  # to Python, True is 1
            return expected == actual and isinstance(expected, bool) == isinstance(actual, bool)


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)

"""Holding the names in a case against its pipelines, before it runs."""

import re
from collections.abc import Collection, Iterator, Sequence

from dectl.model.address import Address, Kind
from dectl.model.canonical import canonical
from dectl.model.cases import Case, spellings
from dectl.model.desired import Desired, Document, DocumentPath
from dectl.model.diagnostics import Diagnostic, did_you_mean, error, warning
from dectl.model.pipeline import deployments, references


def unknown_names(
    case: Case, desired: Desired, built_in_metrics: Collection[str] = ()
) -> Iterator[Diagnostic]:
    """A misspelt name would make `calls: {name: 0}` pass for ever."""

    def check(
        noun: str, name: str, known: Collection[str], path: DocumentPath
    ) -> Iterator[Diagnostic]:
        if name not in known:
            holder = "this environment" if noun == Kind.PIPELINE else f"pipeline/{case.pipeline}"
            hint = did_you_mean(name, known) or f"It has: {', '.join(sorted(known)) or 'none'}."
            message = f'{holder} has no {noun} "{name}"'
            yield error(f"unknown-{noun}", message, case.locate(path), hint)

    def check_deployment(name: str, path: DocumentPath) -> Iterator[Diagnostic]:
        meant = [both[0] for both in deployed if name in both]
        if len(meant) > 1:
            message = f'several of these pipelines have a deployment "{name}"'
            hint = f"Write {' or '.join(meant)}."
            yield error("ambiguous-deployment", message, case.locate(path), hint)
        known = {full if "/" in name else short for full, short in deployed}
        yield from check("deployment", name, known, path)

    pipelines = _pipelines(case, desired)
    if len(pipelines) < len(case.pipelines):
        declared = _names(desired.objects, Kind.PIPELINE)
        for index, name in enumerate(case.pipelines):
            yield from check(Kind.PIPELINE, name, declared, ("pipelines", index))
        return
    deployed = [
        spellings(name, each) for name in pipelines for each in deployments(pipelines[name])
    ]
    used = {address for pipeline in pipelines.values() for address in references(pipeline)}
    for name in case.stubs:
        yield from check_deployment(name, ("stubs", name))
    for path in (expectation.path for expectation in case.expectations):
        if path[0] not in ("dead_letters", "metrics", "objects"):
            yield from check_deployment(path[1], ("expect", *path))
        elif path[0] == "metrics" and built_in_metrics and path[1].startswith("dataengine."):
            yield from check("metric", path[1], built_in_metrics, ("expect", *path))
    for name in case.secrets:
        yield from check(Kind.SECRET, name, _names(used, Kind.SECRET), ("secrets", name))
    for action in case.actions:
        if name := action.arguments.get("trigger", ""):
            yield from check(Kind.TRIGGER, name, _names(used, Kind.TRIGGER), action.path)


def unwatched_buckets(case: Case, desired: Desired) -> Iterator[Diagnostic]:
    """Only a warning: a case may show on purpose that another bucket is ignored."""
    files = desired.objects
    watched = {
        files[used].document.get("source_bucket", "") if used in files else used.name
        for pipeline in _pipelines(case, desired).values()
        for used in references(pipeline)
        if used.kind is Kind.TRIGGER
    }
    for action in case.actions:
        if (bucket := action.arguments.get("bucket")) and bucket not in watched:
            message = f'no trigger of pipeline/{case.pipeline} watches the bucket "{bucket}"'
            hint = did_you_mean(bucket, watched)
            yield warning("unwatched-bucket", message, case.locate(action.path), hint)


def unconfirmed_buckets(cases: Sequence[Case], desired: Desired) -> Iterator[Diagnostic]:
    """Every key is absent from a misspelt bucket. Only a warning: code may hold the name."""
    absences = [
        (case, each)
        for case in cases
        for each in case.expectations
        if each.path[0] == "objects" and each.value is None
    ]
    if not absences:
        return
    texts: list[object] = [each.document for each in desired.objects.values()]
    for case in cases:
        texts += (case.env, case.secrets, [each.bucket for each in case.objects])
        texts += (each.arguments.get("bucket") for each in case.actions)
        texts += (each.path for each in case.expectations if each.value is not None)
    known = set(re.findall(r"[\w.-]+", str(texts)))
    for case, each in absences:
        if (bucket := each.path[1].partition("/")[0]) not in known:
            message = f'only `absent` names the bucket "{bucket}", so it passes if misspelt too'
            hint = did_you_mean(bucket, known) or "If it is right, name it under `objects`."
            yield warning("unknown-bucket", message, case.locate(("expect", *each.path)), hint)


def keys_like_patterns(case: Case) -> Iterator[Diagnostic]:
    """A pattern is taken for a key, which is absent whatever the code wrote."""
    for expectation in case.expectations:
        match expectation.path:
            case ("objects", str(name)) if "*" in name:
                message = f'"{name}" is one key, not a pattern'
                location = case.locate(("expect", *expectation.path))
                yield warning("key-like-pattern", message, location, "Name each object.")


def _pipelines(case: Case, desired: Desired) -> dict[str, Document]:
    """Those of the case's pipelines that are declared."""
    return {
        name: canonical(Kind.PIPELINE, declared.document)
        for name in case.pipelines
        if (declared := desired.objects.get(Address(Kind.PIPELINE, name)))
    }


def _names(addresses: Collection[Address], kind: Kind) -> list[str]:
    return [address.name for address in addresses if address.kind is kind]

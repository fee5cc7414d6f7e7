"""Checks the names in a case against its pipelines, before the case runs."""

import re
from collections.abc import Collection, Iterator, Sequence

from dectl.model.address import Address, Kind
from dectl.model.canonical import canonical
from dectl.model.diagnostics import Diagnostic, did_you_mean, error, warning
from dectl.model.files.cases import SERVICE_PLACEHOLDER, Case, spellings
from dectl.model.files.desired import Desired, Document, DocumentPath
from dectl.model.forms.pipeline import deployments, references


def unknown_names(
    case: Case, desired: Desired, built_in_metrics: Collection[str] = ()
) -> Iterator[Diagnostic]:
    """Report each pipeline, deployment, metric, secret or trigger of a case that does not exist.

    With a misspelt name, an expectation such as `calls: {name: 0}` would always pass.
    """

    def check(
        noun: str, name: str, known: Collection[str], path: DocumentPath
    ) -> Iterator[Diagnostic]:
        if name not in known:
            owner = "this environment" if noun == Kind.PIPELINE else f"pipeline/{case.pipeline}"
            hint = did_you_mean(name, known) or f"It has: {', '.join(sorted(known)) or 'none'}."
            message = f'{owner} has no {noun} "{name}"'
            yield error(f"unknown-{noun}", message, case.locate(path), hint)

    def check_deployment(name: str, path: DocumentPath) -> Iterator[Diagnostic]:
        matches = [names[0] for names in deployed if name in names]
        if len(matches) > 1:
            message = f'several of these pipelines have a deployment "{name}"'
            hint = f"Write {' or '.join(matches)}."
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
        spellings(name, deployment)
        for name in pipelines
        for deployment in deployments(pipelines[name])
    ]
    used = {address for pipeline in pipelines.values() for address in references(pipeline)}
    for name in case.stubs:
        yield from check_deployment(name, ("stubs", name))
    for path in (expectation.path for expectation in case.expectations):
        if path[0] not in ("dead_letters", "errors", "metrics", "objects", "requests"):
            yield from check_deployment(path[1], ("expect", *path))
        elif path[0] == "metrics" and built_in_metrics and path[1].startswith("dataengine."):
            yield from check("metric", path[1], built_in_metrics, ("expect", *path))
    for name in case.secrets:
        yield from check(Kind.SECRET, name, _names(used, Kind.SECRET), ("secrets", name))
    for action in case.actions:
        if name := action.arguments.get("trigger", ""):
            yield from check(Kind.TRIGGER, name, _names(used, Kind.TRIGGER), action.path)
        if name := action.arguments.get("to", ""):
            yield from check_deployment(name, (*action.path[:-1], "to"))


def unwatched_buckets(case: Case, desired: Desired) -> Iterator[Diagnostic]:
    """Warn of an action on a bucket that no trigger of the case's pipelines watches.

    It is not an error, since a case may show on purpose that the bucket is ignored.
    """
    objects = desired.objects
    watched = {
        objects[used].document.get("source_bucket", "") if used in objects else used.name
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
    """Warn of a bucket that only an `absent` expectation names.

    If the name is misspelt, the expectation always passes. It is not an error, since the function's
    code may hold the name.
    """
    absences = [
        (case, expectation.path)
        for case in cases
        for expectation in case.expectations
        if expectation.path[0] == "objects" and expectation.value is None
    ]
    if not absences:
        return
    texts: list[object] = [declared.document for declared in desired.objects.values()]
    for case in cases:
        texts += (case.env, case.secrets, case.files, [given.bucket for given in case.objects])
        texts += (action.arguments.get("bucket") for action in case.actions)
        texts += (expected.path for expected in case.expectations if expected.value is not None)
    known = set(re.findall(r"[\w.-]+", str(texts)))
    for case, path in absences:
        if (bucket := path[1].partition("/")[0]) not in known:
            message = f'only `absent` names the bucket "{bucket}", so it passes if misspelt too'
            hint = did_you_mean(bucket, known) or "If it is right, name it under `objects`."
            yield warning("unknown-bucket", message, case.locate(("expect", *path)), hint)


def keys_like_patterns(case: Case) -> Iterator[Diagnostic]:
    """Warn of an expected object with `*` in its name, which is read as one literal key."""
    for expectation in case.expectations:
        match expectation.path:
            case ("objects", str(name)) if "*" in name:
                message = f'"{name}" is one key, not a pattern'
                location = case.locate(("expect", *expectation.path))
                yield warning("key-like-pattern", message, location, "Name each object.")


def unreachable_services(case: Case) -> Iterator[Diagnostic]:
    """Warn of expected requests to a service whose address the code is never given."""
    given = str((case.env, case.secrets, case.files))
    named = {placeholder["service"] for placeholder in SERVICE_PLACEHOLDER.finditer(given)}
    for path in (expectation.path for expectation in case.expectations):
        if path[0] == "requests" and path[1] not in named:
            message = f'nothing tells the code where the service "{path[1]}" is'
            hint = f'Put "{{http.{path[1]}}}" in env, secrets or files.'
            yield warning("unreachable-service", message, case.locate(("expect", *path)), hint)


def _pipelines(case: Case, desired: Desired) -> dict[str, Document]:
    """The canonical form of each of the case's pipelines that is declared, by name."""
    return {
        name: canonical(Kind.PIPELINE, declared.document)
        for name in case.pipelines
        if (declared := desired.objects.get(Address(Kind.PIPELINE, name)))
    }


def _names(addresses: Collection[Address], kind: Kind) -> list[str]:
    return [address.name for address in addresses if address.kind is kind]

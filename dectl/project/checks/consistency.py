"""Checks for what the cluster would refuse but a schema cannot express.

They also run on documents that fail their schema, so that one run reports everything. So no value
can be assumed to have the right type.
"""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from dectl.model.address import Kind
from dectl.model.canonical import INPUTS_VARIABLE
from dectl.model.diagnostics import did_you_mean
from dectl.model.files.desired import Document, DocumentPath
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.kinds.pipeline import METRICS, RESOURCES
from dectl.model.forms.kinds.trigger import ELEMENT_FIELDS
from dectl.model.quantity import parse_quantity
from dectl.model.stamp import LEASE_PREFIX, TAG_PREFIX
from dectl.project.findings import Finding

T = TypeVar("T")

_DEFAULT_RESOURCES = RESOURCES.canonical(None)
_ONLY_FOR_TYPE = {"Element": ELEMENT_FIELDS, "Schedule": ("cron_schedule",)}
_REQUIRED_BY_TYPE = {"Element": ("source_bucket", "events"), "Schedule": ("cron_schedule",)}


def check_consistency(kind: Kind, document: Document, prefix: str) -> Iterator[Finding]:
    """Check one object. `prefix` is the environment's `name_prefix`."""
    for path, tag in _entries(document, (), "tags", str):
        if tag.startswith(TAG_PREFIX):
            yield _reserved(path, f"tags that begin with {TAG_PREFIX} are")
    rules = KINDS[kind]
    yield from (Finding((fault[0],), *fault[1:]) for fault in rules.faults(document))
    for key in rules.sources(document):
        if isinstance(source := document.get(key), dict) and len(source) != 1:
            yield Finding((key,), "bad-secret", f"{key} needs either env or file")
    if kind is Kind.TRIGGER:
        yield from _check_trigger(document)
    if kind is Kind.PIPELINE:
        if f"{prefix}{document.get('name')}".startswith(LEASE_PREFIX):
            yield _reserved(("name",), f"names that begin with {LEASE_PREFIX} are")
        yield from _check_manifest(_section(document, "manifest"), ("manifest",))


def _check_trigger(trigger: Document) -> Iterator[Finding]:
    trigger_type = str(trigger["type"])
    if trigger_type in _REQUIRED_BY_TYPE:
        for key in _REQUIRED_BY_TYPE[trigger_type]:
            if key not in trigger:
                yield Finding(
                    (key,), "missing-key", f"a trigger of type {trigger_type} needs {key}"
                )
        other_type = "Schedule" if trigger_type == "Element" else "Element"
        for key in filter(trigger.get, _ONLY_FOR_TYPE[other_type]):
            message = f"{key} is only for triggers of type {other_type}"
            yield Finding((key,), "wrong-trigger-type", message, "Remove it, or change type.")
    if "topic" in trigger or any(key.startswith("broker_") for key in trigger):
        for key in ("broker_name", "topic"):
            if key not in trigger:
                hint = "Give broker_name and topic, or neither for the tenant's default topic."
                yield Finding((key,), "missing-key", f"{key} is missing", hint)


def _check_manifest(manifest: Document, at: DocumentPath) -> Iterator[Finding]:
    for key, noun in (
        ("triggers", "trigger"),
        ("function_deployments", "function"),
        ("links", "link"),
    ):
        if not manifest.get(key):
            hint = f"Add one under manifest.{key}."
            yield Finding((*at, key), f"no-{noun}", f"the pipeline has no {noun}", hint)
    triggers = _entries(manifest, at, "triggers", dict)
    deployments = _entries(manifest, at, "function_deployments", dict)
    yield from _check_unique(triggers + deployments)
    yield from _check_config(_section(manifest, "config"), (*at, "config"))
    for path, deployment in deployments:
        if "image_tag" in deployment and "revision" in deployment:
            message = "image_tag and revision both say which image to run"
            hint = "Remove revision: dectl finds or makes one that holds the tag."
            yield Finding((*path, "image_tag"), "conflicting-keys", message, hint)
        yield from _check_config(_section(deployment, "config"), (*path, "config"))
        yield from _check_resources(_section(deployment, "resources"), (*path, "resources"))
    if triggers and deployments:
        trigger_names, deployment_names = _names(triggers), _names(deployments)
        for path, link in _entries(manifest, at, "links", dict):
            yield from _check_link(link, path, trigger_names, deployment_names)


def _check_link(
    link: Document, at: DocumentPath, triggers: set[str], deployments: set[str]
) -> Iterator[Finding]:
    """Check a link's ends against the pipeline's names, and its conditional labels."""
    for end, allowed in ("source", triggers | deployments), ("destination", deployments):
        for path, name in _entries(link, at, end, str):
            if name in allowed:
                continue
            choices = f"A {end} here is one of {', '.join(sorted(allowed))}."
            if name in triggers:
                message = f'the trigger "{name}" cannot be a destination'
                yield Finding(path, "trigger-as-destination", message, choices)
            else:
                message = f'the {end} "{name}" is not in this pipeline'
                hint = did_you_mean(name, allowed) or choices
                yield Finding(path, "unknown-link-end", message, hint)
    labels = "conditional_trigger_labels"
    if link.get(labels) and any(name in triggers for _, name in _entries(link, at, "source", str)):
        message = "a link that starts at a trigger cannot have conditional labels"
        hint = "Functions set labels. Filter a trigger with name_prefix or name_suffix."
        yield Finding((*at, labels), "labels-on-trigger-link", message, hint)
    values: dict[str, Any] = {}
    for path, label in _entries(link, at, labels, dict):
        key, value = label.get("triggerLabelName"), label.get("triggerLabelValue")
        if isinstance(key, str) and values.setdefault(key, value) != value:
            message = f"the label {key} is given two values, which no event can have"
            hint = "All labels of a link must match. For either value, use two links."
            yield Finding((*path, "triggerLabelName"), "duplicate-name", message, hint)


def _check_config(config: Document, at: DocumentPath) -> Iterator[Finding]:
    for key in ("environment_variables", "configmaps", "secret_definitions"):
        yield from _check_unique(_entries(config, at, key, dict))
    for path, variable in _entries(config, at, "environment_variables", dict):
        if variable.get("name") == INPUTS_VARIABLE:
            yield _reserved((*path, "name"), f"the variable {INPUTS_VARIABLE} is")


def _check_resources(resources: Document, at: DocumentPath) -> Iterator[Finding]:
    """Check that no minimum exceeds its maximum, and that autoscaling fits its metric."""
    for measure in ("cpu", "memory", "concurrency"):
        low_key, high_key = f"min_{measure}", f"max_{measure}"
        if low_key not in resources and high_key not in resources:
            continue
        low, high = (resources.get(key, _DEFAULT_RESOURCES[key]) for key in (low_key, high_key))
        least, most = parse_quantity(low), parse_quantity(high)
        if least is not None and most is not None and least > most:
            unset = [key for key in (low_key, high_key) if key not in resources]
            yield Finding(
                (*at, low_key if low_key in resources else high_key),
                "min-above-max",
                f"{low_key} {low} is above {high_key} {high}",
                f"Set {unset[0]} too: that is its default."
                if unset
                else f"Write `{high_key}: {low}`, or lower {low_key}.",
            )
    autoscaling = _section(resources, "autoscaling")
    if (metric := autoscaling.get("metric")) in METRICS:
        for key in filter(autoscaling.get, METRICS):
            if key != metric:
                message = f"{key} settings do not go with the metric {metric}"
                hint = "Remove them, or change metric."
                yield Finding((*at, "autoscaling", key), "wrong-metric", message, hint)
        if metric == "resource" and metric not in autoscaling:
            message = "the metric resource needs a resource section"
            hint = "Give its resource_autoscaling_type and target."
            yield Finding((*at, "autoscaling", metric), "missing-key", message, hint)


def _check_unique(entries: Iterable[tuple[DocumentPath, Document]]) -> Iterator[Finding]:
    seen = set()
    for path, entry in entries:
        if isinstance(name := entry.get("name"), str):
            if name in seen:
                message = f"the name {name} is used twice"
                yield Finding((*path, "name"), "duplicate-name", message, "Rename or remove one.")
            seen.add(name)


def _reserved(path: DocumentPath, subject: str) -> Finding:
    return Finding(path, "reserved", f"{subject} reserved for dectl", "Rename or remove it.")


def _names(entries: Iterable[tuple[DocumentPath, Document]]) -> set[str]:
    return {str(entry["name"]) for _, entry in entries if "name" in entry}


def _section(parent: Document, key: str) -> Document:
    """The mapping under `key`, or an empty one if the value is anything else."""
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _entries(
    parent: Document, at: DocumentPath, key: str, entry_type: type[T]
) -> list[tuple[DocumentPath, T]]:
    """The entries of the list under `key` that have this type, each with its path."""
    value: Any = parent.get(key)
    entries = enumerate(value) if isinstance(value, list) else ()
    return [((*at, key, index), entry) for index, entry in entries if isinstance(entry, entry_type)]

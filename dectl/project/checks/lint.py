"""The built-in lint rules, which find what is valid but probably not what the author meant."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, product

from dectl.model.address import Address, Kind
from dectl.model.diagnostics import Diagnostic, Severity
from dectl.model.files.desired import Declared, Document, DocumentPath
from dectl.model.forms.kinds.pipeline import DEPRECATED_FACTORS
from dectl.model.forms.pipeline import function_of, trigger_of
from dectl.model.masking import looks_like_credential

Paths = Iterator[DocumentPath]

_MAX_TIMEOUT = 600
_MOVING_TAGS = frozenset(
    {"latest", "main", "master", "dev", "develop", "edge", "nightly", "stable", "staging", "prod"}
)
_SWITCH_VALUES = frozenset({"", "true", "false", "yes", "no", "on", "off", "none", "0", "1"})


@dataclass(frozen=True)
class CrossReferences:
    """What the rules need to know about the project beyond one object."""

    undeclared_functions: Collection[Address]
    unused_triggers: Collection[Address]


@dataclass(frozen=True)
class Rule:
    """A lint rule. `find` yields the paths in a document that break it."""

    name: str
    kind: Kind
    find: Callable[[Document, CrossReferences], Paths]
    message: str
    """Fixed text, so it reveals no credential and is the same for every item and environment."""
    hint: str
    level: str = "warning"


def lint(
    objects: Iterable[Declared], project: Mapping[Address, Declared], levels: Mapping[str, str]
) -> Iterator[Diagnostic]:
    """Run each rule over the valid `objects`, at the level that `levels` gives it.

    `project` holds every declared object, or nothing if the project has errors.
    """
    references = _cross_references(project)
    valid: dict[Kind, list[Declared]] = {kind: [] for kind in Kind}
    for declared in objects:
        if declared.is_valid:
            valid[declared.address.kind].append(declared)
    for rule in (UNDECLARED_FUNCTION, *RULES):
        if (level := levels.get(rule.name, rule.level)) == "off":
            continue
        # The items of a for_each have the same locations, so report each location once.
        locations = dict.fromkeys(
            declared.locate(path)
            for declared in valid[rule.kind]
            for path in rule.find(declared.document, references)
        )
        for location in locations:
            yield Diagnostic(Severity(level), rule.name, rule.message, location, rule.hint)


def _cross_references(project: Mapping[Address, Declared]) -> CrossReferences:
    manifests = [
        declared.document["manifest"]
        for address, declared in project.items()
        if address.kind is Kind.PIPELINE
    ]
    deployed = {
        function_of(deployment)
        for manifest in manifests
        for deployment in manifest["function_deployments"]
    }
    used = {trigger_of(trigger) for manifest in manifests for trigger in manifest["triggers"]}
    triggers = {address for address in project if address.kind is Kind.TRIGGER}
    return CrossReferences(deployed - project.keys(), triggers - used if manifests else ())


def _links_without_retries(pipeline: Document, _: CrossReferences) -> Paths:
    for path, link in _entries(pipeline, "links"):
        if "retries" not in link.get("config", {}):
            yield path


def _duplicate_links(pipeline: Document, _: CrossReferences) -> Paths:
    seen: set[object] = set()
    for path, link in _entries(pipeline, "links"):
        labels = link.get("conditional_trigger_labels", ())
        condition = frozenset(frozenset(label.items()) for label in labels)
        routes = {(ends, condition) for ends in _routes(link)}
        if routes & seen:
            yield path
        seen |= routes


def _cycles(pipeline: Document, _: CrossReferences) -> Paths:
    """Yield the last link of one cycle, if the links form any."""
    links = {ends: path for path, link in _entries(pipeline, "links") for ends in _routes(link)}
    flow: TopologicalSorter[str] = TopologicalSorter()
    for source, destination in links:
        flow.add(destination, source)
    try:
        flow.prepare()
    except CycleError as cycle:
        names = cycle.args[1]
        yield max(links[ends] for ends in pairwise(names))


def _unreachable_deployments(pipeline: Document, _: CrossReferences) -> Paths:
    destinations: dict[str, set[str]] = {}
    for link in pipeline["manifest"]["links"]:
        for source in link["source"]:
            destinations.setdefault(source, set()).update(link["destination"])
    reached = {trigger["name"] for trigger in pipeline["manifest"]["triggers"]}
    frontier = reached
    while (
        frontier := {name for source in frontier for name in destinations.get(source, ())} - reached
    ):
        reached |= frontier
    for path, deployment in _entries(pipeline, "function_deployments"):
        if deployment["name"] not in reached:
            yield (*path, "name")


def _unlinked_triggers(pipeline: Document, _: CrossReferences) -> Paths:
    sources = {name for link in pipeline["manifest"]["links"] for name in link["source"]}
    for path, trigger in _entries(pipeline, "triggers"):
        if trigger["name"] not in sources:
            yield (*path, "name")


def _unpinned_deployments(pipeline: Document, references: CrossReferences) -> Paths:
    for path, deployment in _entries(pipeline, "function_deployments"):
        is_unpinned = deployment.keys().isdisjoint(("revision", "image_tag"))
        if is_unpinned and function_of(deployment) in references.undeclared_functions:
            yield (*path, "function_vrn")


def _image_tags_of_undeclared_functions(pipeline: Document, references: CrossReferences) -> Paths:
    for path, deployment in _entries(pipeline, "function_deployments"):
        if "image_tag" in deployment and function_of(deployment) in references.undeclared_functions:
            yield (*path, "image_tag")


def _long_timeouts(pipeline: Document, _: CrossReferences) -> Paths:
    for path, deployment in _entries(pipeline, "function_deployments"):
        if deployment.get("resources", {}).get("timeout", 0) > _MAX_TIMEOUT:
            yield (*path, "resources", "timeout")


def _deprecated_factors(pipeline: Document, _: CrossReferences) -> Paths:
    for path, deployment in _entries(pipeline, "function_deployments"):
        resources = deployment.get("resources", {})
        yield from ((*path, "resources", key) for key in DEPRECATED_FACTORS if key in resources)


def _plain_credentials(pipeline: Document, _: CrossReferences) -> Paths:
    sections = [(("manifest",), pipeline["manifest"]), *_entries(pipeline, "function_deployments")]
    for path, section in sections:
        for index, variable in enumerate(
            section.get("config", {}).get("environment_variables", ())
        ):
            name, value = variable["name"], variable.get("value", "")
            if value.lower() not in _SWITCH_VALUES and looks_like_credential(name, value):
                yield (*path, "config", "environment_variables", index, "name")


def _mutable_tags(document: Document, _: CrossReferences) -> Paths:
    is_pipeline = "manifest" in document
    sections = _entries(document, "function_deployments") if is_pipeline else [((), document)]
    for path, section in sections:
        tag = section.get("image_tag", "").lower()
        if tag in _MOVING_TAGS or tag.endswith("-latest"):
            yield (*path, "image_tag")


def _unused_trigger(trigger: Document, references: CrossReferences) -> Paths:
    if Address(Kind.TRIGGER, trigger["name"]) in references.unused_triggers:
        yield ("name",)


def _several_suffixes(trigger: Document, _: CrossReferences) -> Paths:
    if len(trigger.get("name_suffix", ())) > 1:
        yield ("name_suffix",)


def _tag_filters_without_tag_event(trigger: Document, _: CrossReferences) -> Paths:
    if not _has_tag_event(trigger):
        yield from ((key,) for key in ("tag_prefix", "tag_suffix") if trigger.get(key))


def _tag_events_on_nfs(trigger: Document, _: CrossReferences) -> Paths:
    if _has_tag_event(trigger) and "NFS4" in trigger.get("source_types", ()):
        yield ("events",)


def _has_tag_event(trigger: Document) -> bool:
    return any(event.startswith("ObjectTagging:") for event in trigger.get("events", ()))


def _entries(pipeline: Document, section: str) -> list[tuple[DocumentPath, Document]]:
    entries = enumerate(pipeline["manifest"][section])
    return [(("manifest", section, index), entry) for index, entry in entries]


def _routes(link: Document) -> Iterable[tuple[str, str]]:
    """Each pair of a source and a destination that a link joins."""
    return product(link["source"], link["destination"])


UNDECLARED_FUNCTION = Rule(
    "undeclared-function",
    Kind.PIPELINE,
    _image_tags_of_undeclared_functions,
    "image_tag needs a declared function, since dectl adds a revision to it",
    "Declare the function in a file, or set `revision` instead.",
    level="error",
)
"""Always an error. It runs with the lint rules only because it needs the whole project."""

# One more rule, pin-behind-image, needs the cluster: the planner checks it.
RULES = (
    Rule(
        "link-without-retries",
        Kind.PIPELINE,
        _links_without_retries,
        "this link sets no retries, so a failing event is retried for over half an hour",
        "Add `config: {retries: 3}` to the link.",
    ),
    Rule(
        "duplicate-link",
        Kind.PIPELINE,
        _duplicate_links,
        "an earlier link already joins this source to this destination",
        "Keep one of them.",
    ),
    Rule(
        "link-cycle",
        Kind.PIPELINE,
        _cycles,
        "this link closes a cycle, so an event may go round for ever",
        "Remove a link, or make sure that a function ends the loop.",
    ),
    Rule(
        "unreachable-deployment",
        Kind.PIPELINE,
        _unreachable_deployments,
        "no trigger reaches this deployment, so it gets no events",
        "Link to it, or remove it.",
    ),
    Rule(
        "unused-trigger",
        Kind.PIPELINE,
        _unlinked_triggers,
        "no link starts at this trigger, so its events go nowhere",
        "Link from it, or remove it.",
    ),
    Rule(
        "unpinned-deployment",
        Kind.PIPELINE,
        _unpinned_deployments,
        "no file declares this function and no revision is set, so any deploy may move it",
        "Set `revision`, or declare the function and its image in a file.",
    ),
    Rule(
        "timeout-too-long",
        Kind.PIPELINE,
        _long_timeouts,
        "timeout is above 600 seconds, the most that DataEngine allows",
        "Set it to 600 or less, and split longer work between functions.",
        level="error",
    ),
    Rule(
        "deprecated-autoscaling",
        Kind.PIPELINE,
        _deprecated_factors,
        "this autoscaling key is deprecated",
        "Replace it with an `autoscaling` section.",
    ),
    Rule(
        "plain-credential",
        Kind.PIPELINE,
        _plain_credentials,
        "this variable looks like a credential, and anyone who can read the pipeline sees it",
        "Move it to a secret: declare one under `secrets` in dectl.yaml.",
    ),
    *(
        Rule(
            "mutable-image-tag",
            kind,
            _mutable_tags,
            "this image tag moves, so a new image shows in no plan and cannot be rolled back",
            "Use a version, or add the digest: TAG@sha256:DIGEST.",
        )
        for kind in (Kind.FUNCTION, Kind.PIPELINE)
    ),
    Rule(
        "unused-trigger",
        Kind.TRIGGER,
        _unused_trigger,
        "no pipeline of this project uses this trigger",
        "Name it under manifest.triggers in a pipeline, or remove it.",
    ),
    Rule(
        "several-suffixes",
        Kind.TRIGGER,
        _several_suffixes,
        "DataEngine fails on a trigger with several suffixes",
        "Write one trigger for each suffix; for_each can do that.",
    ),
    Rule(
        "tag-filter-without-tag-event",
        Kind.TRIGGER,
        _tag_filters_without_tag_event,
        "a tag filter needs a tagging event",
        "Add ObjectTagging:Put or ObjectTagging:Delete to events, or remove the filter.",
    ),
    Rule(
        "tag-event-on-nfs",
        Kind.TRIGGER,
        _tag_events_on_nfs,
        "NFS sends no tagging events",
        "Keep tagging events in a trigger whose source type is S3.",
    ),
)

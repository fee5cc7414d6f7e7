"""`defaults`: the values that lie under every object, deployment and link."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import takewhile
from typing import Any, Self

from dectl.model.address import Kind
from dectl.model.desired import Document, DocumentPath
from dectl.model.diagnostics import Diagnostic, Location
from dectl.model.kinds.pipeline import DEPRECATED_FACTORS, METRICS
from dectl.model.kinds.trigger import ELEMENT_FIELDS
from dectl.model.shapes import value_at
from dectl.project.checks.schema_check import check_schema
from dectl.project.checks.schemas import DEFAULTS, SECTIONS
from dectl.project.checks.spelling import normalise, respell
from dectl.project.documents.aliases import as_written
from dectl.project.documents.files import Written
from dectl.project.documents.merging import deciding_layer, merged
from dectl.project.extending import ExtendedConfig
from dectl.project.findings import Finding, root_causes
from dectl.project.limits import Budget
from dectl.project.templates.rendering import render
from dectl.project.templates.values import Variables

_OBJECTS = (Kind.PIPELINE, Kind.FUNCTION, Kind.TRIGGER)
_BROKER_DETAILS = ("broker_type", "broker_url", "broker_is_accessible_to_data_engine")

Inherited = dict[DocumentPath, DocumentPath]
"""The places of a document that the defaults filled, each with its place in the defaults."""


@dataclass(frozen=True)
class Defaults:
    written: ExtendedConfig | None = None
    layers: Mapping[DocumentPath, Document] = field(default_factory=dict)
    """By their place in dectl.yaml: the environment's, those that it extends, the project's."""
    parts: Mapping[str, Document] = field(default_factory=dict)
    """What the layers come to, once they are `filled`."""

    @classmethod
    def of(cls, written: ExtendedConfig, environment: str) -> Self:
        sections = {name: written.sections[name] for name in written.lineages[environment]}
        heeded = takewhile(lambda name: sections[name].get(DEFAULTS, {}) is not None, sections)
        layers: dict[DocumentPath, Any] = {
            ("environments", name, DEFAULTS): sections[name].get(DEFAULTS) for name in heeded
        }
        layers[DEFAULTS,] = written.value.get(DEFAULTS)
        return cls(written, {at: layer for at, layer in layers.items() if layer})

    @cached_property
    def of_each_environment(self) -> list[Document]:
        """As they are written, templates and all."""
        if not self.written:
            return []
        every = (list(self.of(self.written, env).layers.values()) for env in self.written.lineages)
        return [reduce(merged, reversed(layers), dict[str, Any]()) for layers in every]

    def filled(self, variables: Variables, budget: Budget) -> tuple[Self, list[Diagnostic]]:
        """Render and check them once, whether or not an object takes them."""
        layers: dict[DocumentPath, Document] = {}
        findings: list[Finding] = []
        for at, layer in self.layers.items():
            layers[at], failures = render(layer, variables, (), budget)
            # What the environment replaces may use variables that it does not have.
            findings += (
                found
                for found in failures
                if deciding_layer(list(layers.values()), found.path) == len(layers) - 1
            )
        parts: Document = {}
        for layer in reversed(layers.values()):
            usual, doubts = _respelt(layer)
            parts, findings = _lay(parts, layer, usual, (), []), findings + doubts
        findings += check_schema(DEFAULTS, parts) if layers else ()
        filled = replace(self, layers=layers, parts=parts)
        return filled, list(map(filled.diagnose, root_causes(findings)))

    def under(self, kind: Kind, given: Document, document: Document) -> tuple[Document, Inherited]:
        """Complete `document`, which is the usual spelling of what a file has `given`."""
        inherited: Inherited = {}

        def lay(part: str, at: DocumentPath, given: Any, own: Any) -> Any:
            if not (part in self.parts and isinstance(own, dict)):
                return own
            taken: list[DocumentPath] = []
            complete = _lay(self.parts[part], given, own, (part,), taken, is_final=True)
            inherited.update({(*at, *path[1:]): path for path in taken})
            return complete

        says_type = document.keys() & {*ELEMENT_FIELDS, "cron_schedule"} or given.get("type")
        if kind is Kind.TRIGGER and not says_type and "type" in self.parts.get(kind, ()):
            document = document | {"type": self.parts[kind]["type"]}
        document = lay(kind, (), given, document)
        for section, part in SECTIONS.items() if kind is Kind.PIPELINE else ():
            at = ("manifest", section)
            if isinstance(items := value_at(document, at), list):
                pairs = enumerate(zip(value_at(given, at), items, strict=True))
                items = [lay(part, (*at, index), *pair) for index, pair in pairs]
                document = document | {"manifest": document["manifest"] | {section: items}}
        return document, inherited

    def locate(self, path: DocumentPath) -> Location:
        written, place = self._place(path)
        return written.locate(place)

    def diagnose(self, finding: Finding) -> Diagnostic:
        written, place = self._place(finding.path)
        return written.diagnose(replace(finding, path=place))

    def _place(self, path: DocumentPath) -> tuple[Written, DocumentPath]:
        assert self.written  # only what is written has a path
        layers = list(self.layers.values())
        usual = [layer | _respelt(layer)[0] for layer in layers]
        at, layer = list(self.layers.items())[deciding_layer(usual, path)]
        rest = as_written(layer.get(str(path[0])), path[1:]) if path else ()
        return self.written, (*at, *path[:1], *rest)


def origin(inherited: Inherited, path: DocumentPath) -> DocumentPath | None:
    """The place in the defaults that a path of a document comes from, if it does."""
    for depth in range(len(path) + 1):
        if path[:depth] in inherited:
            return (*inherited[path[:depth]], *path[depth:])
    return None


def ruled_out(at: DocumentPath, default: Document, own: Document) -> Iterator[str]:
    """The keys of a default, at its place among the defaults, that do not suit a part."""
    match at:
        case ("trigger",):
            yield from ELEMENT_FIELDS if own.get("type") == "Schedule" else ["cron_schedule"]
            if own.get("broker_name", default.get("broker_name")) != default.get("broker_name"):
                yield from _BROKER_DETAILS if "broker_name" in default else ()
        case ("deployment", "resources") if any(own.get(f) is not None for f in DEPRECATED_FACTORS):
            yield from () if "autoscaling" in own else ["autoscaling"]
        case ("deployment", "resources", "autoscaling"):
            metric = own.get("metric", default.get("metric"))
            yield from (other for other in METRICS if other != metric)


def _lay(
    default: Document,
    given: Any,
    own: Document,
    at: DocumentPath,
    taken: list[DocumentPath],
    *,
    is_final: bool = False,
) -> Document:
    """A key that is `given` but not in `own` was null, which declines the default."""
    given = given if isinstance(given, dict) else {}
    unsuited = set(ruled_out(at, default, dict.fromkeys(given) | own)) if is_final else set()
    complete = dict(own)
    for key, value in default.items():
        if isinstance(value, dict) and isinstance(own.get(key), dict) and key not in unsuited:
            below = (*at, key)
            complete[key] = _lay(value, given.get(key), own[key], below, taken, is_final=is_final)
        elif not (key in own or key in given or key in unsuited):
            complete[key] = value
            taken.append((*at, key))
    return complete


def _respelt(layer: Document) -> tuple[Document, list[Finding]]:
    usual, findings = normalise(DEFAULTS, layer), []
    for kind in _OBJECTS:
        if isinstance(given := layer.get(kind), dict):
            usual[kind], doubts = respell(kind, given)
            findings += [replace(found, path=(kind, *found.path)) for found in doubts]
            if not given.get("type"):
                usual[kind].pop("type", None)  # implied, but each trigger implies its own
    return usual, findings

"""The `defaults` of dectl.yaml: values for each object, deployment and link that lacks them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import takewhile
from typing import Any, Self

from dectl.model.address import Kind
from dectl.model.diagnostics import Diagnostic, Location
from dectl.model.files.desired import Document, DocumentPath
from dectl.model.forms.kinds.pipeline import DEPRECATED_FACTORS, METRICS
from dectl.model.forms.kinds.trigger import ELEMENT_FIELDS
from dectl.model.forms.shapes import value_at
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
from dectl.project.templates.source_tag import with_sample_tag
from dectl.project.templates.values import Variables

_OBJECTS = (Kind.PIPELINE, Kind.FUNCTION, Kind.TRIGGER)
_BROKER_DETAILS = ("broker_type", "broker_url", "broker_is_accessible_to_data_engine")

Inherited = dict[DocumentPath, DocumentPath]
"""Maps each path of a document that a default filled to that default's path."""


@dataclass(frozen=True)
class Defaults:
    """The defaults of one environment. Call `filled` before applying them."""

    written: ExtendedConfig | None = None
    layers: Mapping[DocumentPath, Document] = field(default_factory=dict)
    """Each `defaults` section by its path: the environment's, its ancestors', the project's."""
    parts: Mapping[str, Document] = field(default_factory=dict)
    """The merged layers by what they apply to, such as `link`. Empty until `filled`."""

    @classmethod
    def of(cls, written: ExtendedConfig, environment: str) -> Self:
        """Collect an environment's layers. `defaults: null` drops those of its ancestors."""
        sections = {name: written.sections[name] for name in written.lineages[environment]}
        names = takewhile(lambda name: sections[name].get(DEFAULTS, {}) is not None, sections)
        layers: dict[DocumentPath, Any] = {
            ("environments", name, DEFAULTS): sections[name].get(DEFAULTS) for name in names
        }
        layers[DEFAULTS,] = written.value.get(DEFAULTS)
        return cls(written, {at: layer for at, layer in layers.items() if layer})

    @cached_property
    def of_each_environment(self) -> list[Document]:
        """The merged defaults of every environment, with their templates not filled in."""
        if not self.written:
            return []
        stacks = (list(self.of(self.written, env).layers.values()) for env in self.written.lineages)
        return [reduce(merged, reversed(layers), dict[str, Any]()) for layers in stacks]

    def filled(self, variables: Variables, budget: Budget) -> tuple[Self, list[Diagnostic]]:
        """Fill in the templates, merge the layers and check them, even if no object uses them."""
        layers: dict[DocumentPath, Document] = {}
        findings: list[Finding] = []
        for at, layer in self.layers.items():
            layers[at], failures = render(
                layer, variables, (), budget, source_tag_under=(Kind.FUNCTION,)
            )
            # Ignore a failure in a value that a higher layer replaces: it may use variables
            # that this environment does not define.
            findings += (
                failure
                for failure in failures
                if deciding_layer(list(layers.values()), failure.path) == len(layers) - 1
            )
        parts: Document = {}
        for layer in reversed(layers.values()):
            respelt, spelling_findings = _respelt(layer)
            parts = _with_defaults(parts, layer, respelt, (), [])
            findings += spelling_findings
        if layers:
            findings += check_schema(DEFAULTS, with_sample_tag(parts))
        filled = replace(self, layers=layers, parts=parts)
        return filled, list(map(filled.diagnose, root_causes(findings)))

    def complete(
        self, kind: Kind, given: Document, document: Document
    ) -> tuple[Document, Inherited]:
        """Add the defaults to `document`, and say which of its paths they filled.

        `given` is the same document before respelling. It still has the nulls with which a file
        declines a default.
        """
        inherited: Inherited = {}

        def complete_part(part: str, at: DocumentPath, given: Any, own: Any) -> Any:
            if not (part in self.parts and isinstance(own, dict)):
                return own
            used: list[DocumentPath] = []
            completed = _with_defaults(self.parts[part], given, own, (part,), used, is_object=True)
            inherited.update({(*at, *path[1:]): path for path in used})
            return completed

        has_type = document.keys() & {*ELEMENT_FIELDS, "cron_schedule"} or given.get("type")
        if kind is Kind.TRIGGER and not has_type and "type" in self.parts.get(kind, ()):
            document = document | {"type": self.parts[kind]["type"]}
        document = complete_part(kind, (), given, document)
        if kind is not Kind.PIPELINE:
            return document, inherited
        for section, part in SECTIONS.items():
            at = ("manifest", section)
            if isinstance(items := value_at(document, at), list):
                pairs = enumerate(zip(value_at(given, at), items, strict=True))
                items = [complete_part(part, (*at, index), *pair) for index, pair in pairs]
                document = document | {"manifest": document["manifest"] | {section: items}}
        return document, inherited

    def locate(self, path: DocumentPath) -> Location:
        """Where dectl.yaml sets the default at `path`."""
        written, place = self._place(path)
        return written.locate(place)

    def diagnose(self, finding: Finding) -> Diagnostic:
        written, place = self._place(finding.path)
        return written.diagnose(replace(finding, path=place))

    def _place(self, path: DocumentPath) -> tuple[Written, DocumentPath]:
        """The path in dectl.yaml of the layer's value that decides the default at `path`."""
        assert self.written  # without a dectl.yaml there is no default to locate
        layers = list(self.layers.values())
        respelt = [layer | _respelt(layer)[0] for layer in layers]
        at, layer = list(self.layers.items())[deciding_layer(respelt, path)]
        rest = as_written(layer.get(str(path[0])), path[1:]) if path else ()
        return self.written, (*at, *path[:1], *rest)


def default_path_of(inherited: Inherited, path: DocumentPath) -> DocumentPath | None:
    """The path of the default that filled `path` in a document, or None if the file sets it."""
    for depth in range(len(path) + 1):
        if path[:depth] in inherited:
            return (*inherited[path[:depth]], *path[depth:])
    return None


def inapplicable_keys(at: DocumentPath, default: Document, own: Document) -> Iterator[str]:
    """The keys of the default at `at` that do not apply to an object with the values `own`.

    For example, a schedule trigger does not inherit a bucket.
    """
    match at:
        case ("trigger",):
            yield from ELEMENT_FIELDS if own.get("type") == "Schedule" else ["cron_schedule"]
            broker = default.get("broker_name")
            if "broker_name" in default and own.get("broker_name", broker) != broker:
                yield from _BROKER_DETAILS
        case ("deployment", "resources") if any(own.get(f) is not None for f in DEPRECATED_FACTORS):
            if "autoscaling" not in own:
                yield "autoscaling"
        case ("deployment", "resources", "autoscaling"):
            metric = own.get("metric", default.get("metric"))
            yield from (other for other in METRICS if other != metric)


def _with_defaults(
    default: Document,
    given: Any,
    own: Document,
    at: DocumentPath,
    used: list[DocumentPath],
    *,
    is_object: bool = False,
) -> Document:
    """Return `own` with the keys that it lacks taken from `default`, at any depth.

    A key that is in `given` but not in `own` was null in the file, which declines the default. The
    path of each default that is used is appended to `used`. With `is_object`, `own` is an object
    and not another layer, so defaults that do not apply to it are skipped.
    """
    given = given if isinstance(given, dict) else {}
    skipped: set[str] = set()
    if is_object:
        skipped.update(inapplicable_keys(at, default, dict.fromkeys(given) | own))
    completed = dict(own)
    for key, value in default.items():
        if isinstance(value, dict) and isinstance(own.get(key), dict) and key not in skipped:
            below = (*at, key)
            completed[key] = _with_defaults(
                value, given.get(key), own[key], below, used, is_object=is_object
            )
        elif not (key in own or key in given or key in skipped):
            completed[key] = value
            used.append((*at, key))
    return completed


def _respelt(layer: Document) -> tuple[Document, list[Finding]]:
    """A layer of defaults in the usual spelling, and the findings about its spelling."""
    respelt, findings = normalise(DEFAULTS, layer), []
    for kind in _OBJECTS:
        if isinstance(given := layer.get(kind), dict):
            respelt[kind], own_findings = respell(kind, given)
            findings += [replace(finding, path=(kind, *finding.path)) for finding in own_findings]
            if not given.get("type"):
                respelt[kind].pop("type", None)  # each trigger infers its own type
    return respelt, findings

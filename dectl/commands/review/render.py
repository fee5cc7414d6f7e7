"""The final objects: as files that `vastde` would take, or as pipelines to be drawn."""

from collections.abc import Iterator, Sequence

from dectl.model.address import Address, Kind, in_write_order
from dectl.model.diagnostics import Diagnostic, warning
from dectl.model.files.desired import Declared, Document
from dectl.model.forms.pipeline import references, without_tag
from dectl.model.forms.shapes import Spec, value_at
from dectl.model.masking import map_leaves, masked
from dectl.model.naming import require
from dectl.plan.facts import Declarations
from dectl.project import dump
from dectl.project.templates.rendering import escape_all
from dectl.report.lines import Line, PlainView, View
from dectl.workspace.workspace import Workspace

Documents = dict[Address, Document]
Specs = dict[Address, Spec]


def render(
    workspace: Workspace, addresses: Sequence[str] = ()
) -> tuple[Documents, Sequence[Diagnostic]]:
    """Return the final objects, with values that look like credentials masked."""
    loaded = workspace.load_offline()
    objects, prefix = loaded.desired.objects, loaded.desired.owner.prefix
    chosen = [require(text, objects, prefix, f"no file declares {text}") for text in addresses]
    ordered = sorted(set().union(*chosen) or objects, key=in_write_order)
    documents = {a: map_leaves(_without_tags(objects[a].document), masked) for a in ordered}
    warnings = [left_out for address in ordered for left_out in _tags_left_out(objects[address])]
    return documents, (*loaded.diagnostics, *warnings)


def _without_tags(document: Document) -> Document:
    if "manifest" not in document:
        return document
    sent = [without_tag(deployment) for deployment in document["manifest"]["function_deployments"]]
    return document | {"manifest": document["manifest"] | {"function_deployments": sent}}


def _tags_left_out(declared: Declared) -> Iterator[Diagnostic]:
    at = ("manifest", "function_deployments")
    for index, deployment in enumerate(value_at(declared.document, at) or ()):
        if tag := deployment.get("image_tag"):
            yield warning(
                "canary-left-out",
                f"image_tag {tag} is left out of {declared.address}: vastde has no such key",
                declared.locate((*at, index, "image_tag")),
                "To run it without dectl, set `revision` to one that holds the tag.",
            )


def render_view(documents: Documents) -> View:
    """Show objects as YAML. Text like a template is escaped, so that it reads back the same."""
    objects = [
        {"address": str(address), "document": document} for address, document in documents.items()
    ]
    yaml = dump(map(escape_all, documents.values()))
    return PlainView(map(Line, yaml.splitlines()), {"objects": objects})


def graph(workspace: Workspace, address: str | None = None) -> tuple[Specs, Sequence[Diagnostic]]:
    """Select every pipeline, or the one at `address`, or those that use what is at `address`."""
    loaded = workspace.load_offline()
    declared = sorted(Declarations(loaded.desired).specs.items())
    pipelines = {pipeline: spec for pipeline, spec in declared if pipeline.kind is Kind.PIPELINE}
    if address:
        pipelines = _involving(address, loaded.desired.owner.prefix, pipelines)
    return pipelines, loaded.diagnostics


def _involving(typed: str, prefix: str, pipelines: Specs) -> Specs:
    parts = {pipeline: {pipeline, *references(spec)} for pipeline, spec in pipelines.items()}
    known, missing = set().union(*parts.values()), f"no declared pipeline is or uses {typed}"
    wanted = require(typed, known, prefix, missing, code="unknown-object")
    return {
        pipeline: spec
        for pipeline, spec in pipelines.items()
        if parts[pipeline].intersection(wanted)
    }

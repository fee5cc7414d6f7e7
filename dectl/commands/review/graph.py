"""The declared pipelines whose flow is to be drawn."""

from collections.abc import Sequence

from dectl.model.address import Address, Kind
from dectl.model.canonical import Spec
from dectl.model.diagnostics import Diagnostic
from dectl.model.naming import require
from dectl.model.pipeline import references
from dectl.plan.planner import Planner
from dectl.workspace.workspace import Workspace

Specs = dict[Address, Spec]


def graph(workspace: Workspace, address: str | None = None) -> tuple[Specs, Sequence[Diagnostic]]:
    """Select every pipeline, or the one at `address`, or those that use what is at `address`."""
    loaded = workspace.load_offline()
    declared = sorted(Planner(loaded.desired).declared.items())
    pipelines = {each: spec for each, spec in declared if each.kind is Kind.PIPELINE}
    if address:
        pipelines = _involving(address, loaded.desired.owner.prefix, pipelines)
    return pipelines, loaded.diagnostics


def _involving(typed: str, prefix: str, pipelines: Specs) -> Specs:
    parts = {each: {each, *references(spec)} for each, spec in pipelines.items()}
    known, missing = set().union(*parts.values()), f"no declared pipeline is or uses {typed}"
    wanted = require(typed, known, prefix, missing, code="unknown-object")
    return {each: spec for each, spec in pipelines.items() if parts[each].intersection(wanted)}

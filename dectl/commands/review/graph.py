"""The declared pipelines whose flow is to be drawn."""

from dataclasses import dataclass

from dectl.model.address import Address, Kind
from dectl.model.canonical import Spec
from dectl.model.diagnostics import DectlError, Diagnostic, did_you_mean
from dectl.model.pipeline import references
from dectl.plan.between import specs
from dectl.workspace.workspace import Workspace


@dataclass(frozen=True)
class Graph:
    pipelines: dict[Address, Spec]
    diagnostics: tuple[Diagnostic, ...]


def graph(workspace: Workspace, address: str | None = None) -> Graph:
    """Select every pipeline, or the one at `address`, or those that use what is at `address`."""
    loaded = workspace.load_offline()
    declared = sorted(specs(loaded.desired).items())
    pipelines = {each: spec for each, spec in declared if each.kind is Kind.PIPELINE}
    if address:
        pipelines = _involving(Address.parse(address), loaded.desired.owner.prefix, pipelines)
    return Graph(pipelines, loaded.diagnostics)


def _involving(wanted: Address, prefix: str, pipelines: dict[Address, Spec]) -> dict[Address, Spec]:
    spellings = {wanted, Address(wanted.kind, prefix + wanted.name)}
    parts = {each: {each, *references(spec)} for each, spec in pipelines.items()}
    if found := {each: spec for each, spec in pipelines.items() if parts[each] & spellings}:
        return found
    hint = did_you_mean(str(wanted), {str(part) for each in parts.values() for part in each})
    raise DectlError.of("unknown-object", f"no declared pipeline is or uses {wanted}", hint=hint)

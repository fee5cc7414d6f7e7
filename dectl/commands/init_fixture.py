"""The fixture that a project needs: what its files refer to but do not declare."""

from collections.abc import Iterator
from typing import Any

from dectl.model.address import Address, Kind
from dectl.model.canonical import Spec, canonical
from dectl.model.desired import Declared, Desired
from dectl.model.diagnostics import Diagnostic, warning
from dectl.model.pipeline import deployments, function_of, place, references
from dectl.project import dump

_HEADER = "# What the simulator holds to begin with: things the files use but do not declare.\n"


def fixture_text(desired: Desired) -> str:
    specs = [spec for _, spec in _pipelines(desired)]
    clusters: dict[str, list[str]] = {}
    for cluster, namespace in sorted(set(map(place, specs))):
        clusters.setdefault(cluster, []).append(namespace)
    missing = sorted(
        {address for spec in specs for address in references(spec)} - desired.addresses
    )
    pins = [pin for spec in specs for pin in _pins(spec)]
    registries = {
        declared.document["container_registry"]
        for address, declared in desired.objects.items()
        if address.kind is Kind.FUNCTION
    }
    sections: dict[str, Any] = {
        "clusters": clusters,
        "registries": sorted(registries),
        "functions": {
            address.name: max(revision for function, revision in pins if function == address)
            for address in missing
            if address.kind is Kind.FUNCTION
        },
        "triggers": [name for kind, name in missing if kind is Kind.TRIGGER],
        "secrets": [name for kind, name in missing if kind is Kind.SECRET],
    }
    return _HEADER + dump([{key: held for key, held in sections.items() if held}])


def unreachable_pins(desired: Desired) -> Iterator[Diagnostic]:
    """A declared function starts at revision 1, and a fixture cannot give it a past."""
    for declared, spec in _pipelines(desired):
        for function, revision in _pins(spec):
            if revision > 1 and function in desired.objects:
                message = f"revision {revision} of {function} will not exist on a new simulator"
                hint = "Remove `revision`, and the deployment follows the function's file."
                yield warning("pin-not-simulated", message, declared.location, hint)


def _pipelines(desired: Desired) -> Iterator[tuple[Declared, Spec]]:
    for address, declared in desired.objects.items():
        if address.kind is Kind.PIPELINE:
            yield declared, canonical(address.kind, declared.document)


def _pins(pipeline: Spec) -> Iterator[tuple[Address, int]]:
    for deployment in deployments(pipeline).values():
        yield function_of(deployment), deployment.get("revision") or 1

"""The fixture that a project needs: what its files refer to but do not declare."""

from collections.abc import Iterator
from typing import Any

from dectl.model.address import Address, Kind
from dectl.model.canonical import canonical
from dectl.model.files.desired import Desired
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.kinds.registry import places
from dectl.model.forms.pipeline import deployments, function_of, place
from dectl.model.forms.shapes import Spec
from dectl.model.stamp import Stamp
from dectl.project import dump

_HEADER = "# What the simulator holds to begin with: things the files use but do not declare.\n"


def fixture_text(desired: Desired) -> str:
    forms = {
        address: canonical(address.kind, declared.document)
        for address, declared in desired.objects.items()
    }
    specs = [spec for address, spec in forms.items() if address.kind is Kind.PIPELINE]
    linked = (places(spec) for address, spec in forms.items() if address.kind is Kind.REGISTRY)
    clusters: dict[str, list[str]] = {}
    for cluster, namespace in sorted(set(map(place, specs)).union(*linked)):
        clusters.setdefault(cluster, []).append(namespace)
    missing = sorted(
        {used for address, spec in forms.items() for used in KINDS[address.kind].references(spec)}
        - desired.addresses
    )
    highest_pins = dict(sorted(pin for spec in specs for pin in _pins(spec)))
    # A declared function gets the revisions before its pin, and our stamp; apply adds the last.
    earlier = {
        function.name: pin - 1
        for function, pin in highest_pins.items()
        if function in desired.objects and pin > 1
    }
    sections: dict[str, Any] = {
        "clusters": clusters,
        "registries": [name for kind, name in missing if kind is Kind.REGISTRY],
        "functions": {
            function.name: pin for function, pin in highest_pins.items() if function in missing
        }
        | earlier,
        "function_tags": {name: Stamp(desired.owner).to_tags(name) for name in earlier},
        "triggers": [name for kind, name in missing if kind is Kind.TRIGGER],
        "secrets": [name for kind, name in missing if kind is Kind.SECRET],
    }
    return _HEADER + dump([{key: content for key, content in sections.items() if content}])


def _pins(pipeline: Spec) -> Iterator[tuple[Address, int]]:
    for deployment in deployments(pipeline).values():
        yield function_of(deployment), deployment.get("revision") or 1

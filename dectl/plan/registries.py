"""The guard on deleting a registry that something will still pull from."""

from collections import defaultdict
from dataclasses import replace

from dectl.model.address import Address, Kind
from dectl.model.canonical import Spec
from dectl.model.kinds import KINDS
from dectl.model.observed import Observed, Pin
from dectl.model.pipeline import deployments, function_of, pins_of
from dectl.plan.change import Action, Change, Plan
from dectl.plan.sharing import in_use


def deletes_registry(change: Change) -> bool:
    return change.address.kind is Kind.REGISTRY and change.deletes


def pins_after(plan: Plan, tenant: Observed) -> set[Pin]:
    return {pin for address, spec in _after(plan, tenant) for pin in _pins(address, spec)}


def check_registries(plan: Plan, tenant: Observed) -> Plan:
    """A function may have moved on, while a pin to one of its older revisions has not."""
    users = defaultdict(set)
    for address, spec in _after(plan, tenant):
        images = [tenant.image(pin) for pin in _pins(address, spec)]
        for image in filter(None, [*images, spec if address.kind is Kind.FUNCTION else None]):
            for registry in KINDS[Kind.FUNCTION].references(image):
                users[registry].add(address)
    changes = (
        replace(c, block=in_use(c, users[c.address]) or c.block) if deletes_registry(c) else c
        for c in plan.changes
    )
    return replace(plan, changes=tuple(changes))


def _after(plan: Plan, tenant: Observed) -> list[tuple[Address, Spec]]:
    """Each form that the tenant will hold once the plan has run."""
    moving = {
        c.address: c.write for c in plan.changes if not c.block and c.action is not Action.FORGET
    }
    staying = (live for address, live in tenant.objects.items() if address not in moving)
    written = [(address, write.spec) for address, write in moving.items() if write]
    return written + [(live.address, spec) for live in staying for spec in live.versions]


def _pins(address: Address, spec: Spec) -> list[Pin]:
    if address.kind is Kind.PIPELINE:
        deployed = deployments(spec)
        return [Pin(function_of(deployed[name]), pin) for name, pin in pins_of(spec).items()]
    default = spec.get("default_revision_number")
    return [Pin(address, default)] if default else []

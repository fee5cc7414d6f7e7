"""The index of who uses what, for every kind of object."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Observed, Pin
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.pipeline import deployments, function_of, pins_of
from dectl.model.forms.shapes import Spec
from dectl.plan.change import Action, Change


class Users:
    """The users of each object of a tenant, as they will be after the unblocked `changes`."""

    def __init__(self, tenant: Observed, changes: Collection[Change] = ()) -> None:
        self._users: dict[Address, set[Address]] = defaultdict(set)
        for address, spec in _forms_after(tenant, changes):
            for used in KINDS[address.kind].references(spec):
                self._users[used].add(address)
            # A function may have left a registry that one of its pinned revisions still pulls from.
            for image in filter(None, map(tenant.image, pins_in(address, spec))):
                for registry in KINDS[Kind.FUNCTION].references(image):
                    self._users[registry].add(address)

    def of(self, address: Address) -> frozenset[Address]:
        return frozenset(self._users.get(address, ()))


def pins_in(address: Address, spec: Spec) -> list[Pin]:
    """Return the function revisions that a pipeline pins, or that a function makes its default."""
    if address.kind is Kind.PIPELINE:
        deployed = deployments(spec)
        return [Pin(function_of(deployed[name]), pin) for name, pin in pins_of(spec).items()]
    default = spec.get("default_revision_number")
    return [Pin(address, default)] if default else []


def _forms_after(tenant: Observed, changes: Collection[Change]) -> Iterable[tuple[Address, Spec]]:
    writes = {c.address: c.write for c in changes if not c.block and c.action is not Action.FORGET}
    staying = (live for address, live in tenant.objects.items() if address not in writes)
    written = [(address, write.spec) for address, write in writes.items() if write]
    return written + [(live.address, spec) for live in staying for spec in live.versions]

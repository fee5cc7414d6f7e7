"""`--replace`: which objects are deleted and created again."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from dectl.model.address import Address
from dectl.model.desired import Desired
from dectl.model.naming import resolve
from dectl.model.observed import Observed
from dectl.plan.change import PlanOptions
from dectl.plan.reasons import Reason, Why


def replacements(
    desired: Desired,
    uses: Mapping[Address, frozenset[Address]],
    observed: Observed,
    options: PlanOptions,
) -> dict[Address, Why]:
    """Our pipelines go with what they use: deleting it under them breaks them, or is refused.

    It also leaves nothing half done that a later plan could not see: what is missing is created.
    """
    if not options.replace:
        return {}
    live = {address: each for address, each in observed.objects.items() if not each.is_deleting}
    asked = resolve(options.replace, desired.objects, desired.owner.prefix) & live.keys()
    users = {
        address: Why(Reason.REPLACE, f"uses {min(used)}, which is replaced")
        for address in uses.keys() & live.keys()
        if (used := asked & uses[address] & live[address].uses)
        and live[address].is_owned_by(desired.owner)
    }
    return users | dict.fromkeys(asked, Why(Reason.REPLACE, "--replace asks for it"))


def without(observed: Observed, gone: Collection[Address]) -> Observed:
    """A function's revisions go with it."""
    if not gone:
        return observed
    return replace(
        observed,
        objects={
            address: live for address, live in observed.objects.items() if address not in gone
        },
        images={pin: image for pin, image in observed.images.items() if pin.function not in gone},
    )

"""What runs, and from which commit, as a view of a plan. Never writes."""

from collections.abc import Mapping
from dataclasses import dataclass

from dectl.apply.options import ApplyOptions
from dectl.commands.reconcile.plan import survey
from dectl.commands.status.health import Health, check_health
from dectl.model.address import Address, Kind
from dectl.model.observed import Live, Observed, Pin
from dectl.model.pipeline import deployments, function_of
from dectl.plan.change import Change, PlanOptions
from dectl.workspace.workspace import Workspace


@dataclass(frozen=True)
class ObjectStatus:
    address: Address
    declared: bool
    live: Live | None
    pending: Change | None
    images: Mapping[str, str]
    """What each deployment of a pipeline runs, or a function's latest image."""
    health: Health | None = None
    """Of an owned pipeline, if a check was asked for."""


def get_status(
    workspace: Workspace, *, check: bool = False, timeout: float = ApplyOptions.timeout
) -> tuple[ObjectStatus, ...]:
    """Describe every declared or owned object, pipelines first.

    With `check`, owned pipelines have a `health`, in which a rollout may take `timeout` seconds.
    """
    workspace.refresh()
    plan = survey(workspace, workspace.load().desired, PlanOptions())
    desired, live = plan.desired, plan.observed.objects
    owned = [address for address, each in live.items() if each.is_owned_by(desired.owner)]
    pipelines = [live[address] for address in owned if address.kind is Kind.PIPELINE]
    health = check_health(workspace.backend, desired, pipelines, timeout) if check else {}
    changes = {change.address: change for change in plan.changes}
    return tuple(
        ObjectStatus(
            address,
            address in desired.objects,
            live.get(address),
            changes.get(address),
            _images(live[address], plan.observed) if address in live else {},
            health.get(address),
        )
        for address in sorted(
            {*desired.objects, *owned}, key=lambda a: (a.kind != Kind.PIPELINE, a)
        )
    )


def _images(live: Live, observed: Observed) -> dict[str, str]:
    if live.address.kind is Kind.FUNCTION:
        return {live.address.name: _describe(Pin(live.address, live.revision), observed)}
    return {
        name: _describe(Pin(function_of(each), each["revision"]), observed)
        if "revision" in each
        else "unpinned"
        for name, each in (deployments(live.deployed) if live.deployed else {}).items()
    }


def _describe(pin: Pin, observed: Observed) -> str:
    image = observed.image(pin)
    if image is None:
        return f"revision {pin.revision} of {pin.function}"
    return f"{image.get('artifact_source')}:{image.get('image_tag')}"

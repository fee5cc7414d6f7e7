"""What runs, and from which commit, as a view of a plan. Never writes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from dectl.apply.values import ApplyOptions
from dectl.engine.health import check_health
from dectl.engine.planning import survey
from dectl.model.address import Address, Kind
from dectl.model.cluster.health import Condition, Health
from dectl.model.cluster.observed import Live, Observed, Pin
from dectl.model.diagnostics import DectlError
from dectl.model.forms.kinds.function import image_name
from dectl.model.forms.pipeline import deployments, function_of
from dectl.model.naming import require
from dectl.plan.change import Change
from dectl.plan.deletions import Deletions
from dectl.plan.holds import ActiveHold
from dectl.plan.plan import Plan
from dectl.workspace.past import cached_commit_reader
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
    """The health of an owned, a deleted or a named pipeline, if a check was asked for."""
    holds: tuple[ActiveHold, ...] = ()
    """The holds on its content, and on an image that it has or is to get."""
    is_deleted: bool = False
    """Whether a check found that this declared pipeline was deleted on the cluster."""

    @property
    def is_unhealthy(self) -> bool:
        return self.health is not None and not self.health.ok

    @property
    def can_deploy_again(self) -> bool:
        """Whether an apply would deploy it again, and deploy nothing that is held."""
        is_held = self.holds or (self.live and self.live.is_held)
        return self.declared and not (is_held or self._is_edited)

    @property
    def can_roll_back(self) -> bool:
        """Whether it has an earlier commit, and no edit on the cluster that blocks a rollback."""
        stamp = self.live.stamp if self.live else None
        return self.declared and bool(stamp and stamp.previous) and not self._is_edited

    @property
    def _is_edited(self) -> bool:
        return bool(self.pending and self.pending.edited)

    @property
    def unchecked(self) -> Health | None:
        """Why a check did not judge this pipeline."""
        if self.health or self.address.kind is not Kind.PIPELINE:
            return None
        if self.live:
            return Health(Condition.NOT_OWNED, "this environment does not own it")
        return Health(Condition.ABSENT, "it is declared, and not on the cluster")

    def with_required_health(self) -> "ObjectStatus":
        """Count an absent or unowned pipeline as unhealthy. Used when a check names it."""
        return replace(self, health=self.health or self.unchecked)


def get_status(
    workspace: Workspace,
    addresses: Sequence[str] = (),
    *,
    check: bool = False,
    timeout: float = ApplyOptions.timeout,
) -> tuple[ObjectStatus, ...]:
    """Describe every declared or owned object, or those of `addresses`, pipelines first.

    With `check`, owned and named pipelines have a `health`; a rollout may take `timeout` seconds.
    """
    workspace.refresh()
    plan = survey(workspace, workspace.load().desired)
    known, prefix = {*plan.desired.objects, *plan.facts.owned}, plan.desired.owner.prefix
    named: set[Address] = set()
    for text in addresses:
        matches = require(text, known, prefix, f"status lists no {text}")
        if check:
            require_a_pipeline(text, matches)
        named.update(matches)
    statuses = status_of(workspace, plan, only=named or None, check=check, timeout=timeout)
    if check and named:
        return tuple(status.with_required_health() for status in statuses)
    return statuses


def require_a_pipeline(text: str, matches: Collection[Address]) -> None:
    if not any(address.kind is Kind.PIPELINE for address in matches):
        message = f"only pipelines have a health to check, and {text} names none"
        raise DectlError.of("usage", message, hint="Name a pipeline, or leave out --check.")


def status_of(
    workspace: Workspace,
    plan: Plan,
    *,
    only: Collection[Address] | None = None,
    check: bool = False,
    timeout: float = ApplyOptions.timeout,
) -> tuple[ObjectStatus, ...]:
    """Describe objects as `get_status` does, from a plan that has been made already."""
    desired, live, owned = plan.desired, plan.observed.objects, plan.facts.owned
    known = {*desired.objects, *owned}
    chosen = sorted(known if only is None else known.intersection(only), key=pipelines_first)
    pipelines = [
        live[address] for address in chosen if address in owned and address.kind is Kind.PIPELINE
    ]
    health = check_health(workspace.backend, plan.facts, pipelines, timeout) if check else {}
    deleted = _deleted_pipelines(workspace, plan, chosen) if check else {}
    changes = {change.address: change for change in plan.changes}
    return tuple(
        ObjectStatus(
            address,
            address in desired.objects,
            live.get(address),
            changes.get(address),
            _images(live[address], plan.observed) if address in live else {},
            deleted.get(address) or health.get(address),
            _holds_of(address, changes.get(address), plan),
            is_deleted=address in deleted,
        )
        for address in chosen
    )


def _deleted_pipelines(
    workspace: Workspace, plan: Plan, addresses: Iterable[Address]
) -> dict[Address, Health]:
    """Find the pipelines that `drift` calls deleted, unless a running apply may yet create them."""
    deletions = Deletions(plan, plan.observed.objects, cached_commit_reader(workspace))
    deleted = {
        address: Health(Condition.ABSENT, f"deleted on the cluster: {evidence}")
        for address in addresses
        if address.kind is Kind.PIPELINE and (evidence := deletions.evidence(address))
    }
    lease = workspace.backend.read_lease(plan.desired.owner) if deleted else None
    return {} if lease and lease.is_held else deleted


def holds_among(objects: Iterable[ObjectStatus]) -> list[ActiveHold]:
    """Return each hold of these objects once."""
    return list(dict.fromkeys(hold for status in objects for hold in status.holds))


def _holds_of(address: Address, change: Change | None, plan: Plan) -> tuple[ActiveHold, ...]:
    if not plan.holds:
        return ()
    images = set(change.attempt.images.values()) if change and change.attempt else set()
    if address.kind is Kind.PIPELINE and (live := plan.facts.owned.get(address)):
        images.update(plan.facts.images_run_by(live, saved_too=True).values())
    return tuple(
        hold
        for hold in plan.holds
        if address in (hold.address, hold.image and hold.image.function) or hold.image in images
    )


def pipelines_first(address: Address) -> tuple[bool, Address]:
    return address.kind is not Kind.PIPELINE, address


def _images(live: Live, observed: Observed) -> dict[str, str]:
    if live.address.kind is Kind.FUNCTION:
        return {live.address.name: _describe(Pin(live.address, live.revision), observed)}
    return {
        name: _describe(Pin(function_of(deployment), deployment["revision"]), observed)
        if "revision" in deployment
        else "unpinned"
        for name, deployment in (deployments(live.deployed) if live.deployed else {}).items()
    }


def _describe(pin: Pin, observed: Observed) -> str:
    image = observed.image(pin)
    if image is None:
        return f"revision {pin.revision} of {pin.function}"
    return image_name(image)

"""Everything that a plan is made from. `engine/gathering.py` reads it; the planner only looks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from dectl.model.address import Address, Kind, in_write_order
from dectl.model.canonical import canonical
from dectl.model.cluster.observed import Live, Observed, Pin
from dectl.model.files.desired import Desired, SecretValues
from dectl.model.files.settings import WhyMissing
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.pipeline import deployments, function_of, references
from dectl.plan.change import PlanOptions


class Declarations:
    """The declared objects in their canonical form, and what each one refers to."""

    def __init__(self, desired: Desired) -> None:
        self.desired = desired
        self.specs = {
            address: canonical(address.kind, declared.document)
            for address, declared in desired.objects.items()
        }
        self.uses = {
            address: references(spec)
            for address, spec in self.specs.items()
            if address.kind is Kind.PIPELINE
        }
        """For each pipeline, the functions, triggers and secrets that it names."""
        self.mentioned = frozenset(self.specs).union(
            *self.uses.values(), desired.lifecycle.successors, desired.lifecycle.keeps
        )
        """Every address that the files name, declared or not."""

    def declares(self, address: Address) -> bool:
        if address.kind is Kind.SECRET:
            return address.name in self.desired.secrets
        return address in self.specs

    @cached_property
    def needs(self) -> Mapping[Address, frozenset[Address]]:
        """For each object, the declared objects that it uses, directly or not."""
        needs: dict[Address, frozenset[Address]] = {}
        for address in sorted(self.specs, key=in_write_order):
            uses = self.uses.get(address) or KINDS[address.kind].references(self.specs[address])
            direct = frozenset(filter(self.declares, uses))
            needs[address] = direct.union(*(needs.get(used, ()) for used in direct))
        return needs

    def pins(self, observed: Observed, *, any_revision: bool = False) -> set[Pin]:
        """Return the function revisions whose images the planner has to know.

        These are the revisions that the files or their live pipelines name. For a canary, or with
        `any_revision`, the wanted image may be in any revision. Revision 1 is returned then, which
        makes the engine read all revisions of the function.
        """
        old_names = (
            old for old, new in self.desired.lifecycle.successors.items() if new in self.uses
        )
        live = filter(None, map(observed.objects.get, (*self.uses, *old_names)))
        pipelines = [self.specs[address] for address in self.uses]
        pipelines += [version for pipeline in live for version in pipeline.versions]
        return {
            Pin(function_of(deployment), deployment.get("revision", 1))
            for pipeline in pipelines
            for deployment in deployments(pipeline).values()
            if any_revision or "revision" in deployment or "image_tag" in deployment
        } | {
            Pin(address, spec["default_revision_number"])
            for address, spec in self.specs.items()
            if "default_revision_number" in spec
        }


@dataclass(frozen=True)
class Tenant:
    """Every pipeline of the tenant, whoever owns it. Before a registry is deleted, every object."""

    observed: Observed
    reported_users: Mapping[Address, frozenset[Address]] = field(default_factory=dict)
    """The pipelines that the cluster itself names as users of what is to be deleted."""
    used_by_hidden: frozenset[Address] = frozenset()
    """What the cluster says is used by a pipeline that this user may not see."""


@dataclass(frozen=True)
class Facts:
    declarations: Declarations
    observed: Observed
    options: PlanOptions
    secret_values: Mapping[Address, SecretValues] = field(default_factory=dict)
    """The values of the secrets and credentials in use. Empty if the run sends none."""
    fingerprints: Mapping[Address, str] = field(default_factory=dict)
    """The fingerprint of each secret or credential whose values are available."""
    identity: str = ""
    """The identity of the workspace that these facts come from."""

    # The facts below cost more, and are read only once a change turns out to depend on them.
    past: Mapping[str, Desired | None] = field(default_factory=dict)
    """What the stamped commits of edited objects declared. None if a commit cannot be read."""
    skipped_files: Mapping[Address, str] = field(default_factory=dict)
    """For an object that is to be deleted, a skipped file that mentions its name."""
    missing_commits: Mapping[str, WhyMissing] = field(default_factory=dict)
    """The stamped commits that are not in the history of the commit that is planned."""
    tenant: Tenant | None = None

    @property
    def desired(self) -> Desired:
        return self.declarations.desired

    @cached_property
    def owned(self) -> Mapping[Address, Live]:
        objects, owner = self.observed.objects, self.desired.owner
        return {address: live for address, live in objects.items() if live.is_owned_by(owner)}

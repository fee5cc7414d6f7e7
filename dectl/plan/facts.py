"""Everything that a plan is made from. `engine/gathering.py` reads it; the planner only looks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from dectl.model.address import Address, Kind, in_write_order
from dectl.model.canonical import as_asked, canonical
from dectl.model.cluster.health import Condition, health_of
from dectl.model.cluster.images import ImageCheck, NewImage
from dectl.model.cluster.observed import Live, Observed, Pin
from dectl.model.command import dectl
from dectl.model.files.desired import Desired, SecretValues
from dectl.model.files.settings import WhyMissing
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.pipeline import deployments, function_of, references
from dectl.model.forms.shapes import Spec
from dectl.model.record import Cause, Hold, Record, name_key
from dectl.model.stamp import DatedCommit
from dectl.plan.attempts import Attempt, ImageLookup, UsedImage, attempt_of, images_of
from dectl.plan.change import PlanOptions
from dectl.plan.relatives import Relatives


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

    @cached_property
    def needs(self) -> Mapping[Address, frozenset[Address]]:
        """For each object, the declared objects that it uses, directly or not."""
        needs: dict[Address, frozenset[Address]] = {}
        for address in sorted(self.specs, key=in_write_order):
            uses = self.uses.get(address) or KINDS[address.kind].references(self.specs[address])
            direct = frozenset(filter(self.desired.declares, uses))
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
        live = list(filter(None, map(observed.objects.get, (*self.uses, *old_names))))
        pipelines = [self.specs[address] for address in self.uses]
        pipelines += [version for pipeline in live for version in pipeline.versions]
        named = {
            Pin(function_of(deployment), deployment.get("revision", 1))
            for pipeline in pipelines
            for deployment in deployments(pipeline).values()
            if any_revision or "revision" in deployment or "image_tag" in deployment
        }
        # A pipeline that is being adopted may run any revision of its functions.
        to_adopt = {
            Pin(function_of(deployment), 1)
            for pipeline in live
            if not pipeline.is_owned_by(self.desired.owner)
            for version in pipeline.versions
            for deployment in deployments(version).values()
        }
        defaults = {
            Pin(address, spec["default_revision_number"])
            for address, spec in self.specs.items()
            if "default_revision_number" in spec
        }
        return named | to_adopt | defaults


@dataclass(frozen=True)
class Tenant:
    """Every pipeline of the tenant, whoever owns it. Before a registry is deleted, every object."""

    observed: Observed
    reported_users: Mapping[Address, frozenset[Address]] = field(default_factory=dict)
    """The pipelines that the cluster itself names as users of what is to be deleted."""
    used_by_hidden: frozenset[Address] = frozenset()
    """What the cluster says is used by a pipeline that this user may not see."""


@dataclass(frozen=True)
class Traffic:
    """What the traces show of the pipelines that could get a new image first."""

    busy: frozenset[Address] = frozenset()
    failing: frozenset[Address] = frozenset()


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
    command_options: tuple[str, ...] = ()
    """The options that aim a suggested command at the same project and environment."""
    has_many_prefixes: bool = False
    """Whether `--var` chooses the name prefix, so that other prefixes are other previews."""
    has_templated_prefix: bool = False
    environments: tuple[str, ...] = ()
    """The names in today's dectl.yaml. Empty if the plan is made without a workspace."""

    # The facts below cost more, and are read only once a change turns out to depend on them.
    declared_at: Mapping[str, Desired | None] = field(default_factory=dict)
    """What the stamped commits of edited objects declared. None if a commit cannot be read."""
    skipped_files: Mapping[Address, str] = field(default_factory=dict)
    """For an object that is to be deleted, a skipped file that mentions its name."""
    missing_commits: Mapping[str, WhyMissing] = field(default_factory=dict)
    """The applied commits that the planned one lacks, and so may undo."""
    commit_time: int = 0
    """When the commit that is planned was committed."""
    tenant: Tenant | None = None
    neighbours: Observed | None = None
    """The whole tenant, if another prefix or environment of this project may share its events."""
    declared_by_neighbours: tuple[Declarations, ...] = ()
    """For a preview: what the other environments on its tenant declare, applied or not."""
    traffic: Traffic = Traffic()
    image_checks: Mapping[NewImage, ImageCheck] = field(default_factory=dict)
    """What the registries say of the new images. Empty unless `build` is set."""
    before_build: bool = False
    """Whether the plan is only for review, and shows what happens once `dectl build` has run."""

    @property
    def desired(self) -> Desired:
        return self.declarations.desired

    @cached_property
    def relatives(self) -> Relatives:
        return Relatives(
            self.desired.owner, self.environments, self.has_many_prefixes, self.has_templated_prefix
        )

    @cached_property
    def owned(self) -> Mapping[Address, Live]:
        objects, owner = self.observed.objects, self.desired.owner
        return {address: live for address, live in objects.items() if live.is_owned_by(owner)}

    def command(self, *arguments: str | Address) -> str:
        """Return a dectl command for this project and environment, in backticks for a sentence."""
        return f"`{dectl('', *arguments, *self.command_options)}`"

    @cached_property
    def last_applied(self) -> DatedCommit | None:
        """The commit that was applied last. None if it was stamped without its time, as by 0.2."""
        stamped = (live.stamp.dated_commit for live in self.owned.values() if live.stamp)
        return self.record.applied or max(filter(None, stamped), default=None)

    @cached_property
    def record(self) -> Record:
        return self.observed.record_of(self.desired.owner)

    @cached_property
    def pipelines_by_key(self) -> Mapping[str, Address]:
        """The declared and the owned pipelines, by the hash that a hold names them with."""
        known = (*self.declarations.uses, *self.observed.pipelines_of(self.desired.owner))
        return {name_key(address): address for address in known}

    def holds_on(self, pipeline: Address) -> list[Hold]:
        """Return the holds on what has failed on a pipeline: the record's, and its stamp's."""
        live = self.owned.get(pipeline)
        stamped = Hold.parse(live.stamp.attempt) if live and live.stamp else None
        holds = (*self.record.holds, *filter(None, [stamped]))
        return [hold for hold in holds if hold.is_on(pipeline)]

    def failure_of(self, pipeline: Live) -> Hold | None:
        """Return the hold on a pipeline's saved content or image, if that has failed on it."""
        for hold in reversed(self.record.holds):
            if hold.cause is not Cause.ROLLBACK and hold.is_on(pipeline.address):
                declared = self.declarations.specs.get(pipeline.address, pipeline.spec)
                saved = attempt_of(as_asked(Kind.PIPELINE, pipeline.spec, declared), self.image)
                if saved.is_held_by(hold) or hold.image in saved.images:
                    return hold
        return None

    def image(self, function: Address, revision: int) -> Spec | None:
        return self.observed.image(Pin(function, revision))

    def images_run_by(self, pipeline: Live, *, saved_too: bool = False) -> dict[str, UsedImage]:
        """Return the images of a pipeline's deployed revision by their keys, as far as known."""
        specs = pipeline.versions if saved_too else filter(None, [pipeline.deployed])
        return {k: v for spec in specs for k, v in images_of(spec, self.image).items()}

    def attempt(self, wanted: Spec, image_of: ImageLookup, predecessor: Live | None) -> Attempt:
        """Describe the content that a pipeline is to get, beside what its predecessor has."""
        attempt = attempt_of(wanted, image_of)
        if predecessor is None:
            return replace(attempt, arriving=frozenset(attempt.images))
        saved = attempt_of(as_asked(Kind.PIPELINE, predecessor.spec, wanted), self.image)
        return replace(
            attempt,
            predecessor=predecessor,
            arriving=frozenset(attempt.images.keys() - self.images_run_by(predecessor).keys()),
            is_repeat=saved.content == attempt.content,
            predecessor_is_good=self._runs_good_revision(predecessor),
        )

    def _runs_good_revision(self, pipeline: Live) -> bool:
        """Whether a pipeline's deployed revision is one that a rollback may return to."""
        health = health_of(pipeline)
        if health.condition is not Condition.READY or self.failure_of(pipeline):
            return False
        if health.is_behind:  # a run may have died in a release, or in undoing one
            is_undoing = pipeline.is_held or bool(pipeline.stamp and pipeline.stamp.attempt)
            return pipeline.deployed is not None and not (health.is_unverified or is_undoing)
        return not (health.is_unverified and self.desired.rollout.is_checked)

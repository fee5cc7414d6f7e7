"""Planning one declared object: Git against the saved form, the deployed form and the stamp."""

from dataclasses import replace
from functools import cached_property

from dectl.model.address import Address, Kind
from dectl.model.canonical import as_asked
from dectl.model.cluster.health import Condition, Health, health_of
from dectl.model.cluster.observed import Live
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.kinds.function import IMAGE_FIELDS, REVISION_FIELDS, SKIP_IMAGE_VALIDATION
from dectl.model.forms.shapes import Spec, value_at
from dectl.model.naming import resolve
from dectl.model.record import Cause
from dectl.model.results import FieldChange
from dectl.plan.attempts import Attempt, ImageLookup
from dectl.plan.change import Action, Change, Edited, Reason, Why, Write
from dectl.plan.changes.inputs import Inputs
from dectl.plan.changes.stamping import stamp_changes, stamp_for
from dectl.plan.compare.diff import (
    TagLookup,
    count_unchanged,
    field_changes,
)
from dectl.plan.compare.edits import LiveForm, live_form, loses_content
from dectl.plan.compare.written import is_edit_in_git
from dectl.plan.facts import Facts
from dectl.plan.lifecycle.entries import as_handed_over
from dectl.plan.lifecycle.fates import Fates, Goes


class ObjectPlanner:
    def __init__(self, facts: Facts, fates: Fates, inputs: Inputs | None = None) -> None:
        """Pipelines are planned with their `inputs`, which say what each pin means."""
        self.facts, self.fates = facts, fates
        self.tag_of: TagLookup = inputs.image_tag if inputs else lambda *_: None
        self.image_of: ImageLookup = inputs.image if inputs else facts.image
        self.desired, self.options = facts.desired, facts.options

    def plan(self, address: Address, wanted: Spec) -> Change | None:
        """Return the change that an object needs, if any.

        `wanted` is what its file says, with pins, fingerprints and ignored fields filled in.
        """
        live = self.facts.observed.objects.get(address)
        if live is None or live.is_deleting:
            return self._create(address, live, wanted)
        form = live_form(live, wanted, self.desired.ignored_fields(address))
        if isinstance(fate := self.fates.of(live), Goes):
            return self._replace(live, wanted, form, fate.why)
        stamp = stamp_for(self.facts, address, form.before, wanted, None)
        if form.before != wanted or not form.untouched or stamp_changes(live.stamp, stamp):
            return self._update(live, wanted, form)
        if address.kind is not Kind.PIPELINE:
            return None
        health = health_of(live, verifying=self.desired.rollout.is_checked)
        if why := self._why_deploy(live, health, wanted):
            deployed = live.deployed and as_asked(address.kind, live.deployed, wanted)
            fields = field_changes(address.kind, deployed, wanted, self.tag_of) if deployed else ()
            return self._change(address, Action.DEPLOY, why, wanted, wanted, fields)
        if health.is_unverified:
            why = Why(Reason.NOT_VERIFIED, "deployed, but not verified")
            return self._change(address, Action.VERIFY, why, wanted, wanted)
        return None

    def save_again(self, live: Live, wanted: Spec, why: Why) -> Change:
        """Plan to save and deploy an unchanged pipeline. Only a save records the time."""
        return self._change(live.address, Action.UPDATE, why, wanted, wanted)

    def _change(
        self,
        address: Address,
        action: Action,
        why: Why,
        wanted: Spec,
        before: Spec | None,
        fields: tuple[FieldChange, ...] = (),
    ) -> Change:
        document, rules = self.desired.objects[address].document, KINDS[address.kind]
        plain = (name for name in rules.write_only if name not in rules.sources(document))
        write_only = {name: document[name] for name in plain if document.get(name)}
        attempt = self._attempt(address, wanted)
        stamp = stamp_for(self.facts, address, before, wanted, attempt)
        return Change(
            address,
            action,
            why,
            fields,
            needs=self.facts.declarations.needs[address],
            adds_revision=address.kind is Kind.FUNCTION,
            attempt=attempt,
            live=self.facts.observed.objects.get(address),
            write=Write(wanted, stamp, self.desired.ignored_fields(address), write_only),
        )

    def _create(self, address: Address, deleting: Live | None, wanted: Spec) -> Change:
        sentence = "being deleted on the cluster" if deleting else "not on the cluster"
        if old := self.fates.former_names.get(address):
            sentence = f"moved from {old}"
        fields = field_changes(address.kind, None, wanted, self.tag_of)
        return self._change(address, Action.CREATE, Why(Reason.NEW, sentence), wanted, None, fields)

    def _replace(self, live: Live, wanted: Spec, form: LiveForm, why: Why) -> Change:
        address = live.address
        overwrites = loses_content(live, wanted, self.facts.declarations.specs[address])
        stamp = stamp_for(self.facts, address, None, wanted, None)
        fields = field_changes(address.kind, form.before, wanted, self.tag_of)
        fields += stamp_changes(live.stamp, stamp)
        return replace(
            self._change(address, Action.REPLACE, why, wanted, None, fields),
            unchanged=count_unchanged(form.before, wanted),
            overwrites=overwrites,
            edited=self._edit_not_in_git(live, wanted, form) if overwrites else None,
        )

    def _update(self, live: Live, wanted: Spec, form: LiveForm) -> Change:
        address, before = live.address, form.before
        stamp = stamp_for(self.facts, address, before, wanted, None)
        declared = self.facts.declarations.specs[address]
        overwrites = loses_content(as_handed_over(live, wanted, self.desired), wanted, declared)
        edited = self._edit_not_in_git(live, wanted, form) if overwrites else None
        fields = field_changes(address.kind, before, wanted, self.tag_of)
        stamp_fields = stamp_changes(live.stamp, stamp)
        why = self._why_update(live, form, fields, stamp_fields, edited=edited is Edited.SURELY)
        if why.code is Reason.FOLLOWS and _changes_canary(declared, fields):
            why = Why(Reason.CHANGED, "changed in Git")
        if not fields and live.deployed:
            # Git's manifest is saved already, so show how it differs from what runs.
            before = as_asked(address.kind, live.deployed, wanted)
            fields = field_changes(address.kind, before, wanted, self.tag_of)
            if fields and live.is_owned_by(stamp.owner):
                why = _not_deployed(live)
        change = self._change(
            address, Action.UPDATE, why, wanted, form.before, fields + stamp_fields
        )
        write = change.write
        assert write
        adds_revision = address.kind is Kind.FUNCTION and _adds_revision(before, write)
        if adds_revision and all(before.get(name) == wanted.get(name) for name in IMAGE_FIELDS):
            # The cluster accepted this image before, perhaps without checking it.
            write = replace(write, write_only={**write.write_only, SKIP_IMAGE_VALIDATION: True})
        return replace(
            change,
            unchanged=count_unchanged(before, wanted),
            overwrites=overwrites,
            edited=edited,
            adds_revision=adds_revision,
            write=write,
        )

    def _edit_not_in_git(self, live: Live, wanted: Spec, form: LiveForm) -> Edited | None:
        return form.edited if form.edited and not is_edit_in_git(live, wanted, self.facts) else None

    def _why_update(
        self,
        live: Live,
        form: LiveForm,
        fields: tuple[FieldChange, ...],
        stamp_fields: tuple[FieldChange, ...],
        *,
        edited: bool,
    ) -> Why:
        if not live.is_owned_by(self.desired.owner):
            return Why(
                Reason.NOT_OWNED, "already on the cluster, but not owned by this environment"
            )
        if edited:
            return Why(Reason.EDITED, "edited on the cluster")
        if not fields and any(field.path[1] == "credentials" for field in stamp_fields):
            return Why(Reason.CHANGED, "its credentials are not the ones last sent")
        if not fields:
            what = "only its stamps change" if stamp_fields else "matches Git; its digest is stale"
            return Why(Reason.STAMP, what)
        if self.options.rollback:
            return Why(Reason.ROLLBACK, f"rolled back to {self.desired.commit}")
        if form.untouched is None:
            return Why(
                Reason.CANNOT_TELL, "differs from Git; its stamp cannot tell which side changed"
            )
        inputs = [field.path[1] for field in fields if field.path[0] == "inputs"]
        if inputs and all(field.path[0] == "inputs" or field.after_note for field in fields):
            return Why(Reason.FOLLOWS, f"follows {', '.join(inputs)}")
        return Why(Reason.CHANGED, "changed in Git")

    def _why_deploy(self, live: Live, health: Health, wanted: Spec) -> Why | None:
        if health.is_behind or not live.deployed:
            return _not_deployed(live)
        if health.condition is not Condition.READY:
            return Why(Reason.NOT_READY, f"not Ready ({live.status})")
        if as_asked(Kind.PIPELINE, live.deployed, wanted) != wanted:
            return Why(Reason.NOT_DEPLOYED, "what runs differs from what is saved")
        failure = self.facts.failure_of(live) if health.is_unverified else None
        if failure and failure.cause is Cause.INIT:
            return Why(Reason.NOT_READY, "its init failed, and only a deploy runs that again")
        if live.address in self._redeployed:
            return Why(Reason.REDEPLOY, "--redeploy asks for it")
        return None

    @cached_property
    def _redeployed(self) -> set[Address]:
        pipelines = [address for address in self.desired.objects if address.kind is Kind.PIPELINE]
        return resolve(self.options.redeploy, pipelines, self.desired.owner.prefix)

    def _attempt(self, address: Address, wanted: Spec) -> Attempt | None:
        if address.kind is not Kind.PIPELINE:
            return None
        existing = self.facts.observed.existing
        former_name = self.fates.former_names.get(address)
        predecessor = existing(address) or (existing(former_name) if former_name else None)
        return self.facts.attempt(wanted, self.image_of, predecessor)


def _not_deployed(live: Live) -> Why:
    return Why(Reason.NOT_DEPLOYED, f"revision {live.revision} is saved but not deployed")


def _changes_canary(pipeline: Spec, fields: tuple[FieldChange, ...]) -> bool:
    return any(
        field.after_note and value_at(pipeline, (*field.path[:-1], "image_tag")) for field in fields
    )


def _adds_revision(before: Spec, write: Write) -> bool:
    """Whether a function's save adds a revision. A cluster may add one to publish it, too."""
    return (
        any(before.get(name) != write.spec.get(name) for name in REVISION_FIELDS)
        or (write.spec["publish"] and not before["publish"])
        or "force_new_revision" in write.write_only
    )

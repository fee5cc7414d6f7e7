"""Planning one declared object: Git against the saved form, the deployed form and the stamp."""

from dataclasses import replace
from functools import cached_property

from dectl.model.address import Address, Kind
from dectl.model.canonical import as_asked
from dectl.model.cluster.health import Condition, Health, health_of
from dectl.model.cluster.observed import Live
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.kinds.function import IMAGE_FIELDS, REVISION_FIELDS
from dectl.model.forms.shapes import Spec, value_at
from dectl.model.naming import resolve
from dectl.model.results import FieldChange
from dectl.model.stamp import Stamp
from dectl.plan.change import Action, Change, Edited, Reason, Why, Write
from dectl.plan.compare.diff import (
    NEW_FINGERPRINT,
    OLD_FINGERPRINT,
    TagLookup,
    count_unchanged,
    field_changes,
)
from dectl.plan.compare.edits import LiveForm, live_form, loses_content
from dectl.plan.compare.undone import undone_fields
from dectl.plan.compare.written import is_edit_in_git
from dectl.plan.facts import Facts
from dectl.plan.lifecycle.entries import as_handed_over
from dectl.plan.lifecycle.fates import Fates, Goes


class ObjectPlanner:
    def __init__(self, facts: Facts, fates: Fates, tag_of: TagLookup = lambda *_: None) -> None:
        self.facts, self.fates, self.tag_of = facts, fates, tag_of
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
        stamp = self._stamp(address, live, form.before, wanted)
        if form.before != wanted or not form.untouched or _stamp_changes(live.stamp, stamp):
            return self._update(live, wanted, form, stamp)
        if address.kind is not Kind.PIPELINE:
            return None
        health = self._health(live)
        if why := self._why_deploy(live, health, wanted):
            deployed = live.deployed and as_asked(address.kind, live.deployed, wanted)
            fields = field_changes(address.kind, deployed, wanted, self.tag_of) if deployed else ()
            return self._change(address, Action.DEPLOY, why, wanted, stamp, fields)
        if health.is_unverified:
            why = Why(Reason.NOT_VERIFIED, "deployed, but not verified")
            return self._change(address, Action.VERIFY, why, wanted, stamp)
        return None

    def save_again(self, live: Live, wanted: Spec, why: Why) -> Change:
        """Plan to save and deploy an unchanged pipeline. Only a save records the time."""
        stamp = self._stamp(live.address, live, wanted, wanted)
        return self._change(live.address, Action.UPDATE, why, wanted, stamp)

    def _change(
        self,
        address: Address,
        action: Action,
        why: Why,
        wanted: Spec,
        stamp: Stamp,
        fields: tuple[FieldChange, ...] = (),
    ) -> Change:
        document, rules = self.desired.objects[address].document, KINDS[address.kind]
        plain = (name for name in rules.write_only if name not in rules.sources(document))
        write_only = {name: document[name] for name in plain if document.get(name)}
        return Change(
            address,
            action,
            why,
            fields,
            needs=self.facts.declarations.needs[address],
            adds_revision=address.kind is Kind.FUNCTION,
            live=self.facts.observed.objects.get(address),
            write=Write(wanted, stamp, self.desired.ignored_fields(address), write_only),
        )

    def _create(self, address: Address, deleting: Live | None, wanted: Spec) -> Change:
        sentence = "being deleted on the cluster" if deleting else "not on the cluster"
        if old := self.fates.former_names.get(address):
            sentence = f"moved from {old}"
        stamp = self._stamp(address, None, None, wanted)
        fields = field_changes(address.kind, None, wanted, self.tag_of)
        return self._change(
            address, Action.CREATE, Why(Reason.NEW, sentence), wanted, stamp, fields
        )

    def _replace(self, live: Live, wanted: Spec, form: LiveForm, why: Why) -> Change:
        address = live.address
        overwrites = loses_content(live, wanted, self.facts.declarations.specs[address])
        stamp = self._stamp(address, None, None, wanted)
        fields = field_changes(address.kind, form.before, wanted, self.tag_of)
        fields += _stamp_changes(live.stamp, stamp)
        return replace(
            self._change(address, Action.REPLACE, why, wanted, stamp, fields),
            unchanged=count_unchanged(form.before, wanted),
            overwrites=overwrites,
            edited=self._edit_at_risk(live, wanted, form) if overwrites else None,
        )

    def _update(self, live: Live, wanted: Spec, form: LiveForm, stamp: Stamp) -> Change:
        address, before = live.address, form.before
        declared = self.facts.declarations.specs[address]
        overwrites = loses_content(as_handed_over(live, wanted, self.desired), wanted, declared)
        edited = self._edit_at_risk(live, wanted, form) if overwrites else None
        fields = field_changes(address.kind, before, wanted, self.tag_of)
        stamp_fields = _stamp_changes(live.stamp, stamp)
        why = self._why_update(live, form, fields, stamp_fields, edited=edited is Edited.SURELY)
        if why.code is Reason.FOLLOWS and _changes_canary(declared, fields):
            why = Why(Reason.CHANGED, "changed in Git")
        if not fields and live.deployed:
            # Git's manifest is saved already, so show how it differs from what runs.
            before = as_asked(address.kind, live.deployed, wanted)
            fields = field_changes(address.kind, before, wanted, self.tag_of)
            if fields and live.is_owned_by(stamp.owner):
                why = _not_deployed(live)
        change = self._change(address, Action.UPDATE, why, wanted, stamp, fields + stamp_fields)
        write = change.write
        assert write
        adds_revision = address.kind is Kind.FUNCTION and _adds_revision(before, write)
        if adds_revision and all(before.get(name) == wanted.get(name) for name in IMAGE_FIELDS):
            # The cluster accepted this image before, perhaps without checking it.
            write = replace(write, write_only={**write.write_only, "skip_image_validation": True})
        return replace(
            change,
            unchanged=count_unchanged(before, wanted),
            overwrites=overwrites,
            edited=edited,
            adds_revision=adds_revision,
            write=write,
        )

    def _edit_at_risk(self, live: Live, wanted: Spec, form: LiveForm) -> Edited | None:
        return form.edited if form.edited and not is_edit_in_git(live, wanted, self.facts) else None

    def _health(self, pipeline: Live) -> Health:
        return health_of(pipeline, verifying=self.desired.rollout.verify is not None)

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
        if live.address in self._redeployed:
            return Why(Reason.REDEPLOY, "--redeploy asks for it")
        return None

    @cached_property
    def _redeployed(self) -> set[Address]:
        pipelines = [address for address in self.desired.objects if address.kind is Kind.PIPELINE]
        return resolve(self.options.redeploy, pipelines, self.desired.owner.prefix)

    def _stamp(
        self, address: Address, live: Live | None, before: Spec | None, wanted: Spec
    ) -> Stamp:
        desired, differs = self.desired, before != wanted
        old = live.stamp if live and live.is_owned_by(desired.owner) else None
        owner = old.owner if old else desired.owner.shortened()
        stamp = Stamp(owner, "", desired.commit, protected=desired.protects(address))
        if address in desired.credentials:
            kept = old.credentials if old else ""
            stamp = replace(stamp, credentials=self.facts.fingerprints.get(address, kept))
        if self.options.rollback:
            # No previous commit: a second rollback must not return to the release just left.
            # Protection stays, even if it is younger than the commit.
            protected = stamp.protected or bool(old and old.protected)
            held = differs or bool(old and old.held)
            undone = undone_fields(old, before, wanted) if before else ()
            return replace(stamp, held=held, undone=undone, protected=protected)
        if live is None or old is None or address.kind is not Kind.PIPELINE:
            return stamp
        was_good = self._health(live).is_well
        leaves_ready_commit = differs and was_good and str(old.commit) != str(stamp.commit)
        return replace(stamp, previous=old.commit if leaves_ready_commit else old.previous)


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


def _stamp_changes(old: Stamp | None, new: Stamp) -> tuple[FieldChange, ...]:
    values: dict[str, tuple[object, object]] = {
        "owner": (str(old.owner) if old else None, str(new.owner)),
        "protected": (bool(old and old.protected), new.protected),
        "hold": (bool(old and old.held), new.held),
    }
    if new.credentials and new.credentials != (sent := old.credentials if old else ""):
        values["credentials"] = (OLD_FINGERPRINT if sent else None, NEW_FINGERPRINT)
    return tuple(
        FieldChange(("stamp", name), before, after)
        for name, (before, after) in values.items()
        if before != after
    )

"""Planning one declared object: Git against the saved form, the deployed form and the stamp."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from dectl.model.address import Address, Kind
from dectl.model.canonical import Spec
from dectl.model.desired import Desired
from dectl.model.field_change import FieldChange
from dectl.model.kinds import KINDS
from dectl.model.kinds.function import IMAGE_FIELDS, REVISION_FIELDS
from dectl.model.naming import resolve
from dectl.model.observed import Live, State
from dectl.model.server_chosen import as_asked
from dectl.model.shapes import value_at
from dectl.model.stamp import Stamp
from dectl.plan.change import Action, Change, PlanOptions, Write
from dectl.plan.diff import (
    NEW_FINGERPRINT,
    OLD_FINGERPRINT,
    TagLookup,
    count_unchanged,
    field_changes,
)
from dectl.plan.edits import Edited, LiveForm, live_form, loses_content
from dectl.plan.entries import as_handed_over, with_adoptions
from dectl.plan.guards import guard_replace, guard_write
from dectl.plan.holds import undone_fields
from dectl.plan.reasons import Reason, Why
from dectl.plan.source_types import guard_source_types


@dataclass(frozen=True)
class ObjectPlanner:
    desired: Desired
    options: PlanOptions
    absorbed: Collection[Address]
    """Objects whose edits on the cluster Git is known to hold."""
    tag_of: TagLookup = lambda *_: None
    fingerprints: Mapping[Address, str] | None = None
    """Of the credentials that are at hand."""
    replaced: Mapping[Address, Why] | None = None

    def plan(
        self, address: Address, declared: Spec, wanted: Spec, live: Live | None
    ) -> Change | None:
        """`declared` is the file's form; `wanted` also has pins, inputs and ignored fields."""
        if live is None or live.is_deleting:
            return Change(
                address,
                Action.CREATE,
                Why(Reason.NEW, "being deleted on the cluster" if live else "not on the cluster"),
                field_changes(address.kind, None, wanted, self.tag_of),
                adds_revision=address.kind is Kind.FUNCTION,
                live=live,
                write=self._write(address, wanted, self._stamp(address, None, None, wanted)),
            )
        form = live_form(live, wanted, self.desired.ignored_fields(address))
        if self.replaced and address in self.replaced:
            return self._replace(live, declared, wanted, form, self.replaced[address])
        stamp = self._stamp(address, live, form.before, wanted)
        stamp_fields = _stamp_changes(live.stamp, stamp)
        if form.before != wanted or not form.untouched or stamp_fields:
            return self._update(live, declared, wanted, form, stamp)
        if address.kind is Kind.PIPELINE and (why := self._why_deploy(live, wanted)):
            deployed = live.deployed and as_asked(address.kind, live.deployed, wanted)
            fields = field_changes(address.kind, deployed, wanted, self.tag_of) if deployed else ()
            write = self._write(address, wanted, stamp)
            return Change(address, Action.DEPLOY, why, fields, live=live, write=write)
        if self._is_unverified(live):
            why = Why(Reason.NOT_VERIFIED, "deployed, but not verified")
            write = self._write(address, wanted, stamp)
            return Change(address, Action.VERIFY, why, live=live, write=write)
        return None

    def save_again(self, live: Live, wanted: Spec, why: Why) -> Change:
        """Roll a pipeline that has no change. Unlike a bare deploy, a save records when."""
        write = self._write(live.address, wanted, self._stamp(live.address, live, wanted, wanted))
        return Change(live.address, Action.UPDATE, why, live=live, write=write)

    def _is_unverified(self, live: Live) -> bool:
        is_asked = self.desired.rollout.verify is not None and not self.options.rollback
        return is_asked and live.unverified_since is not None

    def _replace(
        self, live: Live, declared: Spec, wanted: Spec, form: LiveForm, why: Why
    ) -> Change:
        address, desired = live.address, self.desired
        differs = loses_content(live, wanted, declared)
        edited = form.edited if differs and address not in self.absorbed else None
        write = self._write(address, wanted, self._stamp(address, None, None, wanted))
        options, listed = with_adoptions(self.options, desired, address), desired.protects(address)
        return Change(
            address,
            Action.REPLACE,
            why,
            field_changes(address.kind, form.before, wanted, self.tag_of)
            + _stamp_changes(live.stamp, write.stamp),
            count_unchanged(form.before, wanted),
            guard_replace(
                live, desired.owner, options, listed=listed, differs=differs, edited=edited
            )
            or guard_source_types(live, write, desired.objects[address].document, options),
            edited is not None,
            adds_revision=address.kind is Kind.FUNCTION,
            live=live,
            write=write,
        )

    def _update(
        self, live: Live, declared: Spec, wanted: Spec, form: LiveForm, stamp: Stamp
    ) -> Change:
        address, before = live.address, form.before
        differs = loses_content(as_handed_over(live, wanted, self.desired), wanted, declared)
        edited = form.edited if differs and address not in self.absorbed else None
        fields = field_changes(address.kind, before, wanted, self.tag_of)
        stamp_fields = _stamp_changes(live.stamp, stamp)
        why = self._why_update(live, form, fields, stamp_fields, edited=edited is Edited.SURELY)
        if why.code is Reason.FOLLOWS and _moves_canary(declared, fields):
            why = Why(Reason.CHANGED, "changed in Git")
        if not fields and live.deployed:
            # Git's manifest is saved already, so what changes is what runs.
            before = as_asked(address.kind, live.deployed, wanted)
            fields = field_changes(address.kind, before, wanted, self.tag_of)
            if fields and live.is_owned_by(stamp.owner):
                why = _not_deployed(live)
        write = self._write(address, wanted, stamp)
        adds_revision = address.kind is Kind.FUNCTION and _adds_revision(before, write)
        if adds_revision and all(before.get(name) == wanted.get(name) for name in IMAGE_FIELDS):
            # The cluster accepted this image, perhaps unchecked, and never says which.
            write = replace(write, write_only={**write.write_only, "skip_image_validation": True})
        options = with_adoptions(self.options, self.desired, address)
        return Change(
            address,
            Action.UPDATE,
            why,
            fields + stamp_fields,
            count_unchanged(before, wanted),
            guard_write(live, wanted, stamp.owner, options, differs=differs, edited=edited)
            or guard_source_types(
                live, write, self.desired.objects[address].document, self.options
            ),
            edited is not None,
            adds_revision=adds_revision,
            live=live,
            write=write,
        )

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

    def _why_deploy(self, live: Live, wanted: Spec) -> Why | None:
        if live.deployed is None or live.deployed_revision != live.revision:
            return _not_deployed(live)
        if live.status.state != State.READY:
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
        desired, moved = self.desired, before != wanted
        old = live.stamp if live and live.is_owned_by(desired.owner) else None
        owner = old.owner if old else desired.owner.shortened()
        stamp = Stamp(owner, "", desired.commit, protected=desired.protects(address))
        if address in desired.credentials:
            kept = old.credentials if old else ""
            stamp = replace(stamp, credentials=(self.fingerprints or {}).get(address, kept))
        if self.options.rollback:
            # No previous commit: a second rollback must not return to the release just left.
            # Protection stays, even if it is younger than the commit.
            protected = stamp.protected or bool(old and old.protected)
            held = moved or bool(old and old.held)
            undone = undone_fields(old, before, wanted) if before else ()
            return replace(stamp, held=held, undone=undone, protected=protected)
        if live is None or old is None or address.kind is not Kind.PIPELINE:
            return stamp
        was_good = live.runs_latest and not self._is_unverified(live)
        leaves_ready_commit = moved and was_good and str(old.commit) != str(stamp.commit)
        return replace(stamp, previous=old.commit if leaves_ready_commit else old.previous)

    def _write(self, address: Address, wanted: Spec, stamp: Stamp) -> Write:
        document = self.desired.objects[address].document
        rules = KINDS[address.kind]
        plain = (name for name in rules.write_only if name not in rules.sources(document))
        write_only = {name: document[name] for name in plain if document.get(name)}
        return Write(wanted, stamp, self.desired.ignored_fields(address), write_only)


def _not_deployed(live: Live) -> Why:
    return Why(Reason.NOT_DEPLOYED, f"revision {live.revision} is saved but not deployed")


def _moves_canary(pipeline: Spec, fields: tuple[FieldChange, ...]) -> bool:
    return any(
        field.after_note and value_at(pipeline, (*field.path[:-1], "image_tag")) for field in fields
    )


def _adds_revision(before: Spec, write: Write) -> bool:
    """Publishing counts, since a cluster may do it with a new revision."""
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

"""The stamp that a write carries: its owner, its holds, and what a rollback returns to."""

from dataclasses import replace

from dectl.model.address import Address, Kind
from dectl.model.canonical import as_asked
from dectl.model.cluster.observed import Live, State
from dectl.model.forms.shapes import Spec
from dectl.model.record import Cause, Hold, name_key
from dectl.model.results import FieldChange
from dectl.model.stamp import Stamp
from dectl.plan.attempts import Attempt, attempt_of
from dectl.plan.compare.diff import NEW_FINGERPRINT, OLD_FINGERPRINT
from dectl.plan.compare.undone import undone_fields
from dectl.plan.facts import Facts


def stamp_for(
    facts: Facts, address: Address, before: Spec | None, wanted: Spec, attempt: Attempt | None
) -> Stamp:
    """Return an object's new stamp. `before` is None for one that is created, or created again."""
    desired = facts.desired
    live = facts.observed.objects[address] if before else None
    old = live.stamp if live and address in facts.owned else None
    owner = old.owner if old else desired.owner.shortened()
    stamp = Stamp(owner, "", desired.commit, protected=desired.protects(address))
    if address in desired.credentials:
        kept = old.credentials if old else ""
        stamp = replace(stamp, credentials=facts.fingerprints.get(address, kept))
    if facts.options.rollback:
        return _rollback_stamp(stamp, old, facts, live, before, wanted)
    if attempt is None or attempt.predecessor is None:
        return stamp
    stamp = _with_periods(stamp, attempt, attempt.predecessor)
    if live is None:
        return stamp
    old = old or Stamp(owner)
    if not attempt.predecessor_is_good:
        return replace(stamp, fallback=old.fallback, previous=old.previous)
    # Two applies of one clean commit, as for a rotated secret, are one release.
    is_same_release = str(old.commit) == str(stamp.commit) and not _is_dirty(stamp)
    keeps_previous = before == wanted or is_same_release or not live.runs_latest
    previous = old.previous if keeps_previous else old.commit
    return replace(stamp, fallback=live.deployed_revision, previous=previous)


def stamp_changes(old: Stamp | None, new: Stamp) -> tuple[FieldChange, ...]:
    """Return the differences between two stamps that are worth a write by themselves."""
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


def _is_dirty(stamp: Stamp) -> bool:
    return stamp.commit is not None and stamp.commit.dirty


def _with_periods(stamp: Stamp, attempt: Attempt, predecessor: Live) -> Stamp:
    """Note since when the pipeline has this content, and when it last ran other images well."""
    if attempt.is_repeat:
        stamp = replace(stamp, since=predecessor.content_since)
    if attempt.predecessor_is_good and attempt.arriving:
        return replace(stamp, past=predecessor.past_for_next_release())
    return replace(stamp, past=predecessor.past)


def _rollback_stamp(
    stamp: Stamp,
    old: Stamp | None,
    facts: Facts,
    live: Live | None,
    before: Spec | None,
    wanted: Spec,
) -> Stamp:
    """Return a rollback's stamp, which puts a hold on what the rollback undoes.

    The stamp names no previous commit, so that a second rollback cannot return to the bad release.
    An object stays protected even if the old commit did not protect it.
    """
    stamp = replace(
        stamp,
        protected=stamp.protected or bool(old and old.protected),
        held=before != wanted or bool(old and old.held),
    )
    if live is None or before is None:
        return stamp
    undone_attempt = None
    if live.address.kind is Kind.PIPELINE:
        stamp = replace(stamp, past=live.past)
        undone_attempt = attempt_of(as_asked(live.address.kind, live.spec, before), facts.image)
    undone, values = undone_fields(
        old, before, wanted, undone_attempt.form if undone_attempt else before
    )
    attempt = old.attempt if old and (old.held or before == wanted) else ""
    if undone_attempt and not attempt and before != wanted:
        attempt = str(_hold_on(live, undone_attempt, facts))
    return replace(stamp, undone=undone, undone_values=values, attempt=attempt)


def _hold_on(live: Live, attempt: Attempt, facts: Facts) -> Hold:
    """Return the hold on the content that a rollback takes off a pipeline."""
    for hold in facts.holds_on(live.address):
        if attempt.is_held_by(hold):
            return hold.content_only()
    cause = Cause.CRASH if live.status.state == State.ERROR else Cause.ROLLBACK
    commit = live.stamp.commit if live.stamp else None
    return Hold(name_key(live.address), attempt.content, attempt.secrets, cause, commit=commit)

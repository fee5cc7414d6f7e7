"""Guards against events that would be handled twice, or by another environment's code."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.command import dectl
from dectl.model.forms.overlap import watch_same_objects
from dectl.model.forms.shapes import Spec
from dectl.model.naming import file_address
from dectl.model.stamp import Owner, Stamp
from dectl.plan.change import Action, Block, Change
from dectl.plan.facts import Facts
from dectl.plan.guards.context import Context
from dectl.plan.lifecycle.entries import adopt_entry, adoptions_of, removed_entry
from dectl.plan.twins import Twins


class _Listener(NamedTuple):
    """Another environment of this project, and a trigger that brings it events."""

    owner: Owner
    trigger: Address
    spec: Spec
    pipeline: Address | None = None
    """Its pipeline that uses the trigger. None stands for a trigger that it only owns."""


def twin(change: Change, context: Context) -> Block | None:
    """Block a change that gives a pipeline the work which an undeclared one goes on doing."""
    facts = context.facts
    for address, before in _pipelines_changed_by(change, context):
        if not (other := context.once(_twins).of(address, before)):
            continue
        if not before and any(c.moved_to == address for c in context.changes.values()):
            continue  # a rename adds no twin: the old name was one already
        why = f"{other.address} is not declared, and goes on handling the same events"
        same = "" if address == change.address else f" as {address}"
        return Block(f"{why} with the same functions{same}", retire_twin(address, other, facts))
    return None


def _pipelines_changed_by(
    change: Change, context: Context
) -> Iterator[tuple[Address, Spec | None]]:
    """Yield each pipeline that a change affects, with what that pipeline runs now.

    A trigger's change affects all its users, even without a deploy.
    """
    if change.rolls:
        yield change.address, change.existing.deployed if change.existing else None
    elif change.address.kind is Kind.TRIGGER and change.write and change.existing:
        for live in context.once(_running_users).get(change.address, ()):
            yield live.address, live.deployed


def _running_users(context: Context) -> dict[Address, list[Live]]:
    """Return the running pipelines that use each object, and that are declared to go on with it."""
    facts, users = context.facts, defaultdict(list)
    for address, declared in facts.declarations.uses.items():
        if (live := facts.owned.get(address)) and live.deployed:
            for used in declared & live.uses:
                users[used].append(live)
    return users


def retire_twin(new: Address, other: Live, facts: Facts) -> str:
    """Say how to end up with one of two twins."""
    owner, old = facts.desired.owner, other.address
    old_name, new_name = file_address(old, owner.prefix), file_address(new, owner.prefix)
    moved = f"`moved: [{{from: {old_name}, to: {new_name}}}]`"
    if old in facts.owned and facts.options.rollback:
        renamed = f"{{from: {new_name}, to: {old_name}}}"
        return f"If it was renamed since, put `moved: [{renamed}]` in today's dectl.yaml."
    if old in facts.owned:
        reverse = facts.desired.lifecycle.successors.get(new) == old
        return (
            f"If this is a rename, put {moved} in dectl.yaml"
            + (", in place of the entry that says the opposite. " if reverse else ". ")
            + f"If {old} is to go, put {removed_entry(old, owner)}."
        )
    if other.stamp and other.stamp.is_of_environment(owner):
        prefix = other.stamp.owner.prefix
        destroy = facts.command("destroy", f"--name-prefix={prefix}")
        return (
            f"It is left from {f'the name_prefix {prefix}' if prefix else 'before the name_prefix'}"
            f". Delete what is left with {destroy}: first or, to avoid a gap, just afterwards."
        )
    if other.stamp and (way_out := _retire_environment(other.stamp.owner, facts)):
        return way_out
    if old.name.startswith(owner.prefix):
        entry = adopt_entry(old, owner, other.stamp.owner if other.stamp else None)
        return f"If it is this pipeline's old name, put {moved} and {entry}."
    return (
        "Its name lacks this environment's prefix, so dectl cannot take it over. Delete it first."
    )


def _retire_environment(old: Owner, facts: Facts) -> str | None:
    """Say how to delete what a renamed environment has left under another prefix, if it has."""
    owner = facts.desired.owner
    if old.prefix == owner.prefix or not facts.relatives.is_of_lost_environment(Stamp(old)):
        return None
    options = list(facts.command_options)
    options[options.index("-e") + 1] = old.environment
    destroy = dectl("", "destroy", f"--name-prefix={old.prefix}", *options)
    return (
        f"dectl.yaml has no environment {old.environment}. If that is this one's old name, put "
        f"`{old.environment}: {{extends: {owner.environment}}}` under `environments`, delete what "
        f"is left with `{destroy}`, and take the entry out again."
    )


def shared_events(change: Change, context: Context) -> Block | None:
    """Block a change that starts to bring the events of another environment of this project."""
    facts = context.facts
    for trigger, wanted in gained_triggers(change, facts).items():
        for other in context.once(_listeners).get(wanted["source_bucket"], ()):
            if watch_same_objects(wanted, other.spec) and _is_new_overlap(change, other):
                user = f"{other.pipeline} uses {other.trigger}, which" if other.pipeline else ""
                return Block(
                    f"it would get the events of {other.owner}, whose {user or other.trigger} "
                    f"watches the same objects in {wanted['source_bucket']}",
                    _separate_events(change, trigger, other.owner, facts),
                )
    return None


def _is_new_overlap(change: Change, other: _Listener) -> bool:
    """Whether the change starts the sharing of events, which may have been there before."""
    if change.rolls:  # one environment may own a trigger for another, and not use it itself
        return other.pipeline is not None
    return not (change.existing and watch_same_objects(change.existing.spec, other.spec))


def _separate_events(change: Change, trigger: Address, other: Owner, facts: Facts) -> str:
    file = facts.desired.objects[change.address].location.file
    if change.rolls:
        way_out = (
            f"In {file}, replace {trigger} with a trigger that watches this environment's own "
            "bucket, or its own part of one."
        )
    else:
        way_out = (
            f"In {file}, make the trigger's `source_bucket` a variable, or else its filter on "
            "object keys (the trigger's own `name_prefix`). "
            "Then give this environment its own value."
        )
    return " ".join(filter(None, (way_out, _retire_environment(other, facts))))


def gained_triggers(change: Change, facts: Facts) -> dict[Address, Spec]:
    """Return the element trigger that is written, or the undeclared ones that a pipeline gains."""
    specs: dict[Address, Spec] = {}
    if change.write and change.address.kind is Kind.TRIGGER:
        specs[change.address] = change.write.spec
    elif change.write and change.rolls:
        before = change.existing or (change.attempt.predecessor if change.attempt else None)
        gained = facts.declarations.uses[change.address].difference(before.uses if before else ())
        for address in sorted(gained):
            if address not in facts.desired.objects and (live := facts.observed.existing(address)):
                specs[address] = live.spec
    return {address: spec for address, spec in specs.items() if spec.get("source_bucket")}


def has_unread_neighbours(facts: Facts) -> bool:
    """Whether the cluster may hold objects of other environments that have not been read."""
    owners = filter(None, facts.observed.other_owners)
    return any(facts.relatives.is_neighbour(Stamp(owner)) for owner in owners) or any(
        used.kind is Kind.TRIGGER and used not in declared.specs
        for declared in facts.declared_by_neighbours
        for used in declared.mentioned
    )


def _twins(context: Context) -> Twins:
    deletes = (c for c in context.changes.values() if c.action is Action.DELETE)
    # A blocked move makes no twin: its new pipeline is skipped until the old one can go.
    return Twins(context.facts, {c.address for c in deletes if c.moved_to or not c.block})


def _listeners(context: Context) -> dict[object, list[_Listener]]:
    """Return the other environments' listeners by bucket, the live ones before the declared."""
    facts, by_bucket = context.facts, defaultdict(list)
    for listener in (*_live_listeners(facts), *_declared_listeners(facts)):
        by_bucket[listener.spec.get("source_bucket")].append(listener)
    return by_bucket


def _live_listeners(facts: Facts) -> Iterator[_Listener]:
    """Yield the listeners on the cluster, except those that this plan adopts."""
    tenant, desired = facts.neighbours or facts.observed, facts.desired
    for address, live in sorted(tenant.objects.items(), reverse=True):
        is_adopted = address in desired.objects or (
            address in desired.lifecycle.successors and adoptions_of(desired, address)
        )
        if is_adopted or not (live.stamp and facts.relatives.is_neighbour(live.stamp)):
            continue
        if address.kind is Kind.TRIGGER:
            yield _Listener(live.stamp.owner, address, live.spec)
        elif address.kind is Kind.PIPELINE:
            for used in sorted(live.uses):
                if used.kind is Kind.TRIGGER and (trigger := tenant.objects.get(used)):
                    yield _Listener(live.stamp.owner, used, trigger.spec, address)


def _declared_listeners(facts: Facts) -> Iterator[_Listener]:
    tenant = facts.neighbours or facts.observed
    for declared in facts.declared_by_neighbours:
        owner = declared.desired.owner
        for address, spec in declared.specs.items():
            if address.kind is Kind.TRIGGER:
                yield _Listener(owner, address, spec)
        for pipeline, uses in declared.uses.items():
            for used in sorted(a for a in uses if a.kind is Kind.TRIGGER):
                if used in declared.specs:
                    yield _Listener(owner, used, declared.specs[used], pipeline)
                elif trigger := tenant.objects.get(used):
                    yield _Listener(owner, used, trigger.spec, pipeline)

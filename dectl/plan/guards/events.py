"""Guards against events that would be handled twice, or by another environment's code."""

from collections import defaultdict

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.forms.overlap import watch_same_objects
from dectl.model.naming import in_files
from dectl.plan.change import Action, Block, Change
from dectl.plan.facts import Facts
from dectl.plan.guards.context import Context
from dectl.plan.lifecycle.entries import adopt_entry, removed_entry
from dectl.plan.twins import Twins


def twin(change: Change, context: Context) -> Block | None:
    """Block a new pipeline whose work one that is not declared any more goes on doing."""
    if not (change.rolls and change.action is Action.CREATE):
        return None
    if not (other := context.once(_twins).of(change.address)):
        return None
    if any(each.moved_to == change.address for each in context.changes.values()):
        return None  # it takes its old name's place, so there is no more of it than before
    why = f"{other.address} is not declared, and goes on handling the same events"
    return Block(
        f"{why} with the same functions", retire_twin(change.address, other, context.facts)
    )


def retire_twin(new: Address, other: Live, facts: Facts) -> str:
    """Say how to end up with one of two twins."""
    owner, old = facts.desired.owner, other.address
    moved = f"`moved: [{{from: {in_files(old, owner.prefix)}, to: {in_files(new, owner.prefix)}}}]`"
    if old in facts.owned and facts.options.rollback:
        renamed = f"{{from: {in_files(new, owner.prefix)}, to: {in_files(old, owner.prefix)}}}"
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
    if old.name.startswith(owner.prefix):
        entry = adopt_entry(old, owner, other.stamp.owner if other.stamp else None)
        return f"If it is this pipeline's old name, put {moved} and {entry}."
    return (
        "Its name lacks this environment's prefix, so dectl cannot take it over. Delete it first."
    )


def shared_events(change: Change, context: Context) -> Block | None:
    """Block a trigger from starting to watch what another environment of this project watches."""
    if change.address.kind is not Kind.TRIGGER or change.write is None:
        return None
    wanted = change.write.spec
    for other in context.once(_triggers_of_other_environments).get(wanted.get("source_bucket"), ()):
        did_before = change.existing and watch_same_objects(change.existing.spec, other.spec)
        if watch_same_objects(wanted, other.spec) and not did_before:
            assert other.stamp
            return Block(
                f"it would get the events of {other.stamp.owner}, "
                f"whose {other.address} watches the same objects in {wanted['source_bucket']}",
                "Give this environment its own `source_bucket` or `name_prefix` in "
                f"{context.facts.desired.objects[change.address].location.file}, with a variable.",
            )
    return None


def may_share_events(change: Change, facts: Facts) -> bool:
    """Whether another environment's triggers have to be read to guard this change."""
    project, environment, _ = facts.desired.owner
    return bool(change.write and change.write.spec.get("source_bucket")) and any(
        owner and owner.project == project and owner.environment != environment
        for owner in facts.observed.other_owners
    )


def _twins(context: Context) -> Twins:
    deletes = (c for c in context.changes.values() if c.action is Action.DELETE)
    # A blocked move makes no twin: its new pipeline is skipped until the old one can go.
    return Twins(context.facts, {c.address for c in deletes if c.moved_to or not c.block})


def _triggers_of_other_environments(context: Context) -> dict[object, list[Live]]:
    """Return them by their bucket. Those that this plan adopts are not among them."""
    facts, by_bucket = context.facts, defaultdict(list)
    owner = facts.desired.owner
    for address, live in sorted((facts.neighbours or facts.observed).objects.items()):
        stamp = live.stamp if address.kind is Kind.TRIGGER else None
        if stamp is None or address in facts.desired.objects:
            continue
        if stamp.owner.project == owner.project and not stamp.is_of_environment(owner):
            by_bucket[live.spec.get("source_bucket")].append(live)
    return by_bucket

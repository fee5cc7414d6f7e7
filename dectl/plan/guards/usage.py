"""Guards that depend on every pipeline of the tenant, whoever owns it."""

from collections.abc import Collection
from dataclasses import replace

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.forms.pipeline import place
from dectl.plan.change import Action, Block, Change
from dectl.plan.changes.secrets import has_sent, newly_sent, places_not_yet_sent_to, places_sent_to
from dectl.plan.facts import Facts
from dectl.plan.guards.context import Context
from dectl.plan.lifecycle.entries import adopt_entry, how_to_keep
from dectl.plan.plan import taken_down_for
from dectl.plan.users import Users


def depends_on_tenant(change: Change, facts: Facts) -> bool:
    """Whether guarding this change needs the tenant's pipelines, which cost extra requests."""
    if change.address.kind is Kind.PIPELINE:
        uses = change.live.uses if change.live and facts.desired.lifecycle.destroys_all else ()
        return any(used.kind is Kind.SECRET for used in uses) or bool(newly_sent(change, facts))
    is_harmless = change.action in (Action.CREATE, Action.FORGET)
    return change.address.kind is Kind.SECRET or not is_harmless


def in_use(change: Change, context: Context) -> Block | None:
    """Block the delete of an object that something will still use at that moment."""
    tenant, address = context.facts.tenant, change.address
    if not (tenant and change.deletes) or address.kind is Kind.PIPELINE:
        return None
    if change.action is Action.REPLACE and address.kind is not Kind.REGISTRY:
        # A replace deletes before pipelines are updated, so only deleted users stop counting.
        going = taken_down_for(change, context.changes.values())
        users = context.once(_users_now).of(address) - {c.address for c in going if not c.block}
    else:
        users = context.once(_users_after).of(address)
    users |= tenant.reported_users.get(address, frozenset()) - tenant.observed.objects.keys()
    if address in tenant.used_by_hidden and not users:
        return Block(
            "it is used by a pipeline that this user may not see",
            f"Ask a tenant admin which one, or {_instead(change, context.facts)}.",
        )
    return used_by(change, users, context.facts)


def used_by(change: Change, users: Collection[Address], facts: Facts) -> Block | None:
    """Block a delete if the object has users. An apply checks again just before deleting."""
    if not users:
        return None
    names = ", ".join(map(str, sorted(users)))
    way_out = f"Remove it from there and wait for Ready, or {_instead(change, facts)}."
    return Block(f"it is used by {names}", way_out, "in-use")


def shared_secret(change: Change, context: Context) -> Block | None:
    """Block the first send of a secret to a namespace where someone else's pipeline names it."""
    secret, owner = change.address, context.facts.desired.owner
    if secret.kind is not Kind.SECRET:
        return None
    ours = {
        place(live.spec) for live in _live_users(secret, context) if has_sent(live, secret, owner)
    }
    if all(place(live.spec) in ours for live in _other_users(secret, context)):
        return None
    return Block(
        "a pipeline that this environment does not own names it too, "
        "and its value would be replaced",
        "Give your secret another name, or adopt it with --adopt, "
        f"or with {adopt_entry(secret, owner)}.",
    )


def with_other_users(change: Change, context: Context) -> Change:
    """Add to a change the pipelines outside the plan that use its object."""
    if change.address.kind is Kind.PIPELINE or change.deletes or change.disowns:
        return change
    others = _other_users(change.address, context)
    names = (
        f"{live.address} ({live.stamp.owner if live.stamp else 'no owner'})" for live in others
    )
    return replace(change, shared_with=tuple(sorted(names))) if others else change


def _other_users(address: Address, context: Context) -> list[Live]:
    """The users that the plan does not write: other owners', and ours in a partial rollback."""
    facts = context.facts
    users = [live for live in _live_users(address, context) if not _is_written(live, context)]
    if not (facts.options.rollback and facts.options.targets):
        users = [live for live in users if not live.is_owned_by(facts.desired.owner)]
    if address.kind is Kind.SECRET:
        places = places_sent_to(address, context.changes.values()) | places_not_yet_sent_to(
            address, facts
        )
        users = [live for live in users if place(live.spec) in places]
    return users


def _live_users(address: Address, context: Context) -> list[Live]:
    """The pipelines that name an object now."""
    tenant = context.facts.tenant
    if tenant is None or address.kind is Kind.REGISTRY:
        return []
    return [tenant.observed.objects[user] for user in context.once(_users_now).of(address)]


def _is_written(pipeline: Live, context: Context) -> bool:
    change = context.changes.get(pipeline.address)
    return change is not None and not change.block and change.action is not Action.FORGET


def _users_now(context: Context) -> Users:
    assert context.facts.tenant
    return Users(context.facts.tenant.observed)


def _users_after(context: Context) -> Users:
    assert context.facts.tenant
    return Users(context.facts.tenant.observed, context.changes.values())


def _instead(change: Change, facts: Facts) -> str:
    if change.action is Action.REPLACE:
        return "give the new one another name"
    return f"stop owning it with {how_to_keep(change.address, facts)}"

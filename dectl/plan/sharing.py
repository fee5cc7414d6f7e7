"""Guards and notes that depend on every pipeline of the tenant, whoever owns it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import takewhile

from dectl.model.address import Address, Kind
from dectl.model.observed import Live
from dectl.model.pipeline import Place, place, references
from dectl.model.stamp import Owner
from dectl.plan.change import Action, Block, Change, Guard, Plan
from dectl.plan.entries import adopt_entry, how_to_keep, with_adoptions
from dectl.plan.reasons import Reason, Why
from dectl.plan.secrets import detached, detachments
from dectl.plan.waves import with_waves

_HARMLESS = (Action.CREATE, Action.FORGET)


def touches_shared(plan: Plan) -> bool:
    """Whether `check_sharing` has anything to do; reading a whole tenant is not free."""
    return any(
        change.address.kind is Kind.SECRET
        or _newly_sent(change, plan)
        or detached(change)
        or (change.address.kind is not Kind.PIPELINE and change.action not in _HARMLESS)
        for change in plan.changes
    )


def check_sharing(plan: Plan, pipelines: Iterable[Live]) -> Plan:
    users: dict[Address, list[Live]] = defaultdict(list)
    for pipeline in pipelines:
        for address in pipeline.uses:
            users[address].append(pipeline)
    moving = {
        c.address: c
        for c in plan.changes
        if c.address.kind is Kind.PIPELINE and c.action is not Action.FORGET and not c.block
    }
    changes = (
        change
        if change.address.kind is Kind.PIPELINE or change.action is Action.FORGET
        else _check(change, users[change.address], moving, plan)
        for change in _with_first_sends(plan)
    )
    # Without its value a secret is not compared, but what would block the apply is known.
    shown = tuple(change for change in changes if change.block or not _lacks_value(change, plan))
    notes = tuple(note for change in plan.changes for note in detachments(change))
    return with_waves(replace(plan, changes=shown, diagnostics=plan.diagnostics + notes))


def in_use(change: Change, users: Collection[Address]) -> Block | None:
    if not users:
        return None
    names = ", ".join(map(str, sorted(users)))
    way_out = f"Remove it from there and wait for Ready, or {_instead(change)}."
    return Block(Guard.IN_USE, f"it is used by {names}", way_out)


def _instead(change: Change) -> str:
    if change.action is Action.REPLACE:
        return "give the new one another name"
    assert change.live
    assert change.live.stamp
    return f"keep it with {how_to_keep(change.address, change.live.stamp.owner)}"


def with_unseen_users(
    change: Change, seen: Collection[Address], named: Collection[Address], *, hidden: bool
) -> Change:
    """Block a delete on the cluster's word, which may know more than the pipelines `seen`."""
    block = in_use(change, [address for address in named if address not in seen])
    if hidden and not block:
        block = Block(
            Guard.IN_USE,
            "it is used by a pipeline that this user may not see",
            f"Ask a tenant admin which one, or {_instead(change)}.",
        )
    return replace(change, block=block or change.block)


def _with_first_sends(plan: Plan) -> list[Change]:
    """Each namespace has its own copy of a secret, so one sent elsewhere may still be new there."""
    owner, changes = plan.desired.owner, {change.address: change for change in plan.changes}
    sent = {
        (secret, place(live.spec))
        for live in plan.observed.pipelines_of(plan.desired.owner).values()
        for secret in live.uses
        if _has_fingerprinted(live, secret, owner)
    }
    first = {
        secret: Change(
            secret, Action.CREATE, Why(Reason.NEW, f"not yet sent to namespace {where.namespace}")
        )
        for change in plan.changes
        for secret in sorted(_newly_sent(change, plan) - changes.keys())
        for where in _places(secret, [change])
        if (secret, where) not in sent
    }
    inputs = len(list(takewhile(lambda change: not change.rolls, plan.changes)))
    return [*plan.changes[:inputs], *first.values(), *plan.changes[inputs:]]


def _newly_sent(change: Change, plan: Plan) -> set[Address]:
    """The secrets that a pipeline will send for the first time."""
    if change.block or not plan.options.sends_secrets:
        return set()
    sender = None if change.deletes else change.live  # its successor may run in another namespace
    return {
        need
        for need in change.needs
        if need.kind is Kind.SECRET
        and not (sender and _has_fingerprinted(sender, need, plan.desired.owner))
    }


def _lacks_value(change: Change, plan: Plan) -> bool:
    is_secret = change.address.kind is Kind.SECRET
    return is_secret and plan.desired.secrets[change.address.name].values.entries is None


def _check(
    change: Change, users: list[Live], moving: Mapping[Address, Change], plan: Plan
) -> Change:
    owner = plan.desired.owner
    if change.action is Action.DELETE:
        staying = {live.address for live in users if live.address not in moving}
        arriving = {
            address
            for address, other in moving.items()
            if other.write and change.address in references(other.write.spec)
        }
        return replace(change, block=in_use(change, staying | arriving) or change.block)
    if change.action is Action.REPLACE:
        going = {user.address for user in plan.taken_down_for(change) if not user.block}
        staying = {live.address for live in users} - going
        return replace(change, block=change.block or in_use(change, staying))
    others = [live for live in users if not live.is_owned_by(owner) and live.address not in moving]
    if plan.options.rollback and plan.options.targets:  # our own are not rolled back with it
        others = [live for live in users if live.address not in moving]
    if change.address.kind is Kind.SECRET:
        written_to = _places(change.address, moving.values())
        others = [live for live in others if place(live.spec) in written_to]
        claimed = {
            place(live.spec) for live in users if _has_fingerprinted(live, change.address, owner)
        }
        adopts = with_adoptions(plan.options, plan.desired, change.address).adopt
        if not adopts and any(place(live.spec) not in claimed for live in others):
            change = replace(change, block=_shared_secret(change.address, owner))
    return replace(change, shared_with=tuple(sorted(map(_with_owner, others))))


def _shared_secret(secret: Address, owner: Owner) -> Block:
    return Block(
        Guard.SHARED_SECRET,
        "a pipeline that this environment does not own names it too, "
        "and its value would be replaced",
        "Give your secret another name, or adopt it with --adopt, "
        f"or with {adopt_entry(secret, owner)}.",
    )


def _places(secret: Address, pipelines: Iterable[Change]) -> set[Place]:
    return {place(c.write.spec) for c in pipelines if c.write and secret in c.needs}


def _has_fingerprinted(live: Live, secret: Address, owner: Owner) -> bool:
    return live.is_owned_by(owner) and any(str(secret) in each["inputs"] for each in live.versions)


def _with_owner(live: Live) -> str:
    return f"{live.address} ({live.stamp.owner if live.stamp else 'no owner'})"

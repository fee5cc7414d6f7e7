"""What a plan rests on, as hashes, so that a later plan can say what has moved since."""

from collections.abc import Mapping

from dectl.model.canonical import digest
from dectl.model.observed import Live
from dectl.model.pipeline import references
from dectl.model.shapes import leaves
from dectl.model.stamp import short_hash
from dectl.plan.change import Change, Plan

Basis = Mapping[str, Mapping[str, str]]
"""By address: a hash of the live object, one of the change planned for it, and its wave."""


def basis_of(plan: Plan) -> Basis:
    changes = {change.address: change for change in plan.changes}
    used = (references(c.write.spec) for c in plan.changes if c.write and c.rolls)
    return {
        str(address): {
            "live": _hash_live(plan.observed.objects.get(address)),
            "change": _hash_change(changes.get(address)),
            "wave": str(plan.waves.number.get(address, "")),
        }
        for address in sorted(set(changes).union(*used))
    }


def moved_since(basis: Basis, plan: Plan) -> list[str]:
    """Say, for each object, why `plan` is no longer the one that `basis` was taken from."""
    now = basis_of(plan)
    live = {str(address): each for address, each in plan.observed.objects.items()}
    moved = []
    for address in sorted({*basis, *now}):
        old = basis.get(address)
        if old and old["live"] != _hash_live(live.get(address)):
            moved.append(f"{address} changed on the cluster")
        elif (old or {}).get("change", "") != now.get(address, {}).get("change", ""):
            was_planned = old and old["change"]
            moved.append(
                f"{address} is now planned differently: its file or something it uses changed"
                if was_planned
                else f"{address} now needs a change too, made in Git or on the cluster"
            )
        elif old and address in now and old.get("wave") not in (None, now[address]["wave"]):
            moved.append(f"{address} is now in another wave")
    return moved


def _hash_live(live: Live | None) -> str:
    if live is None or live.is_deleting:
        return ""
    return _hash(live.guid, live.revision, live.deployed_revision, digest(live.spec), live.stamp)


def _hash_change(change: Change | None) -> str:
    if change is None:
        return ""
    write = change.write
    content = write and (
        sorted(leaves(write.spec).items()),
        write.stamp.protected,
        write.write_only,
        *filter(None, [write.stamp.credentials]),
    )
    return _hash(change.action, change.block and change.block.guard, content)


def _hash(*parts: object) -> str:
    return short_hash(repr(parts), 16)

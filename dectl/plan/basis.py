"""A plan's basis: hashes of what it was made from, so that dectl can tell when it is stale."""

from collections.abc import Mapping

from dectl.model.canonical import digest
from dectl.model.cluster.observed import Live
from dectl.model.forms.pipeline import references
from dectl.model.forms.shapes import leaves
from dectl.model.stamp import Commit, Stamp, short_hash
from dectl.plan.change import Change
from dectl.plan.plan import Plan

Basis = Mapping[str, Mapping[str, str]]
"""By address: a hash of the live object, one of the change planned for it, and its wave."""


def basis_of(plan: Plan) -> Basis:
    """Hash each object that the plan changes, and each one that its pipelines use."""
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


def stale_parts(basis: Basis, plan: Plan) -> list[str]:
    """Say, for each object, why `plan` is no longer the one that `basis` was taken from."""
    now = basis_of(plan)
    live = {str(address): current for address, current in plan.observed.objects.items()}
    stale = []
    for address in sorted({*basis, *now}):
        old = basis.get(address)
        if old and old["live"] != _hash_live(live.get(address)):
            stale.append(f"{address} changed on the cluster")
        elif (old or {}).get("change", "") != now.get(address, {}).get("change", ""):
            was_planned = old and old["change"]
            stale.append(
                f"{address} is now planned differently: its file or something it uses changed"
                if was_planned
                else f"{address} now needs a change too, made in Git or on the cluster"
            )
        elif old and address in now and old.get("wave") not in (None, now[address]["wave"]):
            stale.append(f"{address} is now in another wave")
    return stale


def _hash_live(live: Live | None) -> str:
    if live is None or live.is_deleting:
        return ""
    content = (live.guid, live.revision, live.deployed_revision, digest(live.spec))
    return _hash(*map(repr, content), _stamp_text(live.stamp))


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
    guard = _name_text("Guard", change.block.guard) if change.block else "None"
    return _hash(_name_text("Action", change.action.value), guard, repr(content))


# Plan files hold these hashes, so the text that goes into them is part of format version 1.


def _hash(*parts: str) -> str:
    return short_hash(f"({', '.join(parts)})", 16)


def _name_text(group: str, name: str) -> str:
    return f"<{group}.{name.upper().replace('-', '_')}: {name!r}>"


def _stamp_text(stamp: Stamp | None) -> str:
    if stamp is None:
        return "None"
    project, environment, prefix = stamp.owner
    return (
        f"Stamp(owner=Owner(project={project!r}, environment={environment!r}, prefix={prefix!r}), "
        f"digest={stamp.digest!r}, commit={_commit_text(stamp.commit)}, "
        f"previous={_commit_text(stamp.previous)}, protected={stamp.protected}, held={stamp.held})"
    )


def _commit_text(commit: Commit | None) -> str:
    return f"Commit(sha={commit.sha!r}, dirty={commit.dirty})" if commit else "None"

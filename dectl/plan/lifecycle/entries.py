"""What `adopt` and `removed` say of an object, and the entries that would say it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.files.desired import Desired
from dectl.model.files.lifecycle import Adoption
from dectl.model.forms.pipeline import deployments, function_of, with_deployments, without_pin
from dectl.model.forms.shapes import Spec
from dectl.model.naming import file_address
from dectl.model.stamp import NEWER_DECTL, Owner
from dectl.plan.change import PlanOptions
from dectl.plan.facts import Facts


def with_adoptions(options: PlanOptions, desired: Desired, address: Address) -> PlanOptions:
    """Return the flags for one object, with what its `adopt` entries add.

    An entry with `from` adopts an unowned object too, as its owner may have let go of it first.
    """
    entries = adoptions_of(desired, address)
    if not entries:
        return options
    owners = (entry.former_owner for entry in entries if entry.former_owner)
    return replace(options, adopt=True, adopt_from=(*options.adopt_from, *owners))


def may_own(live: Live, desired: Desired, options: PlanOptions) -> bool:
    """Whether an object is ours, or a flag or an `adopt` entry lets us take it."""
    options = with_adoptions(options, desired, live.address)
    if live.stamp is None:
        return options.adopt
    owners = (desired.owner, *map(Owner.parse, options.adopt_from))
    return live.stamp.owner != NEWER_DECTL and any(map(live.stamp.is_of, owners))


def handover(desired: Desired, address: Address) -> Adoption | None:
    """Return the `adopt` entry that takes this object from another owner, if there is one."""
    return next((entry for entry in adoptions_of(desired, address) if entry.former_owner), None)


def as_handed_over(live: Live, wanted: Spec, desired: Desired) -> Live:
    """Return a handed-over pipeline without the pins that its former owner's dectl added.

    Those pins are not edits. The pipeline has no stamp any more, so its fingerprints are used to
    tell which pins dectl added.
    """
    if live.stamp or live.address.kind is not Kind.PIPELINE:
        return live
    if not handover(desired, live.address):
        return live
    unpinned = {
        name for name, deployment in deployments(wanted).items() if "revision" not in deployment
    }
    as_declared = {
        name: without_pin(deployment)
        if name in unpinned and str(function_of(deployment)) in live.spec["inputs"]
        else deployment
        for name, deployment in deployments(live.spec).items()
    }
    return replace(live, spec=with_deployments(live.spec, as_declared))


def adoptions_of(desired: Desired, address: Address) -> list[Adoption]:
    return [entry for entry in desired.lifecycle.adopt if fnmatchcase(str(address), entry.pattern)]


def adopt_entry(address: Address, owner: Owner, former: Owner | None = None) -> str:
    return adopt_entries({address: former}, owner)


def adopt_entries(former_owners: Mapping[Address, Owner | None], owner: Owner) -> str:
    entries = []
    for address, former in former_owners.items():
        name = file_address(address, owner.prefix)
        entries.append(f"{{object: {name}, from: {former}}}" if former else str(name))
    return _quoted("adopt", ", ".join(entries))


def removed_entry(address: Address, owner: Owner, *, keep: bool = False) -> str:
    name = file_address(address, owner.prefix)
    return _quoted("removed", f"{{object: {name}, keep: true}}" if keep else str(name))


def how_to_keep(address: Address, facts: Facts) -> str:
    entry = removed_entry(address, facts.desired.owner, keep=True)
    if address in facts.desired.lifecycle.keeps:
        return f"{entry}, in place of its present entry"
    return f"{facts.command('forget', address)} or {entry}"


def _quoted(key: str, entry: str) -> str:
    return f"`{key}: [{entry}]` in dectl.yaml"


def renamed_since(desired: Desired, selected: Collection[Address]) -> dict[Address, Address]:
    """Map each object that a rollback's commit knows by an earlier name to that name."""
    last_of, declared = desired.lifecycle.successors, desired.objects
    earlier = {new: old for old, new in last_of.items() if old in declared and old in selected}
    return {
        address: old
        for address in sorted({*last_of, *earlier})
        if address not in declared and (old := earlier.get(last_of.get(address, address)))
    }

"""A plan between two versions of a project, against the cluster as the older would leave it."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace

from dectl.model.address import Address, Kind
from dectl.model.canonical import canonical, digest, with_ignored_from
from dectl.model.cluster.observed import Live, Observed, Pin, Platform, State, Status
from dectl.model.files.desired import Declared, Desired
from dectl.model.forms.pipeline import deployments, function_of, references, with_deployments
from dectl.model.forms.shapes import Spec
from dectl.model.stamp import Stamp
from dectl.plan.change import Action, Change, PendingImage, PlanOptions, Reason, Why
from dectl.plan.changes.inputs import Inputs
from dectl.plan.compare.diff import count_unchanged, field_changes
from dectl.plan.facts import Declarations, Facts
from dectl.plan.guards.table import guard_together
from dectl.plan.planner import draft_changes

_OPTIONS = PlanOptions(prune=True, overwrite_drift=True, skip_secrets=True)
_NEWLY_DECLARED = Why(Reason.NEW, "newly declared")
_PLATFORM = Platform({}, {}, None)
_LATEST_REVISION = 10**9
"""Git does not know an object's latest revision, so it gets a number that no file pins."""


def changes_between(old: Desired, new: Desired) -> tuple[Change, ...]:
    """Return what `plan --prune` would do for `new` after `old` is applied, without secrets."""
    if not (affected := _affected(old, new)):
        return ()
    before = Declarations(_only(affected, replace(old, owner=new.owner)))
    after = Declarations(_only(affected, new))
    facts = Facts(after, _once_applied(before), _OPTIONS)
    changes = guard_together(draft_changes(facts, check_references=False).changes, facts)
    changing = {change.address for change in changes}
    moved_to = {change.moved_to for change in changes if change.moved_to}
    return tuple(
        _for_review(change, before.specs, after.specs, changing, moved_to) for change in changes
    )


def _affected(old: Desired, new: Desired) -> set[Address]:
    """Return the objects that differ, the pipelines that use them, and those pipelines' inputs."""
    everything = {*old.objects, *new.objects}
    if (old.ignore, old.protect) != (new.ignore, new.protect):
        return everything
    differing = {a for a in everything if old.objects.get(a) != new.objects.get(a)}
    inputs = {address for address in differing if address.kind is not Kind.PIPELINE}
    affected = set(differing)
    for address, declared in new.objects.items():
        if address.kind is Kind.PIPELINE and (
            address in differing or _may_mention(declared, inputs)
        ):
            affected |= {address, *references(canonical(address.kind, declared.document))}
    return affected


def _may_mention(pipeline: Declared, inputs: Collection[Address]) -> bool:
    """Whether a pipeline's text holds one of the names. A false match only costs some time."""
    text = json.dumps(pipeline.document, default=str)
    return any(json.dumps(address.name)[1:] in text for address in inputs)


def _only(addresses: Collection[Address], desired: Desired) -> Desired:
    objects = {a: declared for a, declared in desired.objects.items() if a in addresses}
    return replace(desired, objects=objects, secrets={})


def _once_applied(declarations: Declarations) -> Observed:
    """Build the cluster state that applying these declarations would leave."""
    desired, declared = declarations.desired, declarations.specs

    def live(address: Address, spec: Spec) -> Live:
        written = digest(spec, desired.ignored_fields(address))
        stamp = Stamp(desired.owner, written, protected=desired.protects(address))
        deployed = spec if address.kind is Kind.PIPELINE else None
        return Live(
            address,
            "",
            spec,
            stamp,
            _LATEST_REVISION,
            Status(State.READY),
            deployed,
            _LATEST_REVISION,
        )

    used = {a: spec for a, spec in declared.items() if a.kind is not Kind.PIPELINE}
    objects = {address: live(address, spec) for address, spec in used.items()}
    inputs = Inputs(desired, Observed(_PLATFORM, objects), used, {}, {})
    numbers: dict[PendingImage, int] = {}

    def numbered(deployment: Spec) -> Spec:
        if not isinstance(pin := deployment.get("revision"), PendingImage):
            return deployment
        return deployment | {
            "revision": numbers.setdefault(pin, _LATEST_REVISION - 1 - len(numbers))
        }

    pipelines = {}
    for address in declarations.uses:
        spec = inputs.fingerprinted(inputs.pinned(declared[address], None), None)
        pinned = {name: numbered(deployment) for name, deployment in deployments(spec).items()}
        pipelines[address] = live(address, with_deployments(spec, pinned))
    images = {Pin(pin.function, number): pin.image._asdict() for pin, number in numbers.items()}
    return Observed(_PLATFORM, objects | pipelines, images)


def _for_review(
    change: Change,
    old: Mapping[Address, Spec],
    new: Mapping[Address, Spec],
    changing: Collection[Address],
    moved_to: Collection[Address],
) -> Change:
    """Word a change for a reviewer, without the pins and fingerprints, which are made up here."""
    if change.moved_to or change.reason_code is Reason.REMOVED:
        return change
    if change.write is None:
        return replace(change, why=Why(Reason.UNDECLARED, "no longer declared"))
    address, before, after = change.address, old.get(change.address), new[change.address]
    if address.kind is Kind.PIPELINE:
        after = with_ignored_from(before, after, change.write.ignored) if before else after
        stamps = tuple(field for field in change.fields if field.path[0] == "stamp")
        change = replace(
            change,
            fields=field_changes(address.kind, before, after) + stamps,
            unchanged=count_unchanged(before or {}, after),
            needs=frozenset(_changed_inputs(change).intersection(changing)),
        )
    if change.action is Action.CREATE:
        return change if address in moved_to else replace(change, why=_NEWLY_DECLARED)
    if change.needs and not change.fields:
        followed = ", ".join(map(str, sorted(change.needs)))
        return replace(change, why=Why(Reason.FOLLOWS, f"follows {followed}"))
    if change.reason_code is Reason.STAMP:
        return change
    return replace(change, why=Why(Reason.CHANGED, "changed in Git"))


def _changed_inputs(change: Change) -> set[Address]:
    """Return the inputs whose pin or fingerprint differs after a pipeline's change."""
    if not (change.live and change.write):
        return set()
    before, after = change.live.spec, change.write.spec
    repinned = {
        function_of(deployment)
        for name, deployment in deployments(after).items()
        if deployment.get("revision") != deployments(before).get(name, {}).get("revision")
    }
    old, new = before["inputs"], after["inputs"]
    return repinned | {need for need in change.needs if old.get(str(need)) != new.get(str(need))}

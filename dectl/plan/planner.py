"""The pure function from Git and the cluster to a plan."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from dectl.model.address import Address, Kind, in_write_order, listed
from dectl.model.canonical import Spec, canonical, with_ignored_from
from dectl.model.desired import Desired
from dectl.model.diagnostics import Diagnostic, did_you_mean, warning
from dectl.model.kinds import KINDS
from dectl.model.naming import resolve
from dectl.model.observed import Observed, Pin
from dectl.model.pipeline import deployments, function_of, references
from dectl.plan import secrets, waves
from dectl.plan.change import Action, Change, Plan, PlanOptions
from dectl.plan.inputs import Inputs
from dectl.plan.moves import Moves, twins
from dectl.plan.objects import ObjectPlanner
from dectl.plan.prune import plan_deletes, unowned_removals
from dectl.plan.reasons import Why
from dectl.plan.rebinding import rebindings
from dectl.plan.references import ReferenceCheck
from dectl.plan.replacing import replacements, without
from dectl.plan.selection import select, unmatched


class Planner:
    """Says what it needs to know about a cluster, and makes the plan once it is told."""

    def __init__(self, desired: Desired) -> None:
        self.desired = desired
        self.declared = {
            address: canonical(address.kind, declared.document)
            for address, declared in desired.objects.items()
        }
        self.uses = {
            address: references(spec)
            for address, spec in self.declared.items()
            if address.kind is Kind.PIPELINE
        }
        self.mentioned = frozenset(self.declared).union(
            *self.uses.values(), desired.lifecycle.successors, desired.lifecycle.keeps
        )

    def pins(self, observed: Observed, options: PlanOptions) -> set[Pin]:
        """Return the function revisions that the files, or their live pipelines, name.

        Where any revision may hold the wanted image, the first one stands for them all.
        """
        moved = (old for old, new in self.desired.lifecycle.successors.items() if new in self.uses)
        live = filter(None, map(observed.objects.get, (*self.uses, *moved)))
        pipelines = [self.declared[address] for address in self.uses]
        pipelines += [version for pipeline in live for version in pipeline.versions]
        return {
            Pin(function_of(deployment), deployment.get("revision", 1))
            for pipeline in pipelines
            for deployment in deployments(pipeline).values()
            if options.rollback or "revision" in deployment or "image_tag" in deployment
        } | {
            Pin(address, spec["default_revision_number"])
            for address, spec in self.declared.items()
            if "default_revision_number" in spec
        }

    def plan(
        self,
        observed: Observed,
        options: PlanOptions,
        absorbed: Collection[Address] = (),
        *,
        check_references: bool = True,
    ) -> Plan:
        """A plan whose diagnostics hold an error describes the cluster, but cannot be applied."""
        desired = self.desired
        replaced = replacements(desired, self.uses, observed, options)
        inputs = self._plan_inputs(observed, options, absorbed, replaced)
        needs: dict[Address, frozenset[Address]] = {}
        for address in sorted(self.declared, key=in_write_order):
            uses = self.uses.get(address) or KINDS[address.kind].references(self.declared[address])
            direct = frozenset(filter(inputs.declares, uses))
            needs[address] = direct.union(*(needs.get(each, ()) for each in direct))
        wanted, changes = dict(inputs.wanted), dict(inputs.changes)
        planner = ObjectPlanner(desired, options, absorbed, inputs.image_tag, replaced=replaced)
        for address in self.uses:
            live = observed.objects.get(address)
            kept = None if live is None or live.is_deleting or address in replaced else live
            pinned = self._with_ignored(
                address, inputs.pinned(self.declared[address], kept), observed
            )
            wanted[address] = inputs.fingerprinted(pinned, kept)
            if change := planner.plan(address, self.declared[address], wanted[address], live):
                changes[address] = change
        for address, why in secrets.to_resend(inputs, changes):
            changes[address] = planner.save_again(observed.objects[address], wanted[address], why)
        changes |= _blocked_and_needed(inputs.spared, changes.values())
        changes = {a: replace(each, needs=needs.get(a, frozenset())) for a, each in changes.items()}

        owned = [live for live in observed.objects.values() if live.is_owned_by(desired.owner)]
        moves = Moves(desired, observed, options)
        known = {*wanted, *moves.pending, *(live.address for live in owned)}.union(*needs.values())
        selected = select(options, known, moves.tied(needs), changes, desired.owner.prefix)
        selected -= {
            address
            for address, change in changes.items()
            if any(pin.function not in selected for pin in change.new_images)
        }
        undeclared = [
            live
            for live in (*owned, *moves.adopted)
            if live.address in selected and live.address not in wanted
        ]
        left_out = [change for address, change in changes.items() if address not in selected]
        deletes, diagnostics = plan_deletes(
            undeclared, len(owned), left_out, moves, desired, options, absorbed
        )
        deletes = [moves.guarded(delete, wanted, self.declared) for delete in deletes]
        diagnostics += moves.not_ours(selected)
        diagnostics += () if options.rollback else unowned_removals(desired, observed)
        diagnostics += unmatched(options, known, desired)
        diagnostics += _unmatched_protection(desired, known)
        diagnostics += secrets.not_compared(desired, selected, options)
        for address in sorted(selected.intersection(wanted)) if check_references else ():
            diagnostics += ReferenceCheck(desired.objects[address], wanted[address], inputs).run()
        writes = _writes(changes, selected)
        diagnostics += secrets.in_doubt(inputs, selected, writes)
        diagnostics += _partial_plan(left_out)
        diagnostics += rebindings(writes, inputs)
        ordered = (*moves.explained(writes), *deletes)
        plan = waves.with_waves(Plan(ordered, (), options, desired, observed, frozenset(selected)))
        return replace(plan, diagnostics=(*diagnostics, *twins(plan), *waves.remarks(plan)))

    def _plan_inputs(
        self,
        observed: Observed,
        options: PlanOptions,
        absorbed: Collection[Address],
        replaced: Mapping[Address, Why],
    ) -> Inputs:
        wanted = {
            address: self._with_ignored(address, spec, observed)
            for address, spec in self.declared.items()
            if address.kind is not Kind.PIPELINE
        }
        fingerprints = secrets.fingerprints(self.desired, self.mentioned, options)
        planner = ObjectPlanner(
            self.desired, options, absorbed, fingerprints=fingerprints, replaced=replaced
        )
        found = [
            planner.plan(address, self.declared[address], spec, observed.objects.get(address))
            for address, spec in wanted.items()
        ]
        owned = observed.pipelines_of(self.desired.owner).values()
        found += [
            secrets.plan_secret(a, each, owned)
            for a, each in fingerprints.items()
            if a not in wanted
        ]
        changes = {change.address: change for change in found if change}
        spared = {address: changes.pop(address) for address in self._spared(changes, options)}
        left = without(observed, [a for a in replaced if a.kind is Kind.FUNCTION])
        return Inputs(self.desired, left, wanted, changes, fingerprints, spared, observed)

    def _spared(self, changes: Mapping[Address, Change], options: PlanOptions) -> list[Address]:
        """A rollback of pipelines moves no function or registry that is still on the cluster."""
        if not (options.rollback and options.targets):
            return []
        moved = resolve(options.targets, self.declared, self.desired.owner.prefix)
        moved |= {address for address, change in changes.items() if change.action is Action.CREATE}
        for function in [address for address in moved if address.kind is Kind.FUNCTION]:
            moved |= KINDS[function.kind].references(self.declared[function])
        return [a for a in changes if a.kind in (Kind.FUNCTION, Kind.REGISTRY) and a not in moved]

    def _with_ignored(self, address: Address, spec: Spec, observed: Observed) -> Spec:
        live = observed.objects.get(address)
        if live is None or live.is_deleting:
            return spec
        return with_ignored_from(live.spec, spec, self.desired.ignored_fields(address))


def _blocked_and_needed(
    spared: Mapping[Address, Change], changes: Iterable[Change]
) -> dict[Address, Change]:
    """Adding a revision writes to the function, so the function's guards hold up the pipeline."""
    needed = {pin.function for change in changes for pin in change.new_images}
    return {address: each for address, each in spared.items() if each.block and address in needed}


def _writes(changes: Mapping[Address, Change], selected: set[Address]) -> list[Change]:
    """A secret is sent by the pipelines that roll, so without one it is no change."""
    chosen = [change for address, change in changes.items() if address in selected]
    sent = frozenset[Address]().union(*(change.needs for change in chosen if not change.block))
    return sorted(
        (c for c in chosen if c.address.kind is not Kind.SECRET or c.address in sent),
        key=lambda change: in_write_order(change.address),
    )


def _unmatched_protection(desired: Desired, known: Collection[Address]) -> Iterator[Diagnostic]:
    for pattern in desired.protect if known else ():
        if not any(fnmatchcase(str(address), pattern) for address in known):
            hint = did_you_mean(pattern, map(str, known))
            yield warning("protects-nothing", f"{pattern} in `protect` matches nothing", hint=hint)


def _partial_plan(left_out: list[Change]) -> Iterator[Diagnostic]:
    if left := sorted(str(change.address) for change in left_out):
        yield warning("partial-plan", f"this plan leaves out changes to {listed(left, 5)}")

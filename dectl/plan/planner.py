"""From facts to a plan, without I/O: first the changes, then the guards, then the order."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from dectl.model.address import Address, Kind, in_write_order, listed
from dectl.model.canonical import with_ignored_from
from dectl.model.diagnostics import Diagnostic, did_you_mean, warning
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.shapes import Spec
from dectl.model.naming import resolve
from dectl.plan.change import Action, Change, in_order
from dectl.plan.changes import secrets
from dectl.plan.changes.inputs import Inputs
from dectl.plan.changes.objects import ObjectPlanner
from dectl.plan.changes.secret_copies import secret_deletes, secrets_left
from dectl.plan.changes.selection import select, unmatched
from dectl.plan.checks.rebinding import rebindings
from dectl.plan.checks.references import reference_errors
from dectl.plan.checks.replaced_secrets import replaced_secrets, with_replacements_named
from dectl.plan.checks.staying_behind import staying_behind
from dectl.plan.facts import Facts
from dectl.plan.guards.older_commit import older_commit_warning
from dectl.plan.guards.table import guard_each, guard_together
from dectl.plan.holds import active_holds
from dectl.plan.images import checks_of, unchecked_images
from dectl.plan.lifecycle.fates import Fates
from dectl.plan.lifecycle.retiring import plan_retirements, unowned_entries
from dectl.plan.order.waves import plan_waves, wave_remarks
from dectl.plan.plan import Plan, keeps_last_good_image


@dataclass(frozen=True)
class Draft:
    """The selected changes, before the guards that look at the plan as a whole."""

    facts: Facts
    changes: tuple[Change, ...]
    diagnostics: tuple[Diagnostic, ...]
    selected: frozenset[Address]
    left_out: tuple[Change, ...]
    """The changes that --target or --exclude keeps out of the plan."""


def draft_changes(facts: Facts, *, check_references: bool = True) -> Draft:
    """Compare Git with the cluster, and return the selected changes.

    The engine verifications at the draft to decide which further facts to read.
    """
    desired, fates = facts.desired, Fates(facts)
    inputs = _plan_inputs(facts, fates)
    pipelines, pipeline_changes = _plan_pipelines(facts, fates, inputs)
    wanted = {**inputs.wanted, **pipelines}
    changes = {**inputs.changes, **pipeline_changes, **_blocked_functions(inputs, pipeline_changes)}

    known = {*wanted, *fates.moves, *facts.owned}.union(*facts.declarations.needs.values())
    selected = select(facts, known, fates.moves, changes)
    left_out = [change for address, change in changes.items() if address not in selected]
    writes = [changes[address] for address in sorted(changes.keys() & selected, key=in_write_order)]
    retirements, kept = plan_retirements(facts, fates, selected, left_out, wanted)

    diagnostics = (
        *kept,
        *unowned_entries(facts, fates, selected),
        *unmatched(facts.options, known, desired),
        *_unmatched_protection(desired.protect, known),
        *secrets.not_compared(facts, selected),
        *(reference_errors(selected, wanted, inputs) if check_references else ()),
        *secrets.overwritten_secrets(facts, selected, writes),
        *_partial_plan(left_out),
        *rebindings(writes, inputs),
    )
    writes += secrets.first_sends_without_values(facts, selected)
    return Draft(facts, (*writes, *retirements), diagnostics, frozenset(selected), tuple(left_out))


def build_plan(draft: Draft, file_findings: Sequence[Diagnostic] = ()) -> Plan:
    """Guard and order a draft's changes. A plan whose diagnostics hold an error is not applied."""
    facts = draft.facts
    changes = tuple(with_replacements_named(facts, guard_together(draft.changes, facts)))
    if facts.image_checks:
        changes = tuple(replace(change, images=checks_of(change, facts)) for change in changes)
    waves, verifications = plan_waves(facts, changes)
    holds = active_holds(facts, (*changes, *draft.left_out))
    changes = in_order((*changes, *verifications, *secret_deletes(facts, changes)))
    diagnostics = (
        *file_findings,
        *draft.diagnostics,
        *unchecked_images(changes),
        *wave_remarks(waves, changes),
        *secrets_left(facts, changes),
        *older_commit_warning(facts, changes),
        *secrets.detachments(facts, changes),
        *replaced_secrets(facts, draft.selected, changes),
        *staying_behind(facts, changes),
    )
    return Plan(changes, diagnostics, facts, draft.selected, waves, draft.left_out, holds)


def _plan_inputs(facts: Facts, fates: Fates) -> Inputs:
    """Plan the functions, triggers, registries and secrets that pipelines use.

    Their guards run here, because a pipeline keeps its current pin if the function is blocked.
    """
    wanted = {
        address: _with_ignored(facts, fates, address, spec)
        for address, spec in facts.declarations.specs.items()
        if address.kind is not Kind.PIPELINE
    }
    planner = ObjectPlanner(facts, fates)
    changes = guard_each(filter(None, map(planner.plan, wanted, wanted.values())), facts)
    changes |= {change.address: change for change in secrets.plan_secrets(facts)}
    left_alone = {address: changes.pop(address) for address in _left_alone(facts, changes)}
    replaced = [address for address in fates.replacements if address.kind is Kind.FUNCTION]
    observed = facts.observed.without(replaced)
    held = frozenset(c.address for c in changes.values() if keeps_last_good_image(c, facts))
    return Inputs(
        desired=facts.desired,
        observed=observed,
        wanted=wanted,
        changes=changes,
        secret_fingerprints=facts.fingerprints,
        left_alone=left_alone,
        before=facts.observed,
        held=held,
    )


def _plan_pipelines(
    facts: Facts, fates: Fates, inputs: Inputs
) -> tuple[dict[Address, Spec], dict[Address, Change]]:
    """Return each pipeline as it is to be sent, and the changes that this takes."""
    wanted = {}
    for address in facts.declarations.uses:
        live = None if address in fates.replacements else facts.observed.existing(address)
        pinned = inputs.pinned(facts.declarations.specs[address], live)
        wanted[address] = inputs.fingerprinted(_with_ignored(facts, fates, address, pinned), live)
    planner = ObjectPlanner(facts, fates, inputs)
    changes = guard_each(filter(None, map(planner.plan, wanted, wanted.values())), facts)
    for address, why in secrets.to_resend(facts, changes):
        changes[address] = planner.save_again(facts.observed.objects[address], wanted[address], why)
    return wanted, changes


def _left_alone(facts: Facts, changes: Mapping[Address, Change]) -> list[Address]:
    """Return the functions and registries that a rollback of named objects does not change."""
    options, specs = facts.options, facts.declarations.specs
    if not (options.rollback and options.targets):
        return []
    changed = resolve(options.targets, specs, facts.desired.owner.prefix)
    changed |= {address for address, change in changes.items() if change.action is Action.CREATE}
    for function in [address for address in changed if address.kind is Kind.FUNCTION]:
        changed |= KINDS[function.kind].references(specs[function])
    return [a for a in changes if a.kind in (Kind.FUNCTION, Kind.REGISTRY) and a not in changed]


def _blocked_functions(
    inputs: Inputs, pipelines: Mapping[Address, Change]
) -> dict[Address, Change]:
    """Return the blocked changes of the left-alone functions that need a new revision.

    Adding a revision writes to the function, so the function's guards stop the pipeline too.
    """
    needed = {pin.function for change in pipelines.values() for pin in change.new_images}
    return {a: change for a, change in inputs.left_alone.items() if change.block and a in needed}


def _with_ignored(facts: Facts, fates: Fates, address: Address, spec: Spec) -> Spec:
    """Return `spec` with the cluster's values for its ignored fields.

    A renamed object takes them from the object with its old name.
    """
    existing = facts.observed.existing
    if not (live := existing(address) or existing(fates.former_names.get(address, address))):
        return spec
    ignored = facts.desired.ignored_fields(address)
    return with_ignored_from(live.spec | {"name": address.name}, spec, ignored)


def _unmatched_protection(
    patterns: Sequence[str], known: Collection[Address]
) -> Iterator[Diagnostic]:
    for pattern in patterns:
        if known and not any(fnmatchcase(str(address), pattern) for address in known):
            hint = did_you_mean(pattern, map(str, known))
            yield warning("protects-nothing", f"{pattern} in `protect` matches nothing", hint=hint)


def _partial_plan(left_out: Sequence[Change]) -> Iterator[Diagnostic]:
    if left := sorted(str(change.address) for change in left_out):
        yield warning("partial-plan", f"this plan leaves out changes to {listed(left, 5)}")

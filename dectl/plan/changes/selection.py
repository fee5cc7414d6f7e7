"""`--target` and `--exclude`."""

from collections.abc import Collection, Mapping

from dectl.model.address import Address, Kind
from dectl.model.diagnostics import Diagnostic, error
from dectl.model.files.desired import Desired
from dectl.model.naming import resolve, suggestion
from dectl.plan.change import Change, PlanOptions
from dectl.plan.facts import Facts


def unmatched(
    options: PlanOptions, known: Collection[Address], desired: Desired
) -> list[Diagnostic]:
    """Return an error for each address in a flag that matches nothing, such as a typo."""
    declared, prefix = desired.objects, desired.owner.prefix
    deployable = [address for address in declared if address.kind is Kind.PIPELINE]
    nothing = f"nothing that this environment {'declares or owns' if declared else 'owns'}"
    flags: list[tuple[str, tuple[str, ...], Collection[Address], str]] = [
        ("--target", options.targets, known, nothing),
        ("--exclude", options.excludes, known, nothing),
        ("--redeploy", options.redeploy, deployable, "no pipeline that this environment declares"),
        ("--replace", options.replace, declared, "no object that a file declares"),
    ]
    return [
        error(
            "unknown-address",
            f"{flag} {pattern} matches {none}",
            hint=suggestion(pattern, choices, prefix) or "Addresses look like pipeline/NAME.",
        )
        for flag, patterns, choices, none in flags
        for pattern in patterns
        if not resolve([pattern], choices, prefix)
    ]


def select(
    facts: Facts,
    known: Collection[Address],
    moves: Mapping[Address, Address],
    changes: Mapping[Address, Change],
) -> set[Address]:
    """Return the objects that the plan covers.

    --target also selects the objects that the target needs. Excluding an object that has a change
    also excludes the objects that need it.
    """
    options, prefix, needs = facts.options, facts.desired.owner.prefix, _needs(facts, moves)
    selected = set(known)
    if options.targets:
        selected = resolve(options.targets, known, prefix)
        selected = selected.union(*(needs.get(address, ()) for address in selected))
    excluded = selected & resolve(options.excludes, known, prefix)
    withheld = excluded.intersection(changes)
    selected = {a for a in selected - excluded if withheld.isdisjoint(needs.get(a, ()))}
    # A canary adds a revision to its function, so it cannot go without the function.
    return selected - {
        address
        for address, change in changes.items()
        if any(pin.function not in selected for pin in change.new_images)
    }


def _needs(facts: Facts, moves: Mapping[Address, Address]) -> dict[Address, frozenset[Address]]:
    """Return what each object needs. A renamed pipeline's old and new names need each other."""
    needs = dict(facts.declarations.needs)
    for old, new in moves.items():
        needs[old] = facts.declarations.needs[new] | {new}
        if new.kind is Kind.PIPELINE:
            needs[new] |= {old}
    return needs

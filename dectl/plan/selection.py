"""`--target` and `--exclude`."""

from collections.abc import Collection, Mapping

from dectl.model.address import Address, Kind
from dectl.model.desired import Desired
from dectl.model.diagnostics import Diagnostic, error
from dectl.model.naming import resolve, suggestion
from dectl.plan.change import PlanOptions


def unmatched(
    options: PlanOptions, known: Collection[Address], desired: Desired
) -> list[Diagnostic]:
    """A misspelt --exclude would apply the very thing it was meant to spare."""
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
    options: PlanOptions,
    known: Collection[Address],
    needs: Mapping[Address, frozenset[Address]],
    changing: Collection[Address],
    prefix: str,
) -> set[Address]:
    """A target brings what it needs; an exclusion takes along what needs its change."""
    selected = set(known)
    if options.targets:
        selected = resolve(options.targets, known, prefix)
        selected = selected.union(*(needs.get(address, ()) for address in selected))
    excluded = selected & resolve(options.excludes, known, prefix)
    withheld = excluded.intersection(changing)
    return {
        address for address in selected - excluded if withheld.isdisjoint(needs.get(address, ()))
    }

"""`--target` and `--exclude`."""

from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase

from dectl.model.address import Address
from dectl.model.diagnostics import Diagnostic, did_you_mean, error
from dectl.plan.change import PlanOptions


def matches(address: Address, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(str(address), pattern) for pattern in patterns)


def unmatched(
    options: PlanOptions, known: Collection[Address], deployable: Collection[Address]
) -> list[Diagnostic]:
    """A misspelt --exclude would apply the very thing it was meant to spare."""
    nothing = "nothing that this environment declares or owns"
    flags = [
        ("--target", options.targets, known, nothing),
        ("--exclude", options.excludes, known, nothing),
        ("--redeploy", options.redeploy, deployable, "no pipeline that this environment declares"),
    ]
    return [
        error(
            "unknown-address",
            f"{flag} {pattern} matches {none}",
            hint=did_you_mean(pattern, map(str, choices)) or "Addresses look like pipeline/NAME.",
        )
        for flag, patterns, choices, none in flags
        for pattern in patterns
        if not any(matches(address, [pattern]) for address in choices)
    ]


def select(
    options: PlanOptions,
    known: Collection[Address],
    needs: Mapping[Address, frozenset[Address]],
    changing: Collection[Address],
) -> set[Address]:
    """A target brings what it needs; an exclusion takes along what needs its change."""
    selected = set(known)
    if options.targets:
        selected = {address for address in known if matches(address, options.targets)}
        selected = selected.union(*(needs.get(address, ()) for address in selected))
    excluded = {address for address in selected if matches(address, options.excludes)}
    withheld = excluded.intersection(changing)
    return {
        address for address in selected - excluded if withheld.isdisjoint(needs.get(address, ()))
    }

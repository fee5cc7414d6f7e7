"""Running the lint rules over valid objects, each at the level that the project sets."""

from collections.abc import Iterable, Iterator, Mapping

from dectl.model.address import Address, Kind
from dectl.model.desired import Declared
from dectl.model.diagnostics import Diagnostic, Severity
from dectl.model.pipeline import function_of, trigger_of
from dectl.project.checks.lint_rules import RULES, UNDECLARED_CANARY, Surroundings


def lint(
    objects: Iterable[Declared], project: Mapping[Address, Declared], levels: Mapping[str, str]
) -> Iterator[Diagnostic]:
    """Check `objects`; `project` is all that is declared, or empty if that is not known."""
    surroundings = _survey(project)
    valid: dict[Kind, list[Declared]] = {kind: [] for kind in Kind}
    for declared in objects:
        if declared.is_valid:
            valid[declared.address.kind].append(declared)
    for rule in (UNDECLARED_CANARY, *RULES):
        if (level := levels.get(rule.name, rule.level)) == "off":
            continue
        # The items of a for_each share their locations, and so their findings.
        locations = dict.fromkeys(
            declared.locate(path)
            for declared in valid[rule.kind]
            for path in rule.find(declared.document, surroundings)
        )
        for location in locations:
            yield Diagnostic(Severity(level), rule.name, rule.message, location, rule.hint)


def _survey(project: Mapping[Address, Declared]) -> Surroundings:
    manifests = [
        declared.document["manifest"]
        for address, declared in project.items()
        if address.kind is Kind.PIPELINE
    ]
    deployed = {function_of(each) for one in manifests for each in one["function_deployments"]}
    used = {trigger_of(each) for one in manifests for each in one["triggers"]}
    triggers = {address for address in project if address.kind is Kind.TRIGGER}
    return Surroundings(deployed - project.keys(), triggers - used if manifests else ())

"""From one written document to the objects that it declares."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from dectl.model.address import Address, Kind
from dectl.model.desired import Declared, Document, DocumentPath
from dectl.model.diagnostics import Diagnostic, Location, Severity
from dectl.model.shapes import value_at
from dectl.project.checks.consistency import check_consistency
from dectl.project.checks.plausibility import check_plausibility
from dectl.project.checks.schema_check import check_schema
from dectl.project.checks.sizes import check_sizes
from dectl.project.checks.spelling import respell
from dectl.project.defaults import Defaults, Inherited, origin
from dectl.project.documents.files import Written
from dectl.project.documents.placeholders import check_placeholders
from dectl.project.findings import Finding, root_causes
from dectl.project.limits import MAX_FOR_EACH, Budget, TooLargeError, size_of
from dectl.project.templates.rendering import is_template, is_too_large, render, too_large
from dectl.project.templates.values import Variables

_FOR_EACH = "for_each"
_SOURCE = "source"

Declaring = Callable[[Written, Kind], Iterable[Declared | Diagnostic]]


@dataclass(frozen=True)
class _Places:
    """Where each value of an object was written: in its file, or in the defaults."""

    written: Written
    defaults: Defaults
    inherited: Inherited
    address: str

    def locate(self, path: DocumentPath) -> Location:
        place = origin(self.inherited, path)
        return self.defaults.locate(place) if place else self.written.locate(path)

    def diagnose(self, finding: Finding) -> Diagnostic:
        if not (place := origin(self.inherited, finding.path)):
            return self.written.diagnose(finding)
        message = f"{finding.message} (for {self.address})"
        return self.defaults.diagnose(replace(finding, path=place, message=message))

    def spend(self, budget: Budget) -> Iterator[Finding]:
        """Each copy of a default counts, as each copy that `for_each` makes does."""
        try:
            for place in self.inherited.values():
                budget.spend(size_of(value_at(self.defaults.parts, map(str, place))))
        except TooLargeError as limit:
            yield too_large((), limit)


class Checked(NamedTuple):
    results: list[Declared | Diagnostic]
    goes_on: bool = True
    """False once a limit is passed, which the other items of a `for_each` would only repeat."""


def check(
    written: Written,
    kind: Kind,
    rendered: Document,
    failures: list[Finding],
    prefix: str,
    budget: Budget,
    defaults: Defaults,
) -> Checked:
    """Respell, complete and check one rendering of a document."""
    document, doubts = respell(kind, rendered)
    document, inherited = defaults.under(kind, rendered, document)
    places = _Places(written, defaults, inherited, f"{kind}/{document.get('name')}")
    if excesses := root_causes(chain(check_sizes(document), places.spend(budget))):
        return Checked(list(map(places.diagnose, excesses)), goes_on=False)
    source = _source(written, document)
    findings = root_causes(
        chain(
            written.findings,
            failures,
            doubts,
            check_placeholders(document),
            check_schema(kind, document),
            _check_source(source),
            check_plausibility(document),
            check_consistency(kind, document, prefix),
        )
    )
    results: list[Declared | Diagnostic] = list(map(places.diagnose, findings))
    faulty = {found.path for found in findings if found.severity is Severity.ERROR}
    if isinstance(name := document.get("name"), str) and ("name",) not in faulty:
        # A faulty object still claims its name, so that a second use is reported at once.
        kept = {"name": name} if faulty else {k: v for k, v in document.items() if k != _SOURCE}
        results.append(Declared(Address(kind, name), kept, places.locate, written.index, source))
    return Checked(results)


def declare(
    written: Written,
    kind: Kind,
    variables: Variables,
    prefix: str,
    budget: Budget,
    defaults: Defaults,
    checker: Callable[..., Checked] = check,
) -> Iterator[Declared | Diagnostic]:
    """Render and check a document, once for each of its `for_each` items."""
    if isinstance(written.value, str):
        message, hint = f"YAML reads this {kind} as one text", "Put a space after each colon."
        yield written.diagnose(Finding((), "missing-space", message, hint))
        return
    if not isinstance(written.value, dict):
        hint = "Write each object as a document of its own, with --- between them."
        yield written.diagnose(Finding((), "wrong-type", f"a {kind} cannot be in a list", hint))
        return
    body = {key: value for key, value in written.value.items() if key != _FOR_EACH}
    scopes, refusals = scopes_of(written, variables, budget)
    yield from map(written.diagnose, refusals)
    try:
        budget.spend(len(scopes) * size_of(body))
    except TooLargeError as limit:
        yield written.diagnose(too_large((_FOR_EACH,), limit))
        return
    has_templates = is_template(written.file.text)
    for scope in scopes:
        rendered, failures = render(body, scope, (), budget) if has_templates else (body, [])
        if is_too_large(failures):
            yield from map(written.diagnose, failures)
            return
        results, goes_on = checker(written, kind, rendered, failures, prefix, budget, defaults)
        yield from results
        if not goes_on:
            return


def _source(written: Written, document: Document) -> str | None:
    if not isinstance(source := document.get(_SOURCE), str):
        return None
    return posixpath.normpath(posixpath.join(posixpath.dirname(written.file.path), source))


def _check_source(source: str | None) -> Iterator[Finding]:
    if source and source.partition("/")[0] in ("", ".."):
        hint = "Write a path relative to this file, to code inside the project."
        yield Finding((_SOURCE,), "outside-project", "source leads outside the project", hint)


def scopes_of(
    written: Written, variables: Variables, budget: Budget
) -> tuple[list[Variables], list[Finding]]:
    if _FOR_EACH not in written.value:
        return [variables], []
    at = (_FOR_EACH,)
    items, failures = render(written.value[_FOR_EACH], variables, at, budget)
    if not isinstance(items, list):
        hint = "For a mapping, use its dictsort filter; for no objects, write []."
        failures.append(Finding(at, "wrong-type", "for_each must be a list", hint))
    elif len(items) > MAX_FOR_EACH:
        failures.append(Finding(at, "too-large", f"for_each has over {MAX_FOR_EACH:,} items"))
    if failures or not items:
        return [], root_causes([*written.findings, *failures])
    return [{**variables, "item": item} for item in items], []

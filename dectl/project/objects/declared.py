"""Turns one document into the objects that it declares, with templates and defaults filled in."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from dectl.git.source import CONFIG_FILE
from dectl.model.address import Address, Kind
from dectl.model.diagnostics import Diagnostic, Location, Severity
from dectl.model.files.desired import Declared, Document, DocumentPath
from dectl.model.forms.kinds.function import IMAGE_FIELDS
from dectl.model.forms.shapes import value_at
from dectl.project.checks.consistency import check_consistency
from dectl.project.checks.plausibility import check_plausibility
from dectl.project.checks.schema_check import check_schema
from dectl.project.checks.sizes import check_sizes
from dectl.project.checks.spelling import respell
from dectl.project.code.settings import (
    CODE_KEYS,
    check_code_keys,
    function_code,
    is_code_only,
    source_path,
)
from dectl.project.defaults import Defaults, Inherited, default_path_of
from dectl.project.documents.files import Written
from dectl.project.documents.placeholders import check_placeholders
from dectl.project.findings import Finding, root_causes
from dectl.project.limits import MAX_FOR_EACH, Budget, TooLargeError, size_of
from dectl.project.templates.rendering import is_template, is_too_large, render, too_large
from dectl.project.templates.source_tag import with_sample_tag
from dectl.project.templates.values import Variables

_FOR_EACH = "for_each"

DeclareFunction = Callable[[Written, Kind], Iterable[Declared | Diagnostic]]


@dataclass(frozen=True)
class _Origins:
    """Where each value of an object was written: in its file, or in the defaults."""

    written: Written
    defaults: Defaults
    inherited: Inherited
    address: str

    def locate(self, path: DocumentPath) -> Location:
        default_path = default_path_of(self.inherited, path)
        return self.defaults.locate(default_path) if default_path else self.written.locate(path)

    def diagnose(self, finding: Finding) -> Diagnostic:
        if not (default_path := default_path_of(self.inherited, finding.path)):
            return self.written.diagnose(finding)
        message = f"{finding.message} (for {self.address})"
        return self.defaults.diagnose(replace(finding, path=default_path, message=message))

    def spend(self, budget: Budget) -> Iterator[Finding]:
        """Charge the inherited values to the budget, since every object gets its own copy."""
        try:
            for default_path in self.inherited.values():
                budget.spend(size_of(value_at(self.defaults.parts, map(str, default_path))))
        except TooLargeError as limit:
            yield too_large((), limit)


class Checked(NamedTuple):
    """What checking one rendered document gave."""

    results: list[Declared | Diagnostic]
    within_limits: bool = True
    """If False, the rest of a `for_each` is skipped: each item would exceed the limit too."""


def check_rendered(
    written: Written,
    kind: Kind,
    rendered: Document,
    failures: list[Finding],
    prefix: str,
    budget: Budget,
    defaults: Defaults,
) -> Checked:
    """Respell a rendered document, add its defaults and check it.

    `failures` are the findings from rendering its templates.
    """
    document, spelling_findings = respell(kind, rendered)
    document, inherited = defaults.complete(kind, rendered, document)
    code_only = is_code_only(rendered)
    if code_only:  # defaults must not turn it into an object on the cluster
        document = {key: value for key, value in document.items() if key in ("name", *CODE_KEYS)}
    origins = _Origins(written, defaults, inherited, f"{kind}/{document.get('name')}")
    if size_errors := root_causes(chain(check_sizes(document), origins.spend(budget))):
        return Checked(list(map(origins.diagnose, size_errors)), within_limits=False)
    source = source_path(written.file.path, document)
    sample = with_sample_tag(document) if kind is Kind.FUNCTION else document
    findings = root_causes(
        chain(
            written.findings,
            failures,
            spelling_findings,
            check_placeholders(sample),
            check_code_keys(document, source) if kind is Kind.FUNCTION else (),
            _check_code_only(sample) if code_only else check_schema(kind, sample),
            check_plausibility(sample),
            check_consistency(kind, sample, prefix),
        )
    )
    results: list[Declared | Diagnostic] = list(map(origins.diagnose, findings))
    faulty = {finding.path for finding in findings if finding.severity is Severity.ERROR}
    if isinstance(name := document.get("name"), str) and ("name",) not in faulty:
        # An object with errors keeps only its name, so that a duplicate is still reported.
        kept: Document = {"name": name}
        if not faulty:
            kept = {key: value for key, value in document.items() if key not in CODE_KEYS}
        code = None
        if kind is Kind.FUNCTION and not faulty:
            is_default = default_path_of(inherited, ("build", "include"))
            code = function_code(document, source, CONFIG_FILE if is_default else written.file.path)
            code = code._replace(uses_source_tag=sample is not document)
        address = Address(kind, name)
        declared = Declared(address, kept, origins.locate, written.index, source, code)
        results.append(replace(declared, is_code_only=True) if code_only else declared)
    return Checked(results)


def _check_code_only(document: Document) -> list[Finding]:
    """Check a function against its schema, without asking for an image."""
    image_paths = {(key,) for key in IMAGE_FIELDS}
    findings = check_schema(Kind.FUNCTION, document)
    return [finding for finding in findings if finding.path not in image_paths]


def declare(
    written: Written,
    kind: Kind,
    variables: Variables,
    prefix: str,
    budget: Budget,
    defaults: Defaults,
    checker: Callable[..., Checked] = check_rendered,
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
    scopes, for_each_findings = for_each_scopes(written, variables, budget)
    yield from map(written.diagnose, for_each_findings)
    try:
        budget.spend(len(scopes) * size_of(body))
    except TooLargeError as limit:
        yield written.diagnose(too_large((_FOR_EACH,), limit))
        return
    has_templates = is_template(written.file.text)
    fill = partial(render, budget=budget, source_tag_under=() if kind is Kind.FUNCTION else None)
    for scope in scopes:
        rendered, failures = fill(body, scope) if has_templates else (body, [])
        if is_too_large(failures):
            yield from map(written.diagnose, failures)
            return
        results, within_limits = checker(
            written, kind, rendered, failures, prefix, budget, defaults
        )
        yield from results
        if not within_limits:
            return


def for_each_scopes(
    written: Written, variables: Variables, budget: Budget
) -> tuple[list[Variables], list[Finding]]:
    """The variables for each item of a document's `for_each`, and the findings about it.

    A document without `for_each` has one scope.
    """
    if _FOR_EACH not in written.value:
        return [variables], []
    at = (_FOR_EACH,)
    items, failures = render(written.value[_FOR_EACH], variables, at, budget, source_tag_under=())
    if not isinstance(items, list):
        hint = "For a mapping, use its dictsort filter; for no objects, write []."
        failures.append(Finding(at, "wrong-type", "for_each must be a list", hint))
    elif len(items) > MAX_FOR_EACH:
        failures.append(Finding(at, "too-large", f"for_each has over {MAX_FOR_EACH:,} items"))
    if failures or not items:
        return [], root_causes([*written.findings, *failures])
    return [{**variables, "item": item} for item in items], []

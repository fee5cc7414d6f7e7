"""Runs the `rules` of dectl.yaml: a team's own checks of objects, with defaults filled in."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from dectl.model.address import Address, Kind
from dectl.model.diagnostics import Diagnostic, Location, Severity, did_you_mean
from dectl.model.files.desired import Declared, Document, DocumentPath
from dectl.model.forms.fields import Fields
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.pipeline import function_of
from dectl.model.forms.shapes import Struct, Value, value_at
from dectl.model.naming import file_address
from dectl.project.checks.lint import UNDECLARED_FUNCTION
from dectl.project.checks.schemas import SECTIONS, inlined_schema
from dectl.project.documents.files import Written
from dectl.project.findings import Finding
from dectl.project.limits import TOO_LARGE, Budget, TooLargeError
from dectl.project.templates.rendering import UNDEFINED_VARIABLE, too_large
from dectl.project.templates.values import BadTemplateError, DottedName, Variables

_BAD_RULE = "bad-rule"
_SECTIONS = {part: section for section, part in SECTIONS.items()}
# dectl acts on these codes, and a rule's name becomes the code of its diagnostics.
_RESERVED_CODES = (
    _BAD_RULE,
    TOO_LARGE,
    UNDEFINED_VARIABLE,
    UNDECLARED_FUNCTION.name,
    "environment-clash",
)


class _Subject(NamedTuple):
    """One object, deployment or link that a rule is evaluated for."""

    declared: Declared
    path: DocumentPath
    fields: dict[str, Fields]
    """What a condition can read, by name: for example `deployment` and its `pipeline`."""

    def label(self, prefix: str) -> str:
        address = str(file_address(self.declared.address, prefix))
        match self.fields:
            case {"deployment": deployment}:
                return f"deployment {deployment['name']} of {address}"
            case {"link": link}:
                return f"link to {', '.join(link['destination'])} of {address}"
            case {"function": function} if self.declared.address.kind is Kind.PIPELINE:
                return f"canary {function['image_tag']} of {address}"
        return address

    @property
    def location(self) -> Location:
        return self.declared.locate(self.path)


def check_names(settings: Document) -> Iterator[Finding]:
    """Check that `lint` names only existing rules, and that no rule has a built-in name."""
    built_in = inlined_schema("dectl")["properties"]["lint"]["properties"]
    rules = settings.get("rules", {})
    for name in rules:
        if name in built_in or name in _RESERVED_CODES:
            message, hint = f"{name} is a code of dectl's own", "Give the rule another name."
            yield Finding(("rules", name), _BAD_RULE, message, hint)
    known = [*built_in, *rules]
    sections = {("environments", name): own for name, own in settings["environments"].items()}
    for at, section in (((), settings), *sections.items()):
        for name in section.get("lint", {}):
            if name not in known:
                hint = did_you_mean(name, known) or f"The keys here: {', '.join(known)}."
                yield Finding((*at, "lint", name), "unknown-key", f'unknown key "{name}"', hint)


@dataclass(frozen=True)
class TeamRules:
    rules: Mapping[str, Document]
    written: Written
    variable_names: Callable[[], set[str]]
    """Gives the variables of all environments."""

    @cached_property
    def _known_variables(self) -> set[str]:
        return self.variable_names()

    def check(
        self,
        objects: Iterable[Declared],
        whole: Mapping[Address, Declared],
        levels: Mapping[str, str],
        variables: Variables,
        prefix: str,
    ) -> Iterator[Diagnostic]:
        """Evaluate every rule for every valid object. `whole` has all of the project's.

        A rule that cannot be evaluated is reported once as an error, whatever its level.
        """
        if not self.rules:
            return
        # jinja2 is slow to import
        from dectl.project.checks.rule_spelling import check_spelling
        from dectl.project.templates.conditions import Condition

        valid, budget = [declared for declared in objects if declared.is_valid], Budget()
        subjects_of = cache(lambda each: list(_subjects(each, valid, whole)))
        names = {*self._known_variables, *variables}
        environments = self.written.value["environments"]
        for name, rule in self.rules.items():
            at, subject, failing = ("rules", name, "require"), None, []
            try:
                condition = Condition(rule["require"], variables, budget)
                for subject in subjects_of(rule["each"]):
                    if not condition.holds(subject.fields):
                        failing.append(subject)
                subject = None
                check_spelling(rule["require"], rule["each"], names, environments)
            except TooLargeError as limit:
                yield self.written.diagnose(too_large(at, limit))
                return
            except BadTemplateError as problem:
                cause, hint = problem.args
                where = f" for {subject.label(prefix)} ({subject.location})" if subject else ""
                message = f"the rule {name} cannot be evaluated{where}: {cause}"
                yield self.written.diagnose(Finding(at, _BAD_RULE, message, hint))
            if failing and (level := levels.get(name, "error")) != "off":
                yield from self._report(name, Severity(level), failing, condition.paths, prefix)

    def _report(
        self,
        name: str,
        level: Severity,
        failing: list[_Subject],
        paths: list[DottedName],
        prefix: str,
    ) -> Iterator[Diagnostic]:
        """One diagnostic for each location at which a rule is broken."""
        rule = self.rules[name]
        message = " ".join(rule.get("message", f"breaks the rule {name}").split())
        place = self.written.locate(("rules", name))
        hint = f"The rule at {place} requires: {' '.join(rule['require'].split())}"
        # The items of a for_each have the same locations, so report each location once.
        located: dict[Location, list[_Subject]] = {}
        for subject in failing:
            located.setdefault(subject.location, []).append(subject)
        for location, (first, *others) in located.items():
            label = first.label(prefix) + (f" and {len(others)} more" if others else "")
            hints = "\n".join([hint, *dict.fromkeys(_default_hints(paths, first))])
            yield Diagnostic(level, name, f"{label}: {message}", location, hints)


def _default_hints(paths: Iterable[DottedName], subject: _Subject) -> Iterator[str]:
    """Say where each value that the rule reads is set, if the subject inherits it."""
    if subject.path[-1] == "image_tag":  # a canary, whose other values are in another file
        return
    for name, path in paths:
        if name not in subject.fields or not (
            set_path := _set_path(subject.fields[name].given, path)
        ):
            continue
        origin = subject.declared.locate((*(subject.path if name in _SECTIONS else ()), *set_path))
        if origin.file != subject.location.file:
            yield f"{'.'.join(set_path)} comes from the defaults at {origin}."


def _set_path(value: Any, path: tuple[str, ...]) -> tuple[str, ...]:
    """`path` without a method call at its end, or () if the value at `path` is not set."""
    for depth, key in enumerate(path):
        if not isinstance(value, dict):
            return path[:depth]
        if (value := value.get(key)) is None:
            return ()
    return path


def _subjects(
    each: str, objects: list[Declared], project: Mapping[Address, Declared]
) -> Iterator[_Subject]:
    """The objects, deployments or links that a rule's `each` selects."""
    kind = Kind.PIPELINE if each in _SECTIONS else Kind(each)
    shape = _shape(kind)
    if kind is Kind.FUNCTION:
        yield from _canaries(objects, project)
    for declared in (declared for declared in objects if declared.address.kind is kind):
        whole = Fields(shape, declared.document)
        if each not in _SECTIONS:
            yield _Subject(declared, ("name",), {each: whole})
            continue
        for index, part in enumerate(whole["manifest"][_SECTIONS[each]]):
            path = ("manifest", _SECTIONS[each], index)
            yield _Subject(declared, path, {"pipeline": whole, each: part})


def _canaries(objects: list[Declared], project: Mapping[Address, Declared]) -> Iterator[_Subject]:
    """Each canary, as its function with the canary's `image_tag`. dectl adds that image too."""
    at, shape = ("manifest", "function_deployments"), _shape(Kind.FUNCTION)
    for declared in objects:
        for index, deployment in enumerate(value_at(declared.document, at) or ()):
            function = project.get(function_of(deployment))
            if function and function.is_valid and (tag := deployment.get("image_tag")):
                fields = Fields(shape, function.document | {"image_tag": tag})
                yield _Subject(declared, (*at, index, "image_tag"), {"function": fields})


def _shape(kind: Kind) -> Struct:
    """The fields that a rule can read: those that plans compare, and the write-only ones."""
    fields, as_written = KINDS[kind].fields, Value(lambda value: value)
    write_only = dict.fromkeys(KINDS[kind].write_only, as_written)
    return replace(fields, fields={**fields.fields, **write_only})

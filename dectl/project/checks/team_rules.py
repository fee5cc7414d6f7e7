"""The `rules` of dectl.yaml: a team's own lint, over objects with their defaults filled in."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from dectl.model.address import Kind
from dectl.model.desired import Declared, Document, DocumentPath
from dectl.model.diagnostics import Diagnostic, Location, Severity, did_you_mean
from dectl.model.fields import Fields
from dectl.model.kinds import KINDS
from dectl.model.naming import in_files
from dectl.model.shapes import Record, Value
from dectl.project.checks.lint import UNDECLARED_CANARY
from dectl.project.checks.schemas import SECTIONS, inlined_schema
from dectl.project.documents.files import Written
from dectl.project.findings import Finding
from dectl.project.limits import TOO_LARGE, Budget, TooLargeError
from dectl.project.templates.rendering import UNDEFINED_VARIABLE, too_large
from dectl.project.templates.values import BadTemplateError, Dotted, Variables

_BAD_RULE = "bad-rule"
_SECTIONS = {part: section for section, part in SECTIONS.items()}
_ACTED_ON = (_BAD_RULE, TOO_LARGE, UNDEFINED_VARIABLE, UNDECLARED_CANARY.name, "environment-clash")


class _Part(NamedTuple):
    declared: Declared
    path: DocumentPath
    fields: dict[str, Fields]
    """Its own and its pipeline's, by the names that a condition calls them."""

    def label(self, prefix: str) -> str:
        whole = in_files(self.declared.address, prefix)
        match self.fields:
            case {"deployment": deployment}:
                return f"deployment {deployment['name']} of {whole}"
            case {"link": link}:
                return f"link to {', '.join(link['destination'])} of {whole}"
        return whole

    @property
    def location(self) -> Location:
        return self.declared.locate(self.path)


def check_names(settings: Document) -> Iterator[Finding]:
    """`lint` may name only rules that exist, and a rule's name may mean nothing else."""
    built_in = inlined_schema("dectl")["properties"]["lint"]["properties"]
    rules = settings.get("rules", {})
    for name in rules:
        if name in built_in or name in _ACTED_ON:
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

    def check(
        self,
        objects: Iterable[Declared],
        levels: Mapping[str, str],
        variables: Variables,
        prefix: str,
    ) -> Iterator[Diagnostic]:
        """A rule that cannot be evaluated is reported once, as an error at any level."""
        if not self.rules:
            return
        from dectl.project.templates.conditions import Condition  # jinja2 is slow to import

        valid, budget = [declared for declared in objects if declared.is_valid], Budget()
        parts = cache(lambda each: list(_parts(each, valid)))
        for name, rule in self.rules.items():
            at, part, broken = ("rules", name, "require"), None, []
            try:
                condition = Condition(rule["require"], variables, budget)
                for part in parts(rule["each"]):
                    if not condition.holds(part.fields):
                        broken.append(part)
            except TooLargeError as limit:
                yield self.written.diagnose(too_large(at, limit))
                return
            except BadTemplateError as problem:
                cause, hint = problem.args
                where = f" for {part.label(prefix)} ({part.location})" if part else ""
                message = f"the rule {name} cannot be evaluated{where}: {cause}"
                yield self.written.diagnose(Finding(at, _BAD_RULE, message, hint))
            if broken and (level := levels.get(name, "error")) != "off":
                yield from self._findings(name, Severity(level), broken, condition.paths, prefix)

    def _findings(
        self, name: str, level: Severity, broken: list[_Part], paths: list[Dotted], prefix: str
    ) -> Iterator[Diagnostic]:
        rule = self.rules[name]
        message = " ".join(rule.get("message", f"breaks the rule {name}").split())
        place = self.written.locate(("rules", name))
        hint = f"The rule at {place} requires: {' '.join(rule['require'].split())}"
        # The items of a for_each share their locations, and so their findings.
        located: dict[Location, list[_Part]] = {}
        for part in broken:
            located.setdefault(part.location, []).append(part)
        for location, (first, *others) in located.items():
            subject = first.label(prefix) + (f" and {len(others)} more" if others else "")
            hints = "\n".join([hint, *dict.fromkeys(_inherited(paths, first))])
            yield Diagnostic(level, name, f"{subject}: {message}", location, hints)


def _inherited(paths: Iterable[Dotted], part: _Part) -> Iterator[str]:
    """The values that the rule names, and that the part's own file does not show."""
    for name, path in paths:
        if name not in part.fields or not (written := _written(part.fields[name].given, path)):
            continue
        origin = part.declared.locate((*(part.path if name in _SECTIONS else ()), *written))
        if origin.file != part.location.file:
            yield f"{'.'.join(written)} comes from the defaults at {origin}."


def _written(value: Any, path: tuple[str, ...]) -> tuple[str, ...]:
    """The path without a method at its end; nothing, if no file sets it."""
    for depth, key in enumerate(path):
        if not isinstance(value, dict):
            return path[:depth]
        if (value := value.get(key)) is None:
            return ()
    return path


def _parts(each: str, objects: list[Declared]) -> Iterator[_Part]:
    kind = Kind.PIPELINE if each in _SECTIONS else Kind(each)
    shape = _shape(kind)
    for declared in (declared for declared in objects if declared.address.kind is kind):
        whole = Fields(shape, declared.document)
        if each not in _SECTIONS:
            yield _Part(declared, ("name",), {each: whole})
            continue
        for index, part in enumerate(whole["manifest"][_SECTIONS[each]]):
            path = ("manifest", _SECTIONS[each], index)
            yield _Part(declared, path, {"pipeline": whole, each: part})


def _shape(kind: Kind) -> Record:
    """A rule may also ask about what is sent but never compared."""
    fields, as_written = KINDS[kind].fields, Value(lambda value: value)
    unseen = dict.fromkeys(KINDS[kind].write_only, as_written)
    return replace(fields, fields={**fields.fields, **unseen})

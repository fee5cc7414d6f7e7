"""The work that several readings of a project share, so that each pays only for what it changes."""

import pickle
import re
from collections.abc import Callable, Collection, Hashable, Mapping, Set
from functools import cache
from typing import Any, TypeVar

from dectl.git import Source
from dectl.model.address import Address, Kind
from dectl.model.desired import Declared, Document
from dectl.model.diagnostics import DectlError, Diagnostic
from dectl.project.checks.schemas import SECTIONS
from dectl.project.defaults import Defaults
from dectl.project.documents.files import Written
from dectl.project.findings import Finding, texts
from dectl.project.limits import Budget
from dectl.project.objects.declared import Checked, Declaring, check, declare
from dectl.project.objects.discovery import Classified, SkipReason, find_files, read_classified
from dectl.project.objects.prefixes import with_prefix
from dectl.project.templates.rendering import is_template
from dectl.project.templates.values import Variables

# A name, and the entry that is taken from it at once, as in `tags.ocr` or `tags['ocr']`.
_MENTION = re.compile(r"""(\w+)(?=\.([a-zA-Z]\w*+)[ -~]|\[['"]([\w-]+)['"]\]|)""", re.ASCII)
_T = TypeVar("_T")

Mention = tuple[str, str]
"""A name in a template, and the entry that is taken from it, if any."""


class Memo:
    """Objects and errors are those of a reading without it, but a line may be an earlier reading's.

    It keeps all that it is given, which is why an `id` can be a key. Let it go with the command.
    """

    def __init__(self) -> None:
        self._parsed: dict[tuple[str, bytes], tuple[Classified, int]] = {}
        self._mentions: dict[int, tuple[Mention, ...]] = {}
        self._results: dict[Hashable, tuple[Any, int]] = {}
        self._prefixed: dict[
            tuple[str, frozenset[Address]], dict[int, tuple[Declared, Declared]]
        ] = {}
        self._found: dict[Hashable, Mapping[str, SkipReason | None]] = {}
        self._numbers: dict[bytes, int] = {}

    def find_files(self, *given: Collection[str]) -> Mapping[str, SkipReason | None]:
        key = tuple(map(tuple, given))
        if key not in self._found:
            self._found[key] = dict(find_files(*key))
        return self._found[key]

    def read_classified(
        self, source: Source, path: str, count: Callable[[int], None] = lambda _: None
    ) -> Classified:
        try:
            key = (path, source.read(path))
        except FileNotFoundError:
            return read_classified(source, path, count)  # for its error
        if key not in self._parsed:
            aliased: list[int] = []
            try:
                self._parsed[key] = read_classified(source, path, aliased.append), sum(aliased)
            except DectlError:
                count(sum(aliased))
                raise
        documents, values = self._parsed[key]
        count(values)
        return documents

    def declaring(
        self, variables: Variables, prefix: str, budget: Budget, defaults: Defaults
    ) -> Declaring:
        """A document is rendered once for the variables it names, and checked once a result."""
        unmatchable, value_of = _unmatchable(variables), self._values_in(variables)
        settings = cache(lambda kind: self._number((prefix, unmatchable, _under(kind, defaults))))

        def checked(
            written: Written, kind: Kind, rendered: Document, failures: list[Finding], *rest: Any
        ) -> Checked:
            place = (written.file.path, written.index, kind, *written.findings, *failures)
            key = (place, settings(kind), self._number(rendered))
            return self._once(key, budget, check, written, kind, rendered, failures, *rest)

        def work(written: Written, kind: Kind) -> list[Declared | Diagnostic]:
            return list(declare(written, kind, variables, prefix, budget, defaults, checked))

        def declared(written: Written, kind: Kind) -> list[Declared | Diagnostic]:
            key = (id(written), settings(kind), *map(value_of, self._mentions_in(written)))
            return self._once(key, budget, work, written, kind)

        return declared

    def renaming(self, prefix: str, renamed: Set[Address]) -> Callable[[Declared], Declared]:
        known = self._prefixed.setdefault((prefix, frozenset(renamed)), {})

        def rename(declared: Declared) -> Declared:
            if id(declared) not in known:
                known[id(declared)] = declared, with_prefix(declared, prefix, renamed)
            return known[id(declared)][1]

        return rename

    def _once(self, key: Hashable, budget: Budget, work: Callable[..., _T], *given: Any) -> _T:
        """Work that is spared still counts against the budget, so the same commits pass a limit."""
        result: _T
        before = budget.left
        if (known := self._results.get(key)) and known[1] <= before:
            result, cost = known
            budget.spend(cost)
            return result
        result = work(*given)
        if budget.left >= 0:
            self._results[key] = result, before - budget.left
        return result

    def _values_in(self, variables: Variables) -> Callable[[Mention], Hashable]:
        whole = cache(lambda name: self._number(variables[name]))

        def value_of(mention: Mention) -> Hashable:
            name, key = mention
            if name not in variables:
                return None
            value = variables[name]
            if not (isinstance(value, dict) and key in value) or hasattr(value, key):
                return whole(name)
            entry = value[key]
            return entry if type(entry) is str else (self._number(entry),)

        return value_of

    def _mentions_in(self, written: Written) -> tuple[Mention, ...]:
        """A template can reach a variable only by spelling its name."""
        if id(written) not in self._mentions:
            templates = " ".join(text for _, text in texts(written.value) if is_template(text))
            found = {(name, dot or key) for name, dot, key in _MENTION.findall(templates)}
            self._mentions[id(written)] = tuple(found)
        return self._mentions[id(written)]

    def _number(self, value: Any) -> int:
        """Unlike `==`, a pickle tells 1 from true, and `no` from "no". None is ever loaded."""
        return self._numbers.setdefault(pickle.dumps(value), len(self._numbers))


def _unmatchable(variables: Variables) -> Variables:
    return {name: value for name, value in variables.items() if not name.isascii()}


def _under(kind: Kind, defaults: Defaults) -> list[Document | None]:
    parts = (kind, *SECTIONS.values()) if kind is Kind.PIPELINE else (kind,)
    return [defaults.parts.get(part) for part in parts]

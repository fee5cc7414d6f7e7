"""The work that several readings of a project share, so that each pays only for what it changes."""

import pickle
import re
from collections.abc import Callable, Hashable, Set
from functools import cache, partial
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
from dectl.project.objects.discovery import Classified, read_classified
from dectl.project.objects.prefixes import with_prefix
from dectl.project.templates.rendering import is_template
from dectl.project.templates.values import Variables

_WORD = re.compile(r"\w+", re.ASCII)
_T = TypeVar("_T")


class Memo:
    """Objects and errors are those of a reading without it, but a line may be an earlier reading's.

    It keeps all that it is given, which is why an `id` can be a key. Let it go with the command.
    """

    def __init__(self) -> None:
        self._parsed: dict[tuple[str, bytes], tuple[Classified, int]] = {}
        self._words: dict[int, tuple[str, ...]] = {}
        self._results: dict[Hashable, tuple[Any, int]] = {}
        self._prefixed: dict[
            tuple[str, frozenset[Address]], dict[int, tuple[Declared, Declared]]
        ] = {}
        self._numbers: dict[bytes, int] = {}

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
        unmatchable = {name: value for name, value in variables.items() if not name.isascii()}
        value_of = cache(lambda name: self._number(variables[name]) if name in variables else None)
        settings = cache(lambda kind: self._number((prefix, unmatchable, _under(kind, defaults))))

        def checked(
            written: Written, kind: Kind, rendered: Document, failures: list[Finding], *rest: Any
        ) -> Checked:
            place = (written.file.path, written.index, kind, *written.findings, *failures)
            key = (place, settings(kind), self._number(rendered))
            return self._once(key, budget, partial(check, written, kind, rendered, failures, *rest))

        def declared(written: Written, kind: Kind) -> list[Declared | Diagnostic]:
            def work() -> list[Declared | Diagnostic]:
                return list(declare(written, kind, variables, prefix, budget, defaults, checked))

            key = (id(written), settings(kind), *map(value_of, self._words_in(written)))
            return self._once(key, budget, work)

        return declared

    def renaming(self, prefix: str, renamed: Set[Address]) -> Callable[[Declared], Declared]:
        known = self._prefixed.setdefault((prefix, frozenset(renamed)), {})

        def rename(declared: Declared) -> Declared:
            if id(declared) not in known:
                known[id(declared)] = declared, with_prefix(declared, prefix, renamed)
            return known[id(declared)][1]

        return rename

    def _once(self, key: Hashable, budget: Budget, work: Callable[[], _T]) -> _T:
        """Work that is spared still counts against the budget, so the same commits pass a limit."""
        result: _T
        before = budget.left
        if (known := self._results.get(key)) and known[1] <= before:
            result, cost = known
            budget.spend(cost)
            return result
        result = work()
        if budget.left >= 0:
            self._results[key] = result, before - budget.left
        return result

    def _words_in(self, written: Written) -> tuple[str, ...]:
        """A template can reach a variable only by spelling its name."""
        if id(written) not in self._words:
            templates = " ".join(text for _, text in texts(written.value) if is_template(text))
            self._words[id(written)] = tuple(set(_WORD.findall(templates)))
        return self._words[id(written)]

    def _number(self, value: Any) -> int:
        """Unlike `==`, a pickle tells 1 from true, and `no` from "no". None is ever loaded."""
        return self._numbers.setdefault(pickle.dumps(value), len(self._numbers))


def _under(kind: Kind, defaults: Defaults) -> list[Document | None]:
    parts = (kind, *SECTIONS.values()) if kind is Kind.PIPELINE else (kind,)
    return [defaults.parts.get(part) for part in parts]

"""The work that readings of several commits share, so that each pays only for what it changes."""

import pickle
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from functools import partial
from typing import Any

from dectl.git import Source
from dectl.model.address import Address, Kind
from dectl.model.desired import Declared, Document
from dectl.model.diagnostics import Diagnostic
from dectl.project.checks.schemas import SECTIONS
from dectl.project.defaults import Defaults
from dectl.project.documents.files import Written
from dectl.project.documents.parsing import NodeReader
from dectl.project.findings import Finding, texts
from dectl.project.limits import Budget
from dectl.project.objects.declared import Checked, check, declare
from dectl.project.objects.discovery import Classified, read_classified
from dectl.project.objects.prefixes import with_prefix
from dectl.project.templates.rendering import is_template
from dectl.project.templates.values import Variables

_WORD = re.compile(r"\w+", re.ASCII)


class Memo:
    """Objects and errors are those of a reading without it, but a line may be another commit's.

    It keeps all that it is given, which is why an `id` can be a key. Let it go with the command.
    """

    def __init__(self) -> None:
        self._parsed: dict[tuple[str, bytes], tuple[Classified, int]] = {}
        self._words: dict[int, tuple[str, ...]] = {}
        self._results: dict[Hashable, tuple[Any, int]] = {}
        self._prefixed: dict[tuple[str, frozenset[Address]], dict[int, Declared]] = {}
        self._numbers: dict[bytes, int] = {}

    def read_classified(self, source: Source, path: str, reader: NodeReader) -> Classified:
        key = (path, source.read(path))
        if key not in self._parsed:
            self._parsed[key] = read_classified(source, path, reader), reader.aliased
        documents, reader.aliased = self._parsed[key]
        return documents

    def declaring(
        self, variables: Variables, prefix: str, budget: Budget, defaults: Defaults
    ) -> Callable[[Written, Kind], Iterable[Declared | Diagnostic]]:
        """A document is rendered once for the variables it names, and checked once a result."""
        values = {name: self._number(value) for name, value in variables.items()}
        unmatchable = [(name, values[name]) for name in values if not name.isascii()]
        settings = {
            kind: self._number((prefix, unmatchable, _defaults_for(kind, defaults)))
            for kind in Kind
        }

        def checked(
            written: Written, kind: Kind, rendered: Document, failures: list[Finding], *rest: Any
        ) -> Checked:
            place = (written.file.path, written.index, kind, *written.findings, *failures)
            key = (place, settings[kind], self._number(rendered))
            return self._once(key, budget, partial(check, written, kind, rendered, failures, *rest))

        def declared(written: Written, kind: Kind) -> list[Declared | Diagnostic]:
            def work() -> list[Declared | Diagnostic]:
                return list(declare(written, kind, variables, prefix, budget, defaults, checked))

            key = (id(written), settings[kind], *map(values.get, self._words_in(written)))
            return self._once(key, budget, work)

        return declared

    def with_prefix(
        self, objects: Iterable[Declared], prefix: str, addresses: Collection[Address]
    ) -> Iterator[Declared]:
        known = self._prefixed.setdefault((prefix, frozenset(addresses)), {})
        for each in objects:
            if id(each) not in known:
                known[id(each)] = with_prefix(each, prefix, addresses)
            yield known[id(each)]

    def _once[T](self, key: Hashable, budget: Budget, work: Callable[[], T]) -> T:
        """Work that is spared still counts against the budget, so the same commits pass a limit."""
        before, result = budget.left, self._results.get(key)
        if result is None or result[1] > before:
            result = self._results[key] = work(), before - budget.left
        else:
            budget.spend(result[1])
        found: T = result[0]
        return found

    def _words_in(self, written: Written) -> tuple[str, ...]:
        """A template can reach a variable only by spelling its name."""
        if id(written) not in self._words:
            templates = " ".join(text for _, text in texts(written.value) if is_template(text))
            self._words[id(written)] = tuple(set(_WORD.findall(templates)))
        return self._words[id(written)]

    def _number(self, value: Any) -> int:
        """Unlike `==`, a pickle tells 1 from true, and `no` from "no". None is ever loaded."""
        return self._numbers.setdefault(pickle.dumps(value), len(self._numbers))


def _defaults_for(kind: Kind, defaults: Defaults) -> list[Document | None]:
    parts = (kind, *SECTIONS.values()) if kind is Kind.PIPELINE else (kind,)
    return [defaults.parts.get(part) for part in parts]

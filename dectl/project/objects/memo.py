"""Caches work between loads of a project, so that only what changed is parsed and checked."""

import pickle
import re
from collections.abc import Callable, Collection, Hashable, Mapping, Set
from functools import cache
from typing import Any, TypeVar

from dectl.git import Source
from dectl.model.address import Address, Kind
from dectl.model.diagnostics import DectlError, Diagnostic
from dectl.model.files.desired import Declared, Document
from dectl.project.checks.schemas import SECTIONS
from dectl.project.code.tagging import Tagged
from dectl.project.defaults import Defaults
from dectl.project.documents.files import Written
from dectl.project.findings import Finding, texts
from dectl.project.limits import Budget
from dectl.project.objects.declared import Checked, DeclareFunction, check_rendered, declare
from dectl.project.objects.discovery import Classified, SkipReason, find_files, read_classified
from dectl.project.objects.prefixes import with_prefix
from dectl.project.templates.rendering import is_template
from dectl.project.templates.values import Variables

# A name, and the entry that directly follows it, as in `tags.ocr` or `tags['ocr']`.
_MENTION = re.compile(r"""(\w+)(?=\.([a-zA-Z]\w*+)[ -~]|\[['"]([\w-]+)['"]\]|)""", re.ASCII)
_T = TypeVar("_T")

Mention = tuple[str, str]
"""A name in a template, and the entry that is taken from it, if any."""


class Memo:
    """A cache of parsed files and checked objects.

    A load gives the same objects and errors with it as without, but a line number may come from an
    earlier load, and a function without a source tag has no `build`. Nothing is ever evicted, which
    is why `id()` is a safe key, so keep a memo for one command only.
    """

    def __init__(self) -> None:
        self._parsed: dict[tuple[str, bytes], tuple[Classified, int]] = {}
        self._mentions: dict[int, tuple[Mention, ...]] = {}
        self._results: dict[Hashable, tuple[Any, int]] = {}
        self._prefixed: dict[
            tuple[str, frozenset[Address]], dict[int, tuple[Declared, Declared]]
        ] = {}
        self.tagged: Tagged = {}
        self._file_lists: dict[Hashable, Mapping[str, SkipReason | None]] = {}
        self._fingerprints: dict[bytes, int] = {}

    def find_files(self, *arguments: Collection[str]) -> Mapping[str, SkipReason | None]:
        """A cached `discovery.find_files`."""
        key = tuple(map(tuple, arguments))
        if key not in self._file_lists:
            self._file_lists[key] = dict(find_files(*key))
        return self._file_lists[key]

    def read_classified(
        self, source: Source, path: str, count_aliased: Callable[[int], None] = lambda _: None
    ) -> Classified:
        """A `discovery.read_classified` that is cached by the file's path and content."""
        try:
            key = (path, source.read(path))
        except FileNotFoundError:
            return read_classified(source, path, count_aliased)  # raises the usual error
        if key not in self._parsed:
            aliased: list[int] = []
            try:
                self._parsed[key] = read_classified(source, path, aliased.append), sum(aliased)
            except DectlError:
                count_aliased(sum(aliased))
                raise
        documents, values = self._parsed[key]
        count_aliased(values)
        return documents

    def declaring(
        self, variables: Variables, prefix: str, budget: Budget, defaults: Defaults
    ) -> DeclareFunction:
        """A cached `declare`.

        A document is rendered again only if a variable that it mentions has changed, and checked
        again only if it then renders differently.
        """
        non_ascii, value_of = _non_ascii_variables(variables), self._mention_values(variables)
        settings = cache(
            lambda kind: self._fingerprint((prefix, non_ascii, _defaults_for(kind, defaults)))
        )

        def cached_check(
            written: Written, kind: Kind, rendered: Document, failures: list[Finding], *rest: Any
        ) -> Checked:
            identity = (written.file.path, written.index, kind, *written.findings, *failures)
            key = (identity, settings(kind), self._fingerprint(rendered))
            return self._cached(
                key, budget, check_rendered, written, kind, rendered, failures, *rest
            )

        def declare_now(written: Written, kind: Kind) -> list[Declared | Diagnostic]:
            return list(declare(written, kind, variables, prefix, budget, defaults, cached_check))

        def cached_declare(written: Written, kind: Kind) -> list[Declared | Diagnostic]:
            key = (id(written), settings(kind), *map(value_of, self._mentions_in(written)))
            return self._cached(key, budget, declare_now, written, kind)

        return cached_declare

    def renaming(self, prefix: str, renamed: Set[Address]) -> Callable[[Declared], Declared]:
        """A cached `with_prefix`."""
        known = self._prefixed.setdefault((prefix, frozenset(renamed)), {})

        def rename(declared: Declared) -> Declared:
            if id(declared) not in known:
                known[id(declared)] = declared, with_prefix(declared, prefix, renamed)
            return known[id(declared)][1]

        return rename

    def _cached(
        self, key: Hashable, budget: Budget, work: Callable[..., _T], *arguments: Any
    ) -> _T:
        """Call `work`, or return its earlier result for this key.

        An earlier result is charged to the budget again, so that the cache does not change which
        commits exceed a limit.
        """
        result: _T
        before = budget.left
        if (known := self._results.get(key)) and known[1] <= before:
            result, cost = known
            budget.spend(cost)
            return result
        result = work(*arguments)
        if budget.left >= 0:
            self._results[key] = result, before - budget.left
        return result

    def _mention_values(self, variables: Variables) -> Callable[[Mention], Hashable]:
        """A function that gives a cache key for the current value of a mention."""
        whole_variable = cache(lambda name: self._fingerprint(variables[name]))

        def value_of(mention: Mention) -> Hashable:
            name, key = mention
            if name not in variables:
                return None
            value = variables[name]
            if not (isinstance(value, dict) and key in value) or hasattr(value, key):
                return whole_variable(name)
            entry = value[key]
            return entry if type(entry) is str else (self._fingerprint(entry),)

        return value_of

    def _mentions_in(self, written: Written) -> tuple[Mention, ...]:
        """Every word in a document's templates, which covers each variable that they use."""
        if id(written) not in self._mentions:
            templates = " ".join(text for _, text in texts(written.value) if is_template(text))
            mentions = {(name, dot or key) for name, dot, key in _MENTION.findall(templates)}
            self._mentions[id(written)] = tuple(mentions)
        return self._mentions[id(written)]

    def _fingerprint(self, value: Any) -> int:
        """A number that two values share only if they are the same.

        Unlike `==`, a pickle tells 1 from true, and `no` from "no". No pickle is ever loaded.
        """
        return self._fingerprints.setdefault(pickle.dumps(value), len(self._fingerprints))


def _non_ascii_variables(variables: Variables) -> Variables:
    """The variables whose names `_MENTION` cannot match. Every document depends on these."""
    return {name: value for name, value in variables.items() if not name.isascii()}


def _defaults_for(kind: Kind, defaults: Defaults) -> list[Document | None]:
    parts = (kind, *SECTIONS.values()) if kind is Kind.PIPELINE else (kind,)
    return [defaults.parts.get(part) for part in parts]

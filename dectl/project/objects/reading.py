"""Walking a project's files, each parsed once, for the objects that they declare."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from dectl.git import Source
from dectl.model.address import Address, Kind
from dectl.model.desired import Declared
from dectl.model.diagnostics import (
    DectlError,
    Diagnostic,
    Location,
    Severity,
    did_you_mean,
    error,
    has_errors,
    warning,
)
from dectl.project.config import Config, Environment
from dectl.project.defaults import Defaults
from dectl.project.documents.files import (
    EXCLUDE_HINT,
    decode,
    is_case_file,
    may_define,
    read_documents,
)
from dectl.project.limits import MAX_ALIASED, Budget
from dectl.project.objects.declared import Declaring, declare
from dectl.project.objects.discovery import (
    Classified,
    SkipReason,
    chart_folders,
    find_files,
    is_beside_code,
    is_within,
    matches_any,
    read_classified,
)
from dectl.project.objects.memo import Memo
from dectl.project.objects.prefixes import with_prefix
from dectl.project.objects.secret_usage import check_secret_file
from dectl.project.objects.skipped_names import names_in
from dectl.project.secrets.files import is_secret_file
from dectl.project.templates.values import Variables

Objects = dict[Address, Declared]


class Reader:
    def __init__(self, source: Source, config: Config | None, memo: Memo | None = None) -> None:
        self._source = source
        self._config = config
        self._memo = memo
        self._aliased = 0
        self._counted: set[str] = set()
        self._refusal: Diagnostic | None = None
        self._parsed: dict[str, Classified] = {}

    @property
    def files_without_objects(self) -> set[str]:
        """The files read so far that declare nothing, such as a saved plan."""
        idle = {path for path, found in self._parsed.items() if not any(kind for _, kind in found)}
        return idle | self._secret_files(None)

    def skipped_names(self, environment: Environment) -> dict[str, str]:
        """The names in the files that were skipped by dectl's choice, not by the user's."""

        def is_doubtful(path: str, skipped: SkipReason | None) -> bool:
            if skipped or path not in self._parsed:
                return skipped in (None, SkipReason.NESTED, SkipReason.EXAMPLE)
            return not all(kind for _, kind in self._parsed[path])

        files = self._files(environment, ())
        paths = [path for path, skipped in files.items() if is_doubtful(path, skipped)]
        return names_in(self._source, paths, environment.variables)

    def check_patterns(self, environment: Environment) -> Iterator[Diagnostic]:
        for key, patterns in (("include", environment.include), ("exclude", environment.exclude)):
            for index, pattern in enumerate(patterns):
                # What Git ignores is not among the paths, but naming it is no mistake.
                is_there = os.path.lexists(self._source.root / pattern.strip("/"))
                if self._config and not (is_there or matches_any(pattern, self._paths)):
                    location = self._config.locate_pattern(environment.name, key, index)
                    message = f"{pattern} in `{key}` matches nothing"
                    yield warning("matches-nothing", message, location, "Correct it, or remove it.")

    def check_secret_files(
        self, environment: Environment, paths: Sequence[str]
    ) -> Iterator[Diagnostic]:
        """Those that dectl.yaml names are otherwise read only when their values are needed."""
        named = [posixpath.normpath(path) for path in paths]
        for path in sorted(self._secret_files(environment).intersection(self._paths)):
            if is_within(path, named):
                try:
                    for written in read_documents(self._source, path, is_secret=True):
                        yield from check_secret_file(written, self._source)
                except DectlError as problem:
                    yield from problem.diagnostics

    def unmentioned(self, words: Collection[str]) -> list[str]:
        """Those that stand nowhere in the settings, the cases or the files read so far."""
        if not words:
            return []
        texts = [found[0][0].file.text for found in self._parsed.values() if found]
        texts += self._config.texts() if self._config else ()
        for path in filter(is_case_file, self._paths):
            with suppress(DectlError):
                texts.append(decode(path, self._source.read(path)))
        patterns = {word: re.compile(rf"\b{re.escape(word)}\b") for word in words}
        return [word for word in words if not any(map(patterns[word].search, texts))]

    def declare(
        self, environment: Environment | None, variables: Variables, paths: Sequence[str]
    ) -> tuple[Objects, list[Diagnostic]]:
        prefix = environment.owner.prefix if environment else ""
        named = [posixpath.normpath(path) for path in paths]
        files = self._files(environment, named)
        diagnostics = [found for name in named for found in self._check_unlisted(name, environment)]
        objects: Objects = {}
        shown: list[Declared] = []
        budget = Budget()
        defaults = environment.defaults if environment else Defaults()
        defaults, remarks = defaults.filled(variables, budget)
        diagnostics += remarks
        if has_errors(remarks):  # every object would repeat them
            return {}, diagnostics
        read: Declaring = partial(
            declare, variables=variables, prefix=prefix, budget=budget, defaults=defaults
        )
        if self._memo:
            read = self._memo.declaring(variables, prefix, budget, defaults)
        # Named files come last, so that a name they share with another is reported in them.
        order = sorted(files, key=lambda path: is_within(path, named)) if named else list(files)
        for path in order:
            is_shown = not named or is_within(path, named)
            for result in self._read(path, files[path], path in named, read):
                if isinstance(result, Declared):
                    first = objects.setdefault(result.address, result)
                    result = result if first is result else _declared_twice(first, result)
                if is_shown and isinstance(result, Declared):
                    shown.append(result)
                elif is_shown and isinstance(result, Diagnostic):
                    diagnostics.append(result)
        wanted = {declared.address: declared for declared in shown}
        return self._prefixed(wanted, objects, environment), diagnostics

    def _prefixed(self, shown: Objects, whole: Objects, environment: Environment | None) -> Objects:
        if not (environment and (prefix := environment.owner.prefix)):
            return shown
        renamed = {*whole, *(Address(Kind.SECRET, name) for name in environment.secrets)}
        rename = partial(with_prefix, prefix=prefix, addresses=renamed)
        found = map(self._memo.renaming(prefix, renamed) if self._memo else rename, shown.values())
        return {declared.address: declared for declared in found}

    def _read(
        self,
        path: str,
        skipped: SkipReason | None,
        is_named: bool,
        read: Declaring,
    ) -> Iterator[Declared | Diagnostic]:
        if skipped:
            yield Diagnostic(Severity.NOTE, "skipped", f"skipped: {skipped}", Location(path))
            return
        if path.startswith(self._charts) and not is_named:
            yield self._skip_chart_file(path)
            return
        try:
            documents = self._documents(path)
        except DectlError as problem:
            if not is_named and self._belongs_to_code(path, problem):
                message = "skipped: it belongs to a function's code"
                yield Diagnostic(Severity.NOTE, "skipped", message, Location(path))
                return
            yield from (
                replace(d, location=d.location or Location(path)) for d in problem.diagnostics
            )
            return
        for written, kind in documents:
            if kind:
                yield from read(written, kind)
            elif is_secret_file(written.value, is_named=is_named):
                yield from check_secret_file(written, self._source)
        if len(documents) == 1 and documents[0][1]:
            return
        declares = [
            bool(kind) or (is_named and is_secret_file(written.value, is_named=True))
            for written, kind in documents
        ]
        if is_named and not any(declares):
            hint = "dectl reads pipeline, function, trigger and registry files."
            yield error("not-an-object", "this is not a DataEngine object", Location(path), hint)
        elif not (declares and all(declares)):
            message = "skipped: what is not a pipeline, function, trigger or registry"
            yield Diagnostic(Severity.NOTE, "skipped", message, Location(path))

    def _skip_chart_file(self, path: str) -> Diagnostic:
        message = "skipped: it belongs to a Helm chart"
        with suppress(DectlError):
            if may_define(decode(path, self._source.read(path))):
                hint = "If dectl should apply it, move it out of the chart; if not, exclude it."
                return warning("skipped", message, Location(path), hint)
        return Diagnostic(Severity.NOTE, "skipped", message, Location(path))

    def _belongs_to_code(self, path: str, problem: DectlError) -> bool:
        """Code keeps templates and data that need not parse. A broken definition still counts."""
        return (
            problem.diagnostics[0].code in ("yaml-syntax", "too-large")
            and is_beside_code(path, self._paths)
            and not may_define(decode(path, self._source.read(path)))
        )

    def _documents(self, path: str) -> Classified:
        if path not in self._parsed:
            self._parsed[path] = self._parse(path)
        return self._parsed[path]

    def _parse(self, path: str) -> Classified:
        if self._refusal:
            raise DectlError([self._refusal])
        read = self._memo.read_classified if self._memo else read_classified
        return read(self._source, path, partial(self._count_aliased, path))

    def _count_aliased(self, path: str, values: int) -> None:
        self._aliased += values if path not in self._counted else 0
        self._counted.add(path)
        if self._aliased > MAX_ALIASED:
            message = f"aliases add over {MAX_ALIASED:,} values to the files up to this one"
            self._refusal = error("too-many-aliases", message, Location(path), EXCLUDE_HINT)

    @cached_property
    def _paths(self) -> list[str]:
        return self._source.paths()

    @cached_property
    def _charts(self) -> tuple[str, ...]:
        return chart_folders(self._paths)

    def _secret_files(self, environment: Environment | None) -> set[str]:
        """Those that hold a whole secret; an environment's may have templates in their paths."""
        secrets = environment.secrets.values() if environment else ()
        own = {path for secret in secrets if "file" in secret.settings for path in secret.files}
        return own | (self._config.secret_files if self._config else set())

    def _files(
        self, environment: Environment | None, named: Sequence[str]
    ) -> dict[str, SkipReason | None]:
        include, exclude = (environment.include, environment.exclude) if environment else ((), ())
        settings = self._secret_files(environment)
        settings |= self._config.settings_files if self._config else set()
        find = self._memo.find_files if self._memo else find_files
        return dict(find(self._paths, include, exclude, settings, named))

    def _check_unlisted(self, name: str, environment: Environment | None) -> Iterator[Diagnostic]:
        """Of the named files that Git ignores, only a secret file is read: it belongs there."""
        if name == "." or any(is_within(path, [name]) for path in self._paths):
            return
        try:
            documents = read_documents(self._source, name, is_secret=True)
        except DectlError as problem:
            if syntax := [found for found in problem.diagnostics if found.code == "yaml-syntax"]:
                yield from syntax
                return
            documents = []
        seems_secret = all(is_secret_file(each.value, is_named=True) for each in documents)
        if documents and (seems_secret or name in self._secret_files(environment)):
            for written in documents:
                yield from check_secret_file(written, self._source)
        else:
            hint = did_you_mean(name, self._paths) or "Git-ignored files are not read."
            yield error("missing-file", f"{name} is not in the project", Location(name), hint)


def _declared_twice(first: Declared, second: Declared) -> Diagnostic:
    hint = "Rename or remove one of them."
    if first.location == second.location:
        hint = "With for_each, put {{ item }} in the name."
    message = f"{second.address} is declared twice: here and in {first.location}"
    return error("duplicate-name", message, second.location, hint)

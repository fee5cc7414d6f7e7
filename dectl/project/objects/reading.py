"""Goes through a project's files and collects the objects that they declare."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from dectl.git import Source
from dectl.model.address import Address, Kind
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
from dectl.model.files.desired import Declared
from dectl.project.code.settings import names_a_handler
from dectl.project.code.tagging import Tagger
from dectl.project.config import Config, Environment
from dectl.project.defaults import Defaults
from dectl.project.documents.files import (
    decode,
    looks_like_definition,
    read_documents,
)
from dectl.project.limits import Budget
from dectl.project.objects.declared import DeclareFunction, declare
from dectl.project.objects.discovery import (
    SkipReason,
    chart_folders,
    find_files,
    is_beside_code,
    is_within,
)
from dectl.project.objects.own_files import OwnFiles
from dectl.project.objects.parsed_files import ParsedFiles
from dectl.project.objects.pattern_checks import unmatched_patterns, unusable_patterns
from dectl.project.objects.prefixes import with_prefix
from dectl.project.objects.secret_usage import check_secret_file
from dectl.project.objects.skipped_names import names_in
from dectl.project.secrets.files import is_secret_file
from dectl.project.templates.values import Variables

if TYPE_CHECKING:
    from dectl.project.objects.memo import Memo

Objects = dict[Address, Declared]


class Reader:
    """Reads a project's objects for any environment, and parses each file only once."""

    def __init__(self, source: Source, config: Config | None, memo: "Memo | None" = None) -> None:
        self._source = source
        self._config = config
        self._memo = memo
        self._parsed = ParsedFiles(source, memo)
        own_files = OwnFiles(config, lambda: self.paths, source.read, self._parsed.documents)
        self.tagger = Tagger(source, own_files.contains, memo.tagged if memo else None)

    @property
    def files_without_objects(self) -> set[str]:
        """The files read so far that declare nothing, such as a saved plan."""
        paths = {
            path
            for path, documents in self._parsed.so_far.items()
            if not any(kind for _, kind in documents)
        }
        return paths | self._secret_files(None)

    def skipped_names(self, environment: Environment) -> dict[str, str]:
        """Map each name in a file that dectl skipped to that file.

        Files that the user excluded do not count.
        """

        def may_hide_an_object(path: str, skipped: SkipReason | None) -> bool:
            if skipped or path not in self._parsed.so_far:
                return skipped in (None, SkipReason.NESTED, SkipReason.EXAMPLE)
            return not all(kind for _, kind in self._parsed.so_far[path])

        files = self._files(environment, ())
        paths = [path for path, skipped in files.items() if may_hide_an_object(path, skipped)]
        return names_in(self._source, paths, environment.variables)

    def check_patterns(self, environment: Environment) -> Iterator[Diagnostic]:
        """Warn of each `include` or `exclude` pattern that matches nothing."""
        if self._config:
            yield from unmatched_patterns(self._config, environment, self._source.root, self.paths)

    def check_secret_files(
        self, environment: Environment, paths: Sequence[str]
    ) -> Iterator[Diagnostic]:
        """Check the secret files that dectl.yaml names. A load does not read them."""
        named = [posixpath.normpath(path) for path in paths]
        for path in sorted(self._secret_files(environment).intersection(self.paths)):
            if is_within(path, named):
                try:
                    for written in read_documents(self._source, path, is_secret=True):
                        yield from check_secret_file(written, self._source)
                except DectlError as problem:
                    yield from problem.diagnostics

    def contents(self, environment: Environment) -> Iterator[object]:
        """The environment's objects and the cases, with their templates not filled in."""
        for path, skipped in self._files(environment, ()).items():
            if skipped in (None, SkipReason.CASES) and not path.startswith(self._charts):
                try:
                    yield from (
                        written.value
                        for written, kind in self._parsed.documents(path)
                        if kind or skipped
                    )
                except DectlError:  # use its lines, so that no unused-variable error hides this one
                    with suppress(DectlError, FileNotFoundError):
                        yield decode(path, self._source.read(path)).splitlines()

    def declare(
        self, environment: Environment | None, variables: Variables, paths: Sequence[str]
    ) -> tuple[Objects, list[Diagnostic]]:
        """Like `declare_all`, but only what belongs on the cluster."""
        declared, diagnostics = self.declare_all(environment, variables, paths)
        return split_code_only(declared)[0], diagnostics

    def declare_all(
        self, environment: Environment | None, variables: Variables, paths: Sequence[str]
    ) -> tuple[Objects, list[Diagnostic]]:
        """All that the files declare, code-only functions included, and the diagnostics.

        With `paths`, only those of the named files and folders are returned. All files are still
        read, to find duplicate names and to prefix references.
        """
        named = [posixpath.normpath(path) for path in paths]
        files = self._files(environment, named)
        diagnostics = [
            diagnostic for name in named for diagnostic in self._check_named_path(name, environment)
        ]
        objects: Objects = {}
        selected: list[Declared] = []
        declare_document, default_diagnostics = self._declaring(environment, variables)
        diagnostics += default_diagnostics
        if has_errors(default_diagnostics):  # every object would repeat them
            return {}, diagnostics
        # Named files come last, so that a name they share with another is reported in them.
        order = sorted(files, key=lambda path: is_within(path, named)) if named else list(files)
        for path in order:
            is_selected = not named or is_within(path, named)
            for result in self._read(path, files[path], path in named, declare_document):
                if isinstance(result, Declared):
                    first = objects.setdefault(result.address, result)
                    result = result if first is result else _declared_twice(first, result)
                if is_selected and isinstance(result, Declared):
                    selected.append(result)
                elif is_selected and isinstance(result, Diagnostic):
                    diagnostics.append(result)
        wanted = {declared.address: declared for declared in selected}
        settings = environment.build if environment else None
        for function in selected:
            if not function.code or function.is_code_only:
                continue
            try:
                completed = self.tagger.completed(function, settings)
            except DectlError as problem:
                diagnostics += problem.diagnostics
                completed = replace(function, document={"name": function.address.name}, code=None)
            wanted[function.address] = completed
        return self._prefixed(wanted, objects, environment), diagnostics

    def declared_in(self, environment: Environment, paths: Iterable[str]) -> Objects:
        """What some files declare, without name prefix or source tags. No other file is read."""
        declaring, _ = self._declaring(environment, environment.variables)
        results = (result for path in paths for result in self._read(path, None, False, declaring))
        return {result.address: result for result in results if isinstance(result, Declared)}

    def _declaring(
        self, environment: Environment | None, variables: Variables
    ) -> tuple[DeclareFunction, list[Diagnostic]]:
        """The function that declares one document, and the diagnostics about the defaults."""
        prefix, budget = environment.owner.prefix if environment else "", Budget()
        defaults = environment.defaults if environment else Defaults()
        defaults, diagnostics = defaults.filled(variables, budget)
        if self._memo:
            return self._memo.declaring(variables, prefix, budget, defaults), diagnostics
        declaring = partial(
            declare, variables=variables, prefix=prefix, budget=budget, defaults=defaults
        )
        return declaring, diagnostics

    def _prefixed(
        self, selected: Objects, whole: Objects, environment: Environment | None
    ) -> Objects:
        """Put the name prefix on the `selected` objects. `whole` holds all of the project's."""
        if not (environment and (prefix := environment.owner.prefix)):
            return selected
        secrets = (Address(Kind.SECRET, name) for name in environment.secrets)
        renamed = {*split_code_only(whole)[0], *secrets}
        rename = partial(with_prefix, prefix=prefix, addresses=renamed)
        prefixed = map(
            self._memo.renaming(prefix, renamed) if self._memo else rename, selected.values()
        )
        return {declared.address: declared for declared in prefixed}

    def _read(
        self,
        path: str,
        skipped: SkipReason | None,
        is_named: bool,
        declare_document: DeclareFunction,
    ) -> Iterator[Declared | Diagnostic]:
        """The objects and diagnostics of one file, or a note that says why it is skipped."""
        if skipped:
            yield Diagnostic(Severity.NOTE, "skipped", f"skipped: {skipped}", Location(path))
            return
        if path.startswith(self._charts) and not is_named:
            yield self._skip_chart_file(path)
            return
        try:
            documents = self._parsed.documents(path)
        except DectlError as problem:
            if not is_named and self._belongs_to_code(path, problem):
                message = "skipped: it belongs to a function's code"
                yield Diagnostic(Severity.NOTE, "skipped", message, Location(path))
                return
            yield from (
                replace(diagnostic, location=diagnostic.location or Location(path))
                for diagnostic in problem.diagnostics
            )
            return
        for written, kind in documents:
            if kind:
                yield from declare_document(written, kind)
            elif is_secret_file(written.value, is_named=is_named):
                yield from check_secret_file(written, self._source)
            elif names_a_handler(path, written.value, self.paths):
                message = "skipped: this says where a handler is, but is not a function's file"
                hint = "Keep only `name`, `source` and `build`, or add the keys of an image."
                yield warning("skipped", message, written.locate(("source",)), hint)
        if len(documents) == 1 and documents[0][1]:
            return
        is_understood = [
            bool(kind) or (is_named and is_secret_file(written.value, is_named=True))
            for written, kind in documents
        ]
        if is_named and not any(is_understood):
            hint = "dectl reads pipeline, function, trigger and registry files."
            yield error("not-an-object", "this is not a DataEngine object", Location(path), hint)
        elif not (is_understood and all(is_understood)):
            message = "skipped: what is not a pipeline, function, trigger or registry"
            yield Diagnostic(Severity.NOTE, "skipped", message, Location(path))

    def _skip_chart_file(self, path: str) -> Diagnostic:
        """A note that a Helm file is skipped, or a warning if it looks like one of dectl's."""
        message = "skipped: it belongs to a Helm chart"
        with suppress(DectlError):
            if looks_like_definition(decode(path, self._source.read(path))):
                hint = "If dectl should apply it, move it out of the chart; if not, exclude it."
                return warning("skipped", message, Location(path), hint)
        return Diagnostic(Severity.NOTE, "skipped", message, Location(path))

    def _belongs_to_code(self, path: str, problem: DectlError) -> bool:
        """Whether a file that does not parse is just a template or data of a function's code."""
        return (
            problem.diagnostics[0].code in ("yaml-syntax", "too-large")
            and is_beside_code(path, self.paths)
            and not looks_like_definition(decode(path, self._source.read(path)))
        )

    @cached_property
    def paths(self) -> list[str]:
        return self._source.paths()

    @cached_property
    def _charts(self) -> tuple[str, ...]:
        return chart_folders(self.paths)

    def _secret_files(self, environment: Environment | None) -> set[str]:
        """The files that hold a whole secret, as written and as `environment` fills them in."""
        secrets = environment.secrets.values() if environment else ()
        own = {path for secret in secrets if "file" in secret.settings for path in secret.files}
        return own | (self._config.secret_files if self._config else set())

    def _files(
        self, environment: Environment | None, named: Sequence[str]
    ) -> dict[str, SkipReason | None]:
        """Each YAML or JSON file, with the reason to skip it if there is one."""
        config = self._config
        if config and environment and (faults := list(unusable_patterns(config, environment))):
            raise DectlError(faults)
        include, exclude = (environment.include, environment.exclude) if environment else ((), ())
        settings = self._secret_files(environment)
        settings |= self._config.settings_files if self._config else set()
        find = self._memo.find_files if self._memo else find_files
        return dict(find(self.paths, include, exclude, settings, named))

    def _check_named_path(self, name: str, environment: Environment | None) -> Iterator[Diagnostic]:
        """Report a path from the command line that is not among the project's files.

        A Git-ignored secret file is checked instead, since secret files should be ignored.
        """
        if name == "." or any(is_within(path, [name]) for path in self.paths):
            return
        try:
            documents = read_documents(self._source, name, is_secret=True)
        except DectlError as problem:
            if syntax_errors := [
                diagnostic for diagnostic in problem.diagnostics if diagnostic.code == "yaml-syntax"
            ]:
                yield from syntax_errors
                return
            documents = []
        seems_secret = all(is_secret_file(written.value, is_named=True) for written in documents)
        if documents and (seems_secret or name in self._secret_files(environment)):
            for written in documents:
                yield from check_secret_file(written, self._source)
        else:
            hint = did_you_mean(name, self.paths) or "Git-ignored files are not read."
            yield error("missing-file", f"{name} is not in the project", Location(name), hint)


def split_code_only(everything: Objects) -> tuple[Objects, Objects]:
    """The objects of the cluster, and the functions whose files only say where the code is."""
    objects = {
        address: declared for address, declared in everything.items() if not declared.is_code_only
    }
    return objects, {
        address: declared for address, declared in everything.items() if declared.is_code_only
    }


def _declared_twice(first: Declared, second: Declared) -> Diagnostic:
    hint = "Rename or remove one of them."
    if first.location == second.location:
        hint = "With for_each, put {{ item }} in the name."
    message = f"{second.address} is declared twice: here and in {first.location}"
    return error("duplicate-name", message, second.location, hint)

"""A project: its files, read once, and what they ask for in each environment."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from dectl.git import Source
from dectl.model.address import Address, Kind
from dectl.model.desired import Declared, Desired
from dectl.model.diagnostics import (
    DectlError,
    Diagnostic,
    Location,
    Severity,
    did_you_mean,
    error,
    has_errors,
)
from dectl.model.stamp import Owner
from dectl.project.config import CONFIG_FILE, Config, Environment, typed_variables
from dectl.project.discovery import classify, find_files
from dectl.project.files import Written, read_documents
from dectl.project.objects import declare, with_prefix
from dectl.project.secret_files import is_secret_file
from dectl.project.secret_usage import check_declared, check_found, declare_secrets
from dectl.project.templates import UNDEFINED_VARIABLE, Variables

Objects = dict[Address, Declared]


@dataclass(frozen=True)
class Loaded:
    desired: Desired
    """Complete only when `diagnostics` holds no error."""
    diagnostics: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class Validation:
    environments: tuple[str, ...]
    objects: int
    diagnostics: tuple[Diagnostic, ...]


class Project:
    def __init__(self, source: Source, config: Config | None) -> None:
        self._source = source
        self._config = config
        self._parsed: dict[str, list[tuple[Written, Kind | None]]] = {}
        self.has_config = config is not None
        self.name: str = config.settings["project"] if config else source.root.name
        self.environment_names: tuple[str, ...] = (
            tuple(config.settings["environments"]) if config else ()
        )

    @classmethod
    def open(cls, source: Source) -> Self:
        try:
            source.read(CONFIG_FILE)
        except FileNotFoundError:
            return cls(source, None)
        return cls(source, Config.read(source))

    def environment(self, name: str | None, variables: Mapping[str, str]) -> Environment:
        if self._config is None:
            message = f"there is no {CONFIG_FILE} in {self._source.root}"
            hint = "Write one that names the project and its environments, or pass -C DIR."
            raise DectlError.of("no-project", message, hint=hint)
        return self._config.environment(name, variables)

    def load(
        self,
        environment: Environment | None,
        paths: Sequence[str] = (),
        environ: Mapping[str, str] | None = None,
    ) -> Loaded:
        """Read what the files ask for; with `paths`, only what is in those files and folders.

        `environ` is for secrets, which fetch their values only when asked for them.
        """
        if environment is None:
            return self._load_without_config({}, paths)
        objects, diagnostics = self._declare(environment, environment.variables, paths)
        diagnostics += self._clashes(environment, objects)
        if not paths and not has_errors(diagnostics):
            diagnostics += check_declared(environment, objects.values(), self._source)
        prefix = environment.owner.prefix
        desired = Desired(
            environment.owner,
            objects,
            declare_secrets(environment, self._source.root, environ or {}, diagnostics),
            ignore=tuple(
                replace(rule, object=rule.object.replace("/", f"/{prefix}", 1))
                for rule in environment.ignore
            ),
            protect=tuple(pattern.replace("/", f"/{prefix}", 1) for pattern in environment.protect),
        )
        return Loaded(desired, _in_order(diagnostics))

    def validate(
        self, name: str | None, variables: Mapping[str, str], paths: Sequence[str] = ()
    ) -> Validation:
        """Check one environment, or each whose settings need no variable that is missing."""
        if name is None and not self.has_config:
            loaded = self._load_without_config(typed_variables(variables), paths)
            return Validation((), len(loaded.desired.objects), loaded.diagnostics)
        if name is None:
            environments, diagnostics = self._known_environments(variables)
        else:
            environments, diagnostics = [self.environment(name, variables)], []
        loads = {environment.name: self.load(environment, paths) for environment in environments}
        addresses = {
            (address.kind, address.name.removeprefix(loaded.desired.owner.prefix))
            for loaded in loads.values()
            for address in loaded.desired.objects
        }
        diagnostics += _merge({name: loaded.diagnostics for name, loaded in loads.items()})
        return Validation(tuple(loads), len(addresses), _in_order(diagnostics))

    @property
    def bystanders(self) -> set[str]:
        """The files read so far that declare nothing, such as a saved plan."""
        return {path for path, found in self._parsed.items() if not any(kind for _, kind in found)}

    def _load_without_config(self, variables: Variables, paths: Sequence[str]) -> Loaded:
        objects, diagnostics = self._declare(None, variables, paths)
        return Loaded(Desired(Owner(self.name, ""), objects), _in_order(diagnostics))

    def _known_environments(
        self, variables: Mapping[str, str]
    ) -> tuple[list[Environment], list[Diagnostic]]:
        environments: list[Environment] = []
        failures: list[tuple[str, Diagnostic]] = []
        for name in self.environment_names:
            try:
                environments.append(self.environment(name, variables))
            except DectlError as problem:
                failures += [(name, found) for found in problem.diagnostics]
        return environments, [
            replace(found, severity=Severity.NOTE, message=f"skipped {name}: {found.message}")
            if environments and found.code == UNDEFINED_VARIABLE
            else found
            for name, found in failures
        ]

    def _clashes(self, environment: Environment, objects: Objects) -> Iterator[Diagnostic]:
        """Names are unique in a tenant, so two environments there cannot both have one."""
        for other in self._config.neighbours(environment) if self._config else ():
            both = " and ".join(sorted((environment.name, other.name)))
            hint = "Give one of them a name_prefix, or a tenant of its own."
            theirs, _ = self._declare(other, other.variables, ())
            for address in objects.keys() & theirs.keys():
                message = f"{both} would both put {address} in the same tenant"
                yield error("environment-clash", message, objects[address].location, hint)

    def _declare(
        self, environment: Environment | None, variables: Variables, paths: Sequence[str]
    ) -> tuple[Objects, list[Diagnostic]]:
        prefix = environment.owner.prefix if environment else ""
        named = [posixpath.normpath(path) for path in paths]
        files = self._files(environment, named)
        diagnostics = [found for name in named for found in self._check_unlisted(name)]
        objects: Objects = {}
        shown: list[Declared] = []
        # Named files come last, so that a name they share with another is reported in them.
        for path in sorted(files, key=lambda path: _is_within(path, named)):
            is_shown = _is_within(path, named)
            for result in self._read(path, files[path], path in named, variables, prefix):
                if isinstance(result, Declared):
                    first = objects.setdefault(result.address, result)
                    result = result if first is result else _declared_twice(first, result)
                if is_shown and isinstance(result, Declared):
                    shown.append(result)
                elif is_shown and isinstance(result, Diagnostic):
                    diagnostics.append(result)
        if prefix:
            secrets = environment.secrets if environment else ()
            renamed = {*objects, *(Address(Kind.SECRET, name) for name in secrets)}
            shown = [with_prefix(declared, prefix, renamed) for declared in shown]
        return {declared.address: declared for declared in shown}, diagnostics

    def _read(
        self, path: str, skipped: str | None, is_named: bool, variables: Variables, prefix: str
    ) -> Iterator[Declared | Diagnostic]:
        if skipped:
            yield Diagnostic(Severity.NOTE, "skipped", f"skipped: {skipped}", Location(path))
            return
        try:
            documents = self._documents(path)
        except DectlError as problem:
            yield from (
                replace(d, location=d.location or Location(path)) for d in problem.diagnostics
            )
            return
        for written, kind in documents:
            if kind:
                yield from declare(written, kind, variables, prefix)
            elif is_secret_file(written.value):
                yield from check_found(written, self._source)
        declares = [
            bool(kind) or (is_named and is_secret_file(written.value))
            for written, kind in documents
        ]
        if is_named and not any(declares):
            hint = "dectl reads pipeline, function and trigger files."
            yield error("not-an-object", "this is not a DataEngine object", Location(path), hint)
        elif not (declares and all(declares)):
            message = "skipped: what is not a pipeline, function or trigger"
            yield Diagnostic(Severity.NOTE, "skipped", message, Location(path))

    def _documents(self, path: str) -> list[tuple[Written, Kind | None]]:
        if path not in self._parsed:
            documents = read_documents(self._source, path)
            self._parsed[path] = [(written, classify(written.value)) for written in documents]
        return self._parsed[path]

    @cached_property
    def _paths(self) -> list[str]:
        return self._source.paths()

    def _files(
        self, environment: Environment | None, named: Sequence[str]
    ) -> dict[str, str | None]:
        include, exclude = (environment.include, environment.exclude) if environment else ((), ())
        settings = self._config.settings_files if self._config else ()
        return dict(find_files(self._paths, include, exclude, settings, named))

    def _check_unlisted(self, name: str) -> Iterator[Diagnostic]:
        """Of the named files that Git ignores, only a secret file is read: it belongs there."""
        if name == "." or any(_is_within(path, [name]) for path in self._paths):
            return
        try:
            documents = read_documents(self._source, name, is_secret=True)
        except DectlError as problem:
            if syntax := [found for found in problem.diagnostics if found.code == "yaml-syntax"]:
                yield from syntax
                return
            documents = []
        if documents and all(is_secret_file(written.value) for written in documents):
            for written in documents:
                yield from check_found(written, self._source)
        else:
            hint = did_you_mean(name, self._paths) or "Git-ignored files are not read."
            yield error("missing-file", f"{name} is not in the project", Location(name), hint)


def _is_within(path: str, named: Sequence[str]) -> bool:
    return not named or any(name in (".", path) or path.startswith(f"{name}/") for name in named)


def _declared_twice(first: Declared, second: Declared) -> Diagnostic:
    hint = "Rename or remove one of them."
    if first.location == second.location:
        hint = "With for_each, put {{ item }} in the name."
    message = f"{second.address} is declared twice: here and in {first.location}"
    return error("duplicate-name", message, second.location, hint)


def _merge(by_environment: Mapping[str, Sequence[Diagnostic]]) -> Iterator[Diagnostic]:
    """Say each finding once, naming its environments if it does not hold for all."""
    holders: dict[Diagnostic, list[str]] = {}
    for name, diagnostics in by_environment.items():
        for found in diagnostics:
            holders.setdefault(found, []).append(name)
    for found, names in holders.items():
        if len(names) == len(by_environment) or found.code == "environment-clash":
            yield found
        else:
            yield replace(found, message=f"{found.message} (in {', '.join(names)})")


def _in_order(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    def place(found: Diagnostic) -> tuple[str, int, str]:
        location = found.location or Location("")
        return location.file, location.line or 0, found.message

    return tuple(sorted(set(diagnostics), key=place))

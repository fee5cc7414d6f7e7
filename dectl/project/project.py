"""A project: what its files ask for in each environment, and what is wrong with them."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

from dectl.git import Source
from dectl.model.address import Address, Kind
from dectl.model.cases import Case
from dectl.model.desired import Desired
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
from dectl.model.kinds import KINDS
from dectl.model.naming import prefixed_pattern, resolve, suggestion
from dectl.model.stamp import Owner
from dectl.project.cases.names import unknown_names
from dectl.project.cases.reading import misnamed_case_files, read_cases
from dectl.project.checks.contradictions import contradictions
from dectl.project.checks.lint import lint
from dectl.project.checks.secret_names import prefixed_secrets
from dectl.project.config import CONFIG_FILE, Config, Environment
from dectl.project.limits import TOO_LARGE
from dectl.project.objects.discovery import find_case_files, is_within
from dectl.project.objects.memo import Memo
from dectl.project.objects.reading import Objects, Reader
from dectl.project.objects.secret_usage import (
    check_declared,
    declare_credentials,
    declare_secrets,
    secrets_named,
)
from dectl.project.templates.rendering import UNDEFINED_VARIABLE
from dectl.project.templates.values import Variables
from dectl.project.templates.variables import combine


@dataclass(frozen=True)
class Loaded:
    desired: Desired
    """Complete only when `diagnostics` holds no error."""
    diagnostics: tuple[Diagnostic, ...]

    def or_raise(self) -> Self:
        if has_errors(self.diagnostics):
            raise DectlError(self.diagnostics)
        return self


@dataclass(frozen=True)
class Validation:
    environments: tuple[str, ...]
    objects: int
    diagnostics: tuple[Diagnostic, ...]
    left_out: tuple[str, ...] = ()
    """The environments that were not checked, as their settings could not be filled in."""


class Project:
    def __init__(self, source: Source, config: Config | None, memo: Memo | None = None) -> None:
        self._source = source
        self._config = config
        self._reader = Reader(source, config, memo)
        self._addresses: dict[tuple[object, ...], set[Address]] = {}
        self.has_config = config is not None
        self.name: str = config.settings["project"] if config else source.root.name
        self.environment_names: tuple[str, ...] = (
            tuple(config.settings["environments"]) if config else ()
        )

    @classmethod
    def open(cls, source: Source, memo: Memo | None = None) -> Self:
        try:
            source.read(CONFIG_FILE)
        except FileNotFoundError:
            return cls(source, None)
        return cls(source, Config.read(source), memo)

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
        objects, diagnostics = self._reader.declare(environment, environment.variables, paths)
        if not _passes_a_limit(diagnostics):
            diagnostics += self._clashes(environment, objects)
        diagnostics += self._idle_overrides(environment)
        if not paths:
            diagnostics += [*environment.remarks, *self._reader.idle_patterns(environment)]
        if not paths and not has_errors(diagnostics):
            diagnostics += check_declared(environment, objects.values(), self._source)
            diagnostics += self._idle_waves(environment, objects)
            diagnostics += self._idle_simulated(environment, objects)
            diagnostics += contradictions(environment.lifecycle, environment.owner, objects)
        prefix = environment.owner.prefix
        skipped = cache(partial(self._reader.skipped_names, environment))
        desired = Desired(
            environment.owner,
            objects,
            declare_secrets(environment, self._source.root, environ or {}),
            ignore=tuple(
                replace(rule, object=prefixed_pattern(rule.object, prefix))
                for rule in environment.ignore
            ),
            protect=tuple(prefixed_pattern(pattern, prefix) for pattern in environment.protect),
            credentials=declare_credentials(objects.values(), self._source.root, environ or {}),
            skipped_file_with=lambda name: skipped().get(name.removeprefix(prefix)),
            rollout=environment.rollout,
            lifecycle=environment.lifecycle,
        )
        return Loaded(desired, _in_order(diagnostics))

    def linted(
        self, loaded: Loaded, environment: Environment | None, whole: Loaded | None = None
    ) -> Loaded:
        """Add the lint findings; `whole` is the entire project, if `loaded` is only a part."""
        whole = whole or loaded
        levels = environment.lint_levels if environment else {}
        known = {} if has_errors(whole.diagnostics) else whole.desired.objects
        objects = loaded.desired.objects.values()
        found = list(lint(objects, known, levels))
        if self._config and environment and not _passes_a_limit(loaded.diagnostics):
            variables, prefix = environment.variables, environment.owner.prefix
            found += self._config.rules.check(objects, levels, variables, prefix)
            found += prefixed_secrets(loaded.desired, self._source, levels)
        desired = replace(loaded.desired, lint_levels=levels)
        return Loaded(desired, _in_order([*loaded.diagnostics, *found]))

    def validate(
        self, name: str | None, variables: Mapping[str, str], paths: Sequence[str] = ()
    ) -> Validation:
        """Check one environment, or each whose settings need no variable that is missing."""
        if name is None and not self.has_config:
            load = partial(self._load_without_config, combine((), variables, None).values)
            loaded = self._load_and_lint(load, None, paths)
            return Validation((), len(loaded.desired.objects), loaded.diagnostics)
        if name is None:
            environments, diagnostics = self._known_environments(variables)
        else:
            environments, diagnostics = [self.environment(name, variables)], []
        loads: dict[str, Loaded] = {}
        for environment in environments:
            load = partial(self.load, environment)
            loads[environment.name] = self._load_and_lint(load, environment, paths)
            if _passes_a_limit(loads[environment.name].diagnostics):
                break
        addresses = {
            (address.kind, address.name.removeprefix(loaded.desired.owner.prefix))
            for loaded in loads.values()
            for address in loaded.desired.objects
        }
        diagnostics += _merge({name: loaded.diagnostics for name, loaded in loads.items()})
        for environment in environments:
            diagnostics += self._reader.check_secret_files(environment, paths)
        diagnostics += self._check_cases(environments, variables, paths)
        unchecked = [each for each in self.environment_names if each not in loads]
        is_finished = name is None and not _passes_a_limit(diagnostics)
        left_out = tuple(unchecked) if loads and is_finished else ()
        return Validation(tuple(loads), len(addresses), _in_order(diagnostics), left_out)

    @property
    def bystanders(self) -> set[str]:
        """The files read so far that declare nothing, such as a saved plan."""
        return self._reader.bystanders

    def _check_cases(
        self, checked: list[Environment], variables: Mapping[str, str], paths: Sequence[str]
    ) -> Iterator[Diagnostic]:
        """Cases run in one environment, so it is enough that one has what they use."""
        named = [posixpath.normpath(path) for path in paths]
        files = [path for path in find_case_files(self._source.paths()) if is_within(path, named)]
        yield from () if paths else misnamed_case_files(self._source)
        if not (files and checked):
            return
        known = {each.name: each for each in (*checked, *self._known_environments(variables)[0])}
        failures = []
        unfit: dict[Location, list[Diagnostic]] = {}
        for environment in known.values():
            try:
                cases = read_cases(self._source, environment.variables, files)
            except DectlError as problem:
                failures.append(problem.diagnostics)
                if _passes_a_limit(problem.diagnostics):
                    break
                continue
            for place, found in self._unknown_names(cases, environment):
                unfit[place] = min(unfit.get(place, found), found, key=_distance)
            if not any(unfit.values()):
                return
        # Only warnings: an environment that was left out may have what a case names.
        for found in unfit.values():
            yield from (replace(each, severity=Severity.WARNING) for each in found)
        yield from () if unfit else min(failures, key=len)

    def _unknown_names(
        self, cases: list[Case], environment: Environment
    ) -> Iterator[tuple[Location, list[Diagnostic]]]:
        """Cases use names without the prefix. A broken file may hold any name."""
        plain = replace(environment, owner=environment.owner._replace(prefix=""))
        objects, diagnostics = self._reader.declare(plain, plain.variables, ())
        desired, is_whole = Desired(plain.owner, objects), not has_errors(diagnostics)
        for case in cases:
            yield case.location, list(unknown_names(case, desired)) if is_whole else []

    def _load_and_lint(
        self,
        load: Callable[[Sequence[str]], Loaded],
        environment: Environment | None,
        paths: Sequence[str],
    ) -> Loaded:
        return self.linted(load(paths), environment, load(()) if paths else None)

    def _load_without_config(self, variables: Variables, paths: Sequence[str]) -> Loaded:
        objects, diagnostics = self._reader.declare(None, variables, paths)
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
                if _passes_a_limit(problem.diagnostics):
                    break
        return environments, [
            replace(found, severity=Severity.NOTE, message=f"skipped {name}: {found.message}")
            if environments and found.code == UNDEFINED_VARIABLE
            else found
            for name, found in failures
        ]

    def _idle_overrides(self, environment: Environment) -> Iterator[Diagnostic]:
        """A misspelt --var would leave the old value in force without a word."""
        parts = {key: key.split(".") for key in environment.overrides if key != "environment"}
        unknown = set(self._reader.unmentioned({part for key in parts for part in parts[key]}))
        for key in (key for key in parts if unknown.intersection(parts[key])):
            hint = did_you_mean(key, environment.variable_files)
            yield warning("unused-variable", f"no file uses --var {key}", hint=hint)

    def _idle_waves(self, environment: Environment, objects: Objects) -> Iterator[Diagnostic]:
        if not environment.rollout.waves:
            return
        pipelines = [address for address in objects if address.kind is Kind.PIPELINE]
        prefix = environment.owner.prefix
        for index, wave in enumerate(environment.rollout.waves):
            if self._config and isinstance(wave, str) and not resolve([wave], pipelines, prefix):
                location = self._config.locate_wave(environment.name, index)
                hint = suggestion(wave, pipelines, prefix) or "Correct it, or remove it."
                message = f"{wave} in `waves` matches no pipeline"
                yield warning("matches-nothing", message, location, hint)

    def _idle_simulated(self, environment: Environment, objects: Objects) -> Iterator[Diagnostic]:
        """Under a misspelt name, the code would get dummies without a word."""
        if not (self._config and environment.simulate.secrets):
            return
        listed = {name for each in objects.values() for name in secrets_named(each.document)}
        known = listed | environment.secrets.keys()
        for name in environment.simulate.secrets.keys() - known:
            at = ("environments", environment.name, "simulate", "secrets", name)
            message = f"no pipeline uses secret/{name}, so its values reach no code"
            hint = did_you_mean(name, known) or "List it under config.secrets, or remove it."
            yield warning("unused-secret", message, self._config.written.locate(at), hint)

    def _clashes(self, environment: Environment, objects: Objects) -> Iterator[Diagnostic]:
        """Names are unique in a tenant, so two environments there cannot both have one."""
        unreported = set(objects)
        for other in self._config.neighbours(environment) if self._config else ():
            both = " and ".join(sorted((environment.name, other.name)))
            key = (other.name, *other.overrides.items())
            if key not in self._addresses:
                self._addresses[key] = set(self._reader.declare(other, other.variables, ())[0])
            for address in unreported & self._addresses[key]:
                unreported.remove(address)
                message = f"{both} would both put {address} in the same tenant"
                hint = "Give one of them a name_prefix, or a tenant of its own."
                if KINDS[address.kind].is_tenant_wide:
                    hint = "name_prefix does not rename it: `exclude` its file in all but one."
                yield error("environment-clash", message, objects[address].location, hint)


def _distance(unknown: list[Diagnostic]) -> tuple[bool, int]:
    """How far a case is from running in an environment."""
    return any(found.code == "unknown-pipeline" for found in unknown), len(unknown)


def _passes_a_limit(diagnostics: Iterable[Diagnostic]) -> bool:
    """Then no further environment is read: a runaway would take its full time in each."""
    return any(found.code == TOO_LARGE for found in diagnostics)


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

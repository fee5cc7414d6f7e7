"""Loads the objects that a project's files declare for an environment, and checks them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Self

from dectl.git import Source
from dectl.git.ancestry import branch_names
from dectl.git.repository import Repository
from dectl.git.source import CONFIG_FILE
from dectl.model.address import Address, Kind
from dectl.model.diagnostics import (
    DectlError,
    Diagnostic,
    Location,
    did_you_mean,
    error,
    has_errors,
    warning,
)
from dectl.model.files.desired import Desired
from dectl.model.forms.kinds import KINDS
from dectl.model.naming import prefixed_pattern, resolve, suggestion
from dectl.model.stamp import Owner
from dectl.project.checks.lint import lint
from dectl.project.checks.secret_names import prefixed_secrets
from dectl.project.config import Config, Environment
from dectl.project.lifecycle import check_lifecycle
from dectl.project.limits import TOO_LARGE
from dectl.project.mistakes import as_errors
from dectl.project.objects.reading import Objects, Reader, split_code_only
from dectl.project.objects.secret_usage import (
    check_declared_secrets,
    declare_credentials,
    declare_secrets,
    secrets_named,
)
from dectl.project.overrides import misdirected_overrides, used_overrides
from dectl.project.templates.values import Variables

if TYPE_CHECKING:
    from dectl.project.objects.memo import Memo


@dataclass(frozen=True)
class Loaded:
    """The result of loading a project: what it declares, and what is wrong with it."""

    desired: Desired
    """Complete only when `diagnostics` holds no error."""
    diagnostics: tuple[Diagnostic, ...]

    def or_raise(self) -> Self:
        if has_errors(self.diagnostics):
            raise DectlError(self.diagnostics)
        return self


class Project:
    """A project's files, in the working tree or in a commit, with or without a dectl.yaml."""

    def __init__(self, source: Source, config: Config | None, memo: "Memo | None" = None) -> None:
        self.source = source
        self._config = config
        self.reader = Reader(source, config, memo)
        self._neighbour_addresses: dict[tuple[object, ...], set[Address]] = {}
        self.has_config = config is not None
        self.name: str = config.settings["project"] if config else source.root.name
        self.environment_names: tuple[str, ...] = (
            tuple(config.settings["environments"]) if config else ()
        )

    @classmethod
    def open(cls, source: Source, memo: "Memo | None" = None) -> Self:
        """Read dectl.yaml, if there is one. `memo` shares work with other loads."""
        try:
            source.read(CONFIG_FILE)
        except FileNotFoundError:
            return cls(source, None)
        return cls(source, Config.read(source), memo)

    def environment(self, name: str | None, variables: Mapping[str, str]) -> Environment:
        if self._config is None:
            message = f"there is no {CONFIG_FILE} in {self.source.root}"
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

        Secrets read their values from `environ`, but only when the values are asked for.
        """
        if environment is None:
            return self.load_without_config({}, paths)
        declared, diagnostics = self.reader.declare_all(environment, environment.variables, paths)
        objects, code_only = split_code_only(declared)
        if not exceeds_a_limit(diagnostics):
            diagnostics += self._check_clashes(environment, objects)
        if not paths:
            diagnostics += [
                *environment.variable_diagnostics,
                *self.reader.check_patterns(environment),
            ]
        if not paths and not has_errors(diagnostics):
            diagnostics += check_declared_secrets(environment, objects.values(), self.source)
            diagnostics += self._check_waves(environment, objects)
            diagnostics += self._check_simulated_secrets(environment, objects)
            diagnostics += check_lifecycle(environment.lifecycle, environment.owner, objects)
        prefix = environment.owner.prefix
        skipped_names = cache(partial(self.reader.skipped_names, environment))
        desired = Desired(
            environment.owner,
            objects,
            declare_secrets(environment, self.source.root, environ or {}),
            ignore=tuple(
                replace(rule, object=prefixed_pattern(rule.object, prefix))
                for rule in environment.ignore
            ),
            protect=tuple(prefixed_pattern(pattern, prefix) for pattern in environment.protect),
            credentials=declare_credentials(objects.values(), self.source.root, environ or {}),
            skipped_file_with=lambda name: skipped_names().get(name.removeprefix(prefix)),
            rollout=environment.rollout,
            lifecycle=environment.lifecycle,
            build=environment.build,
            code_only=code_only,
        )
        return Loaded(desired, sorted_by_location(diagnostics))

    def linted(
        self, loaded: Loaded, environment: Environment | None, whole: Loaded | None = None
    ) -> Loaded:
        """Add what the lint rules and the team's rules find.

        If `loaded` holds only some files, `whole` is the load of the entire project.
        """
        whole = whole or loaded
        levels = environment.lint_levels if environment else {}
        known = {} if has_errors(whole.diagnostics) else whole.desired.objects
        objects = loaded.desired.objects.values()
        findings = list(lint(objects, known, levels))
        if self._config and environment and not exceeds_a_limit(loaded.diagnostics):
            variables, prefix = environment.variables, environment.owner.prefix
            findings += self._config.rules.check(
                objects, whole.desired.objects, levels, variables, prefix
            )
            findings += prefixed_secrets(loaded.desired, self.source, levels)
        desired = replace(loaded.desired, lint_levels=levels)
        return Loaded(
            desired, sorted_by_location([*as_errors(loaded.diagnostics, environment), *findings])
        )

    @property
    def files_without_objects(self) -> set[str]:
        """The files read so far that declare nothing, such as a saved plan."""
        return self.reader.files_without_objects

    def load_without_config(self, variables: Variables, paths: Sequence[str]) -> Loaded:
        """Read the files alone, without an environment's defaults, prefix or secrets."""
        objects, diagnostics = self.reader.declare(None, variables, paths)
        return Loaded(Desired(Owner(self.name, ""), objects), sorted_by_location(diagnostics))

    def used_overrides(self, environment: Environment) -> set[str]:
        """The keys of `--var` that the environment uses."""
        return used_overrides(self._config, self.reader, environment) if self._config else set()

    def misdirected_overrides(self, environment: Environment) -> list[Diagnostic]:
        return list(misdirected_overrides(self._config, environment)) if self._config else []

    def check_required_branch(self, environment: Environment) -> Iterator[Diagnostic]:
        """Warn if `require` names a branch that this clone lacks.

        A shallow clone may lack it on purpose, and is warned only of a likely misspelling.
        """
        branch = environment.require.branch if environment.require else None
        if not (self._config and branch and (repository := Repository.find(self.source.root))):
            return
        names = branch_names(repository)
        close = did_you_mean(branch, names)
        if names and branch not in names and (close or not repository.is_shallow()):
            at = self._config.written.locate(
                ("environments", environment.name, "require", "branch")
            )
            message = f'this clone has no branch "{branch}", so every apply from it is refused'
            yield warning("require-branch", message, at, close or "Correct it, or fetch it.")

    def _check_waves(self, environment: Environment, objects: Objects) -> Iterator[Diagnostic]:
        """Warn of each pattern in `waves` that matches no pipeline."""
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

    def _check_simulated_secrets(
        self, environment: Environment, objects: Objects
    ) -> Iterator[Diagnostic]:
        """Warn of each simulated secret that no pipeline uses.

        If its name is misspelt, the code silently gets dummy values instead.
        """
        if not (self._config and environment.simulate.secrets):
            return
        listed = {
            name for declared in objects.values() for name in secrets_named(declared.document)
        }
        known = listed | environment.secrets.keys()
        for name in environment.simulate.secrets.keys() - known:
            at = ("environments", environment.name, "simulate", "secrets", name)
            message = f"no pipeline uses secret/{name}, so its values reach no code"
            hint = did_you_mean(name, known) or "List it under config.secrets, or remove it."
            yield warning("unused-secret", message, self._config.written.locate(at), hint)

    def _check_clashes(self, environment: Environment, objects: Objects) -> Iterator[Diagnostic]:
        """Report each object that another environment in the same tenant also declares."""
        if self._config is None:
            return
        unreported = set(objects)
        for other in self._config.neighbours(environment):
            both = " and ".join(sorted((environment.name, other.name)))
            key = (other.name, *other.overrides.items())
            if key not in self._neighbour_addresses:
                self._neighbour_addresses[key] = set(
                    self.reader.declare(other, other.variables, ())[0]
                )
            for address in unreported & self._neighbour_addresses[key]:
                unreported.remove(address)
                message = f"{both} would both put {address} in the same tenant"
                hint = "Give one of them a name_prefix, or a tenant of its own."
                if KINDS[address.kind].is_tenant_wide:
                    hint = "name_prefix does not rename it: `exclude` its file in all but one."
                yield error("environment-clash", message, objects[address].location, hint)


def exceeds_a_limit(diagnostics: Iterable[Diagnostic]) -> bool:
    """Whether a size or time limit was exceeded.

    Callers then read no more environments, because each would run up to the limit again.
    """
    return any(diagnostic.code == TOO_LARGE for diagnostic in diagnostics)


def sorted_by_location(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """The diagnostics by file and line, each only once."""

    def place(diagnostic: Diagnostic) -> tuple[str, int, str]:
        location = diagnostic.location or Location("")
        return location.file, location.line or 0, diagnostic.message

    return tuple(sorted(set(diagnostics), key=place))

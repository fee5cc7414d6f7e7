"""Reads dectl.yaml, and works out the settings of each environment in it."""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

from dectl.git import Source
from dectl.git.source import CONFIG_FILE
from dectl.model.address import normal_url
from dectl.model.diagnostics import DectlError, Diagnostic, Location, close_or_all
from dectl.model.files.build import BuildSettings
from dectl.model.files.desired import Document, DocumentPath, IgnoreRule
from dectl.model.files.lifecycle import Lifecycle
from dectl.model.files.rollout import RolloutPolicy
from dectl.model.files.settings import KAFKA_FILE_KEYS, KafkaSettings, Requirements, Simulation
from dectl.model.stamp import Owner
from dectl.project.checks.schema_check import check_schema
from dectl.project.checks.sizes import check_setting_sizes
from dectl.project.checks.spelling import normalise
from dectl.project.checks.team_rules import TeamRules, check_names
from dectl.project.checks.unrendered import awaits_rendering
from dectl.project.defaults import Defaults
from dectl.project.documents.files import (
    Written,
    parse_documents,
    raise_findings,
    read_documents,
)
from dectl.project.extending import ExtendedConfig
from dectl.project.findings import Finding
from dectl.project.lifecycle import read_lifecycle
from dectl.project.limits import MAX_ENVIRONMENTS, TooLargeError
from dectl.project.secrets.sources import SecretSource, check_sources
from dectl.project.templates.rendering import is_template, render, too_large
from dectl.project.templates.values import Variables
from dectl.project.templates.variables import Located, combine


def simulator_files(url: str) -> list[str]:
    """The database of a `sim:` URL and SQLite's files beside it. Any other URL has none."""
    scheme, _, database = url.partition(":")
    if scheme != "sim":
        return []
    return [database + ending for ending in ("", "-wal", "-shm", "-journal")]


def find_root(start: Path) -> Path | None:
    """The nearest folder at or above `start` that holds a dectl.yaml."""
    start = start.resolve()
    return next((path for path in (start, *start.parents) if (path / CONFIG_FILE).is_file()), None)


@dataclass(frozen=True)
class Environment:
    """One environment's settings, joined with the project's and with templates filled in."""

    name: str
    url: str
    """As written: the file of a `sim:` URL is relative to the project's root."""
    tenant: str | None
    ca_file: Path | None
    insecure_skip_verify: bool
    fixture: Path | None
    prune: bool
    lock: bool
    owner: Owner
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    ignore: tuple[IgnoreRule, ...]
    protect: tuple[str, ...]
    secrets: Mapping[str, SecretSource]
    variables: Variables = field(repr=False)
    overrides: Mapping[str, str] = field(repr=False)
    """The variables that came from the command line."""
    variable_files: Mapping[str, str] = field(repr=False)
    """For each variable that did not come from the command line, the file that sets it."""
    has_templated_prefix: bool = False
    login: str = "tenant"
    client_cert: Path | None = None
    client_key: Path | None = None
    variable_diagnostics: tuple[Diagnostic, ...] = field(default=(), repr=False)
    """Warnings and notes about the variables, such as a value that is never used."""
    rollout: RolloutPolicy = field(default_factory=RolloutPolicy)
    require: Requirements | None = None
    allow: tuple[str, ...] = ()
    lint_levels: Mapping[str, str] = field(default_factory=dict)
    lifecycle: Lifecycle = field(default_factory=Lifecycle)
    defaults: Defaults = field(default_factory=Defaults, repr=False)
    simulate: Simulation = field(default_factory=Simulation)
    build: BuildSettings | None = None
    kafka: KafkaSettings | None = None


@dataclass(frozen=True)
class Config:
    """A parsed and checked dectl.yaml, from which each `Environment` is made."""

    source: Source
    written: ExtendedConfig
    settings: Document
    """The file's content, checked against the schema but with its templates not yet filled in."""

    @classmethod
    def read(cls, source: Source) -> Self:
        """Read dectl.yaml, and raise `DectlError` if it has errors."""
        written = _read_mapping(source, CONFIG_FILE)
        if written is None:
            hint = "It needs project and environments."
            raise DectlError.of("empty-value", "the file is empty", Location(CONFIG_FILE), hint)
        written = ExtendedConfig.of(written)
        settings = normalise("dectl", written.value)
        findings = check_schema("dectl", settings)
        raise_findings(
            written, [finding for finding in findings if not awaits_rendering(settings, finding)]
        )
        default, names = settings.get("default_environment"), settings["environments"]
        if len(names) > MAX_ENVIRONMENTS:
            excess = TooLargeError(f"there are over {MAX_ENVIRONMENTS} environments")
            raise_findings(written, [too_large(("environments",), excess)])
        if default is not None and default not in names:
            message, hint = f'there is no environment "{default}"', close_or_all(default, names)
            raise_findings(
                written, [Finding(("default_environment",), "unknown-environment", message, hint)]
            )
        raise_findings(written, list(check_names(settings)))
        return cls(source, written, settings)

    @cached_property
    def settings_files(self) -> set[str]:
        """The fixtures and variable files of every environment, which declare no objects."""
        return {
            posixpath.normpath(path)
            for section in self.settings["environments"].values()
            for path in (section.get("fixture", ""), *section.get("var_files", ()))
        }

    @cached_property
    def secret_files(self) -> set[str]:
        """The files that hold a whole secret, in any environment. Paths may still be templates."""
        sections = (self.settings, *self.settings["environments"].values())
        return {
            posixpath.normpath(secret["file"])
            for section in sections
            for secret in section.get("secrets", {}).values()
            if isinstance(secret, dict) and "file" in secret
        }

    def locate_pattern(self, environment: str, key: str, index: int) -> Location:
        """Locate an entry of a list such as `include`.

        `index` counts the project's entries first, and then the environment's.
        """
        shared_count = len(self.settings.get(key, ()))
        own_path = ("environments", environment, key, index - shared_count)
        return self.written.locate((key, index) if index < shared_count else own_path)

    def locate_wave(self, environment: str, index: int) -> Location:
        """Locate a wave: in the environment if it has its own `waves`, or else in the project."""
        is_own = "waves" in self.settings["environments"][environment].get("rollout", ())
        section = ("environments", environment) if is_own else ()
        return self.written.locate((*section, "rollout", "waves", index))

    @cached_property
    def rules(self) -> TeamRules:
        return TeamRules(self.settings.get("rules", {}), self.written, self._variable_names)

    def written_variables(self, name: str) -> Variables:
        """An environment's variables as the files give them, with templates not filled in."""
        variables: dict[str, Any] = {}
        with suppress(DectlError):  # using that environment reports it
            for layer in self._variable_layers(name):
                for key, value in layer.value.items():
                    variables[key] = variables.get(key) if value is None else value
        return variables

    def _variable_names(self) -> set[str]:
        """The variables that any environment sets, or expects from `--var`."""
        from dectl.project.templates.mentions import mentions  # jinja2 is slow to import

        names = {mention.name for mention in mentions([self.settings], {})}
        return names.union(*map(self.written_variables, self.settings["environments"]))

    def environment(self, name: str | None, overrides: Mapping[str, str]) -> Environment:
        """Fill in one environment's settings. `overrides` are the values of `--var`."""
        name = self._choose(name)
        variables = combine(self._variable_layers(name), overrides, name)
        project = self._render(name, variables.values)
        own = project["environments"][name]

        if fixture := own.get("fixture"):
            # The simulator opens the fixture by its path. Reading it here first applies the
            # checks that every project file gets, such as the limits on size and on links.
            with suppress(FileNotFoundError):
                data = self.source.read(posixpath.normpath(fixture))
                parse_documents(fixture, data, is_secret=True)
            own["fixture"] = posixpath.normpath(fixture)

        def joined(key: str) -> tuple[Any, ...]:
            return (*project.get(key, ()), *own.get(key, ()))

        def located(key: str) -> Iterator[tuple[Any, Location]]:
            for section, at in ((project, ()), (own, ("environments", name))):
                for index, entry in enumerate(section.get(key, ())):
                    yield entry, self.written.locate((*at, key, index))

        def file(key: str) -> Path | None:
            return self.source.root / own[key] if key in own else None

        return Environment(
            name=name,
            url=own["url"],
            tenant=own.get("tenant"),
            ca_file=file("ca_file"),
            insecure_skip_verify=own.get("insecure_skip_verify", False),
            login=own.get("login", "tenant"),
            client_cert=file("client_cert"),
            client_key=file("client_key"),
            fixture=file("fixture"),
            prune=own.get("prune", False),
            lock=own.get("lock", True),
            allow=tuple(own.get("allow", ())),
            require=Requirements(**own["require"]) if "require" in own else None,
            owner=Owner(project["project"], name, own.get("name_prefix", "")),
            has_templated_prefix=is_template(
                self.settings["environments"][name].get("name_prefix")
            ),
            include=joined("include"),
            exclude=joined("exclude"),
            ignore=tuple(IgnoreRule(**rule) for rule in joined("ignore")),
            protect=joined("protect"),
            secrets=self._secrets(project, ()) | self._secrets(own, ("environments", name)),
            variables=variables.values,
            overrides=overrides,
            variable_files=variables.files,
            variable_diagnostics=(
                *variables.diagnostics,
                *self.written.check_overridden_vars(name, variables.files),
            ),
            defaults=Defaults.of(self.written, name),
            lint_levels=project.get("lint", {}) | own.get("lint", {}),
            rollout=RolloutPolicy.parse(project.get("rollout", {}) | own.get("rollout", {})),
            lifecycle=read_lifecycle(located, own.get("name_prefix", "")),
            simulate=Simulation(**own.get("simulate", {})),
            build=_build_settings(project, own),
            kafka=_kafka_settings(own["kafka"], self.source.root) if "kafka" in own else None,
        )

    def filled_settings(self, name: str) -> Document:
        """The project's settings and one environment's, as they are without any `--var`."""
        return self._render(name, combine(self._variable_layers(name), {}, name).values)

    def neighbours(self, environment: Environment) -> Iterator[Environment]:
        """The other environments in the same tenant, except those that lack a variable."""
        tenant = _tenant_key(environment.url, environment.tenant)
        for name, own in self.settings["environments"].items():
            unrendered = _tenant_key(own["url"], own.get("tenant"))
            if name != environment.name and (
                unrendered == tenant or any(map(is_template, unrendered))
            ):
                other = self._environment_or_none(name, tuple(environment.overrides.items()))
                if other and _tenant_key(other.url, other.tenant) == tenant:
                    yield other

    @cached_property
    def _environment_or_none(
        self,
    ) -> Callable[[str, tuple[tuple[str, str], ...]], Environment | None]:
        """A cached `environment` that gives None on an error.

        Every environment looks at every other, so without the cache the work would be quadratic.
        """

        @lru_cache(MAX_ENVIRONMENTS)
        def fill_in(name: str, overrides: tuple[tuple[str, str], ...]) -> Environment | None:
            with suppress(DectlError):
                return self.environment(name, dict(overrides))
            return None

        return fill_in

    def _secrets(self, section: Document, at: DocumentPath) -> dict[str, SecretSource]:
        secrets, at = section.get("secrets", {}), (*at, "secrets")
        raise_findings(self.written, check_sources(secrets, at))
        return {
            name: SecretSource(settings, self.written.locate((*at, name)))
            for name, settings in secrets.items()
        }

    def _choose(self, name: str | None) -> str:
        """The environment to use: the named one, the default one, or the only one."""
        names: list[str] = list(self.settings["environments"])
        name = name or self.settings.get("default_environment")
        if name is None and len(names) == 1:
            return names[0]
        if name is None:
            message = f"choose an environment: {', '.join(names)}"
            hint = f"Pass --env NAME, or set default_environment in {CONFIG_FILE}."
            raise DectlError.of("no-environment", message, hint=hint)
        if name not in names:
            message = f'there is no environment "{name}"'
            raise DectlError.of("unknown-environment", message, hint=close_or_all(name, names))
        return name

    def _variable_layers(self, name: str) -> list[Located]:
        """The places that set variables for an environment. A later one wins."""
        own = self.settings["environments"][name]
        layers = [
            Located(self.settings.get("vars", {}), self.written, ("vars",)),
            Located(own.get("vars", {}), self.written, ("environments", name, "vars")),
        ]
        for path in own.get("var_files", ()):
            if written := _read_mapping(self.source, posixpath.normpath(path)):
                layers.append(Located(written.value, written, ()))
        return layers

    def _render(self, name: str, variables: Variables) -> Document:
        """Fill in and check the project's settings and those of one environment."""
        # Variables and defaults are filled in separately, and a null key counts as absent.
        own = {**self.settings["environments"][name], "vars": None, "defaults": None}
        settings = {**self.settings, "vars": None, "defaults": None, "environments": {name: own}}
        settings.pop("rules", None)  # they hold expressions, not templates
        if isinstance(shared := settings.get("secrets"), dict):
            # Skip the project's secrets that this environment replaces: they may use variables
            # that it does not define.
            replaced = own.get("secrets") or ()
            settings["secrets"] = {key: shared[key] for key in shared if key not in replaced}
        rendered, findings = render(settings, variables)
        rendered = normalise("dectl", rendered)
        raise_findings(self.written, findings + check_schema("dectl", rendered))
        raise_findings(self.written, check_setting_sizes(rendered, ()))
        at = ("environments", name)
        raise_findings(self.written, check_setting_sizes(rendered["environments"][name], at))
        return rendered


def _build_settings(project: Document, own: Document) -> BuildSettings | None:
    if "build" not in project and "build" not in own:
        return None
    build = project.get("build", {}) | own.get("build", {})
    return BuildSettings(build.get("registry"), tuple(build.get("command", ())) or None)


def _kafka_settings(written: Document, root: Path) -> KafkaSettings:
    files = {key: root / written[key] for key in KAFKA_FILE_KEYS if key in written}
    return KafkaSettings(**{**written, **files})


def _tenant_key(url: str, tenant: str | None) -> tuple[str, str | None]:
    return normal_url(url), tenant


def _read_mapping(source: Source, path: str) -> Written | None:
    """Read a file that must hold one mapping. An empty file gives None."""
    documents = read_documents(source, path, is_secret=path != CONFIG_FILE)
    for written in documents:
        raise_findings(written, written.findings)
        if written is not documents[0] or not isinstance(written.value, dict):
            location = Location(path, written.locate(()).line)
            raise DectlError.of("wrong-type", "the file must hold one mapping", location)
    return documents[0] if documents else None

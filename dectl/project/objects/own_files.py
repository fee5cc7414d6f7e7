"""Tells dectl's own files from a function's code, where the two share a folder.

dectl's files never go into an image: editing one must not redeploy pipelines, and some hold
secrets. The answer is the same in every environment, so that environments share their images.
"""

import glob
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from dectl.git.patterns import pattern_fault
from dectl.git.source import CONFIG_FILE, is_document
from dectl.model.address import Kind
from dectl.model.diagnostics import DectlError
from dectl.model.files.desired import Document
from dectl.project.config import Config, simulator_files
from dectl.project.documents.files import Written, decode, is_case_file
from dectl.project.findings import texts
from dectl.project.limits import Budget
from dectl.project.objects.declared import for_each_scopes
from dectl.project.objects.discovery import Classified, chart_folders, find_files
from dectl.project.templates.rendering import is_template, render
from dectl.project.templates.values import Variables

_EXPRESSION = re.compile(r"\{\{[^{}]*\}\}")


class OwnFiles:
    """The project's settings, definitions, cases, secret files and saved plans."""

    def __init__(
        self,
        config: Config | None,
        paths: Callable[[], Sequence[str]],
        read: Callable[[str], bytes],
        parse: Callable[[str], Classified],
    ) -> None:
        self._config = config
        self._paths = paths
        self._read = read
        self._parse = parse

    def contains(self, path: str) -> bool:
        if path == CONFIG_FILE or is_case_file(path) or path in self._named_in_settings:
            return True
        if path in self._registry_logins or self._may_be_named_by_a_var(path):
            return True
        if is_document(path) and path in self._read_for_objects:
            with suppress(DectlError):  # a file that does not parse is the code's template or data
                return any(
                    kind or _is_saved_plan(written.value) for written, kind in self._parse(path)
                )
        return False

    def _may_be_named_by_a_var(self, path: str) -> bool:
        """Whether some `--var` could make this a file of secrets or settings. Code never is."""
        is_code = path.endswith(".py") or posixpath.basename(path) == "requirements.txt"
        return not is_code and any(
            path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)
            for pattern in self._unfilled_patterns
        )

    @cached_property
    def _unfilled_patterns(self) -> set[str]:
        """The paths that an environment cannot fill in without `--var`, with `*` for each gap."""
        if self._config is None:
            return set()
        project = self._config.settings
        named = self._login_files(self._variables_by_environment[1:])
        for name, own in project["environments"].items():
            try:
                self._config.filled_settings(name)
            except DectlError:
                named |= {*_files(project), *_files(own), *self._login_files([{}])}
        paths = map(posixpath.normpath, filter(is_template, named))
        # A path that is nothing but a variable says nothing about which file it is.
        return {"*".join(map(glob.escape, _EXPRESSION.split(path))) for path in paths} - {"*"}

    @cached_property
    def _read_for_objects(self) -> set[str]:
        """The files in which some environment looks for objects."""
        project = self._config.settings if self._config else {"environments": {"": {}}}
        selections = {
            (_patterns("include", project, own), _patterns("exclude", project, own))
            for own in project["environments"].values()
        }
        charts = chart_folders(self._paths())
        return {
            path
            for include, exclude in selections
            for path, skipped in find_files(self._paths(), include, exclude, (), ())
            if not (skipped or path.startswith(charts))
        }

    @cached_property
    def _named_in_settings(self) -> set[str]:
        if self._config is None:
            return set()
        project = self._config.settings
        named = {
            path for own in (project, *project["environments"].values()) for path in _files(own)
        }
        if any(map(is_template, named)):
            for name in project["environments"]:
                with suppress(DectlError):  # the environment needs a --var
                    filled = self._config.filled_settings(name)
                    named.update(_files(filled), _files(filled["environments"][name]))
        return set(map(posixpath.normpath, named))

    @cached_property
    def _registry_logins(self) -> set[str]:
        """The files that hold a declared registry's username or password, in any environment."""
        return self._login_files(self._variables_by_environment)

    def _login_files(self, variable_sets: Sequence[Variables]) -> set[str]:
        named = set()
        for written in self._registries:
            for variables in variable_sets:
                budget = Budget()
                for scope in for_each_scopes(written, variables, budget)[0]:
                    registry, _ = render(written.value, scope, (), budget)
                    named |= {text for path, text in texts(registry) if path[1:] == ("file",)}
        return set(map(posixpath.normpath, named))

    @cached_property
    def _registries(self) -> list[Written]:
        return list(self._find_registries())

    def _find_registries(self) -> Iterator[Written]:
        """The registries with a password. Other files are not parsed, which would be slow."""
        for path in sorted(self._read_for_objects):
            with suppress(DectlError, FileNotFoundError):  # loading the project reports it
                if "password" in decode(path, self._read(path)):
                    for written, kind in self._parse(path):
                        if kind is Kind.REGISTRY and isinstance(written.value, dict):
                            yield written

    @cached_property
    def _variables_by_environment(self) -> list[Variables]:
        """No variables at all, and then those of each environment that needs no `--var`."""
        variables: list[Variables] = [{}]
        if self._config:
            for name in self._config.settings["environments"]:
                with suppress(DectlError):
                    variables.append(self._config.environment(name, {}).variables)
        return variables


def _files(section: Document) -> Iterator[str]:
    """The files of settings, secrets and simulator state that a part of dectl.yaml names."""
    yield from section.get("var_files", ())
    for part in (section, section.get("kafka")):
        if isinstance(part, dict):
            yield from (
                part[key] for key in ("fixture", "client_cert", "client_key") if key in part
            )
    yield from simulator_files(section.get("url", ""))
    for secret in section.get("secrets", {}).values():
        entries = secret.get("entries") if isinstance(secret, dict) else None
        for source in (secret, *(entries.values() if isinstance(entries, dict) else ())):
            if isinstance(source, dict) and "file" in source:
                yield source["file"]


def _patterns(key: str, *sections: Document) -> tuple[str, ...]:
    """The usable patterns of `include` or `exclude`.

    A template cannot be judged here, so it counts as including everything or excluding nothing.
    """
    patterns: list[str] = []
    for written in (section.get(key, ()) for section in sections):
        patterns += [written] if isinstance(written, str) else written
    if key == "include" and any(map(is_template, patterns)):
        return ()
    return tuple(
        pattern for pattern in patterns if not (is_template(pattern) or pattern_fault(pattern))
    )


def _is_saved_plan(document: Any) -> bool:
    return isinstance(document, dict) and document.get("format") == "dectl-plan"

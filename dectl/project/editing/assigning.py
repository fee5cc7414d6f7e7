"""Sets a variable in the files of one environment, without changing it for any other."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dectl.git.source import CONFIG_FILE
from dectl.model.diagnostics import (
    DectlError,
    Diagnostic,
    Location,
    Severity,
    did_you_mean,
    warning,
)
from dectl.model.files.desired import DocumentPath
from dectl.model.forms.shapes import value_at
from dectl.model.masking import MASK, looks_like_credential, map_leaves
from dectl.model.results import FieldChange
from dectl.project.config import Config
from dectl.project.documents.files import read_documents
from dectl.project.editing.overlay import Overlay
from dectl.project.editing.splicing import Editable, SharedValueError
from dectl.project.project import Project
from dectl.project.templates.rendering import escape_all
from dectl.project.templates.values import Variables
from dectl.project.templates.variables import with_value


@dataclass(frozen=True, kw_only=True)
class Assignment(FieldChange):
    """A variable that was given a value in a file."""

    file: str | None = None
    """None if it had that value already."""
    warnings: tuple[Diagnostic, ...] = ()


class VariableEditor:
    """Sets variables in memory, and writes the files on `save`."""

    def __init__(self, root: Path, environment: str, overrides: Mapping[str, str]) -> None:
        self._root, self._name, self._overrides = root, environment, overrides
        self._files: dict[str, bytes] = {}

    def set(self, key: str, value: Any) -> Assignment:
        """Set `key`, which may be dotted, and read the files back to verify the edit.

        Raises if every possible edit would also change another environment.
        """
        steps = tuple(key.split("."))
        _check_settable(steps, self._overrides)
        before = self._variables(self._files)
        own = before[self._name]
        old = value_at(own, steps)
        shown = map_leaves(old, _masked, steps), map_leaves(value, _masked, steps)
        if old == value:
            return Assignment(steps, *shown)
        changed = with_value(own.get(steps[0]), steps[1:], value, key)
        for file, at, inherited in self._places(steps[0]):
            # A later layer replaces a map whole, so an inherited one is copied with the change.
            path, new = ((*at, steps[0]), changed) if inherited else ((*at, *steps), value)
            with suppress(SharedValueError):
                files = self._files | {file: self._edited(file, path, escape_all(new))}
                after = self._variables(files)
                is_set = after.get(self._name, {}).get(steps[0]) == changed
                if is_set and after | {self._name: own} == before:
                    self._files = files
                    warnings = tuple(_warnings(key, own, changed if inherited else {}, file))
                    return Assignment(steps, *shown, file=file, warnings=warnings)
        lineages = Config.read(Overlay(self._root, self._files)).written.lineages
        if descendants := [name for name, lineage in lineages.items() if self._name in lineage[1:]]:
            message = (
                f"{key} cannot be set for {self._name} alone: {', '.join(descendants)} would follow"
            )
            hint = "Give each its own value and `var_files`, or edit the file to change them all."
            raise DectlError.of("shared-variable", message, hint=hint)
        raise DectlError.of(
            "shared-variable",
            f"{key} cannot be set for {self._name} alone: a shared file or an anchor decides it",
            hint="Give the environment a last entry in `var_files` that is its own.",
        )

    def new_errors(self) -> list[Diagnostic]:
        """The errors that the edited project has and the saved one does not."""

        def errors(files: dict[str, bytes]) -> list[Diagnostic]:
            project = Project.open(Overlay(self._root, files))
            loaded = project.load(project.environment(self._name, self._overrides))
            return [
                diagnostic
                for diagnostic in loaded.diagnostics
                if diagnostic.severity is Severity.ERROR
            ]

        after = errors(self._files)
        if not after:
            return []
        known = {(diagnostic.code, diagnostic.location) for diagnostic in errors({})}
        return [
            diagnostic
            for diagnostic in after
            if (diagnostic.code, diagnostic.location) not in known
        ]

    def save(self) -> None:
        Overlay(self._root, self._files).save()

    def _places(self, name: str) -> list[tuple[str, DocumentPath, bool]]:
        """The layers in which the environment alone can set a variable, best first.

        Each is a file, a path in it, and whether that layer lacks the variable so far. Layers that
        already set it come first, and otherwise the one that wins.
        """
        source = Overlay(self._root, self._files)
        others = dict(Config.read(source).settings["environments"])
        section = others.pop(self._name)
        shared = {file for other in others.values() for file in other.get("var_files", ())}
        layers: list[tuple[str, DocumentPath, Variables]] = [
            (file, (), next((written.value for written in read_documents(source, file)), {}))
            for file in reversed(section.get("var_files", ()))
            if file not in shared
        ]
        layers.append((CONFIG_FILE, ("environments", self._name, "vars"), section.get("vars", {})))
        places = [(file, at, values.get(name) is None) for file, at, values in layers]
        return sorted(places, key=lambda place: place[2])

    def _edited(self, path: str, at: DocumentPath, value: Any) -> bytes:
        source = Overlay(self._root, self._files)
        file = Editable.decode(path, source.read(path))
        documents = read_documents(source, path)
        if not documents:
            return file.with_first_key(str(at[0]), value).encode()
        return file.put(at, value, documents[0].index).encode()

    def _variables(self, files: dict[str, bytes]) -> dict[str, Variables]:
        """The variables of each environment that can be read, with `files` written."""
        config, variables = Config.read(Overlay(self._root, files)), {}
        for name in config.settings["environments"]:
            with suppress(DectlError):
                variables[name] = config.environment(name, self._overrides).variables
        return variables


def _check_settable(steps: tuple[str, ...], overrides: Mapping[str, str]) -> None:
    name = steps[0]
    given = (key.partition(".")[0] for key in overrides)
    if not (name.isidentifier() and all(steps)) or name in ("environment", "item", *given):
        raise DectlError.of(
            "bad-variable", f'"{".".join(steps)}" is not a variable that can be set'
        )


def _warnings(key: str, known: Variables, copied_map: Any, file: str) -> Iterator[Diagnostic]:
    """Warn if the variable is new, or if an inherited map had to be copied to set one entry."""
    name, *entry = key.split(".")[:2]
    if name not in known:
        yield warning("new-variable", f"{name} is a new variable", hint=did_you_mean(name, known))
    if entry and (others := [other for other in copied_map if other not in entry]):
        message = f"{name} was inherited, so {', '.join(others)} had to be copied with {key}"
        hint = "A map replaces an earlier one whole: changes to the original stop here."
        yield warning("map-copied", message, Location(file), hint)


def _masked(path: tuple[str, ...], value: Any) -> Any:
    return MASK if value is not None and looks_like_credential(".".join(path), value) else value

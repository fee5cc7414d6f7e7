"""Setting a variable for one environment, and for no other."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dectl.git.source import CONFIG_FILE
from dectl.model.desired import DocumentPath
from dectl.model.diagnostics import (
    DectlError,
    Diagnostic,
    Location,
    Severity,
    did_you_mean,
    warning,
)
from dectl.model.field_change import FieldChange
from dectl.model.masking import MASK, looks_like_credential, map_leaves
from dectl.model.shapes import value_at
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
    """Edits in memory, reading each edit back, until `save`."""

    def __init__(self, root: Path, environment: str, overrides: Mapping[str, str]) -> None:
        self._root, self._name, self._overrides = root, environment, overrides
        self._files: dict[str, bytes] = {}

    def set(self, key: str, value: Any) -> Assignment:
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
        if heirs := [name for name, lineage in lineages.items() if self._name in lineage[1:]]:
            message = f"{key} cannot be set for {self._name} alone: {', '.join(heirs)} would follow"
            hint = "Give each its own value and `var_files`, or edit the file to change them all."
            raise DectlError.of("shared-variable", message, hint=hint)
        raise DectlError.of(
            "shared-variable",
            f"{key} cannot be set for {self._name} alone: a shared file or an anchor decides it",
            hint="Give the environment a last entry in `var_files` that is its own.",
        )

    def new_errors(self) -> list[Diagnostic]:
        """What would be wrong with the edited project that is not wrong with it now."""

        def errors(files: dict[str, bytes]) -> list[Diagnostic]:
            project = Project.open(Overlay(self._root, files))
            loaded = project.load(project.environment(self._name, self._overrides))
            return [found for found in loaded.diagnostics if found.severity is Severity.ERROR]

        after = errors(self._files)
        known = {(found.code, found.location) for found in errors({})} if after else set()
        return [found for found in after if (found.code, found.location) not in known]

    def save(self) -> None:
        Overlay(self._root, self._files).save()

    def _places(self, name: str) -> list[tuple[str, DocumentPath, bool]]:
        """Where the environment may set a variable: first where it does, then the last layer."""
        source = Overlay(self._root, self._files)
        others = dict(Config.read(source).settings["environments"])
        section = others.pop(self._name)
        shared = {file for other in others.values() for file in other.get("var_files", ())}
        layers: list[tuple[str, DocumentPath, Variables]] = [
            (file, (), next((each.value for each in read_documents(source, file)), {}))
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
            return file.started(str(at[0]), value).encode()
        return file.put(at, value, documents[0].index).encode()

    def _variables(self, files: dict[str, bytes]) -> dict[str, Variables]:
        """Those of each environment that has all it needs to be read."""
        config, found = Config.read(Overlay(self._root, files)), {}
        for name in config.settings["environments"]:
            with suppress(DectlError):
                found[name] = config.environment(name, self._overrides).variables
        return found


def _check_settable(steps: tuple[str, ...], overrides: Mapping[str, str]) -> None:
    name = steps[0]
    given = (key.partition(".")[0] for key in overrides)
    if not (name.isidentifier() and all(steps)) or name in ("environment", "item", *given):
        raise DectlError.of(
            "bad-variable", f'"{".".join(steps)}" is not a variable that can be set'
        )


def _warnings(key: str, known: Variables, copy: Any, file: str) -> Iterator[Diagnostic]:
    name, *entry = key.split(".")[:2]
    if name not in known:
        yield warning("new-variable", f"{name} is a new variable", hint=did_you_mean(name, known))
    if entry and (others := [each for each in copy if each not in entry]):
        message = f"{name} was inherited, so {', '.join(others)} had to be copied with {key}"
        hint = "A map replaces an earlier one whole: changes to the original stop here."
        yield warning("map-copied", message, Location(file), hint)


def _masked(path: tuple[str, ...], value: Any) -> Any:
    return MASK if value is not None and looks_like_credential(".".join(path), value) else value

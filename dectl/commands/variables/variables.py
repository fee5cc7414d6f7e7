"""Releasing and promoting by changing an environment's variables. Needs no cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dectl.model.diagnostics import DectlError, did_you_mean, error
from dectl.model.forms.shapes import value_at
from dectl.project.editing.assigning import Assignment, VariableEditor
from dectl.project.templates.source_tag import awaits_source_tag
from dectl.project.templates.variables import typed_variables
from dectl.workspace.workspace import Workspace


def set_variables(workspace: Workspace, values: Mapping[str, str]) -> list[Assignment]:
    return _assign(workspace, typed_variables(values))


def promote(workspace: Workspace, source: str, keys: Sequence[str]) -> list[Assignment]:
    return _assign(workspace, values_in(workspace, source, keys))


def values_in(workspace: Workspace, source: str, keys: Sequence[str]) -> dict[str, Any]:
    workspace.share_variables([source])
    theirs = workspace.project.environment(source, workspace.variables).variables
    values = {key: value_at(theirs, key.split(".")) for key in keys}
    for key, value in values.items():
        if value is None:
            message = f"{source} has no variable {key}"
            raise DectlError.of("undefined-variable", message, hint=did_you_mean(key, theirs))
        if awaits_source_tag(value):
            message = f"{key} is a source tag in {source}, which differs for each function"
            hint = "Write it the same way here, and promote by applying the same commit."
            raise DectlError.of("bad-variable", message, hint=hint)
    return values


def _assign(workspace: Workspace, values: Mapping[str, Any]) -> list[Assignment]:
    for key in values:
        _refuse_misspelt(workspace, key)
    editor = VariableEditor(workspace.root, workspace.environment.name, workspace.variables)
    done = [editor.set(key, value) for key, value in values.items()]
    if errors := editor.new_errors():
        raise DectlError(
            [error("not-set", "nothing was set, as the project would not load"), *errors]
        )
    editor.save()
    return done


def _refuse_misspelt(workspace: Workspace, key: str) -> None:
    """Raise for a new key that nothing reads, and that nearly spells one that exists."""
    *parents, name = key.split(".")
    known = value_at(workspace.environment.variables, parents)
    if isinstance(known, dict) and name not in known and (hint := did_you_mean(name, known)):
        trial = replace(workspace.environment, overrides={key: ""})
        if not workspace.project.used_overrides(trial):
            message = f"nothing was set: {key} is new, and no file reads it"
            raise DectlError.of("unused-variable", message, hint=f"{hint} If not, use it first.")

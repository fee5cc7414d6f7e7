"""Which variables `set --from ENV` copies when no key is given."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from dectl.model.address import Address
from dectl.model.diagnostics import DectlError
from dectl.model.forms.shapes import value_at
from dectl.project import Environment, Project
from dectl.project.config import Config
from dectl.project.findings import texts
from dectl.project.templates.rendering import is_template
from dectl.project.templates.variables import with_value
from dectl.workspace.workspace import Workspace

_SOURCE_TAG = re.compile(r"src-[0-9a-f]{12}")


def image_tag_keys(workspace: Workspace, source: str) -> list[str]:
    """The keys whose value in `source` would change an image tag of the workspace's environment.

    A variable that is itself a template is left out, since it follows the variables that it reads.
    """
    workspace.share_variables([source])
    project, target = workspace.project, workspace.environment
    theirs = project.environment(source, workspace.variables).variables
    written = Config.read(workspace.tree).written_variables(target.name)
    before = _image_tags(project, target)
    keys = []
    for key, value in _entries(theirs):
        steps = key.split(".")
        if key == "environment" or value in (None, value_at(target.variables, steps)):
            continue
        if is_template(written.get(steps[0])) or is_template(value_at(written, steps)):
            continue
        try:
            after = _image_tags(project, _with_variable(project, target, key, value))
        except DectlError:  # the value does not fit this environment's settings
            continue
        if any(before[place] != after[place] for place in before.keys() & after.keys()):
            keys.append(key)
    return keys


def _entries(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under its dotted key. A map is kept whole if a dot cannot reach its entries."""
    for name, value in variables.items():
        if isinstance(value, dict) and all(isinstance(k, str) and "." not in k for k in value):
            yield from _entries(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _with_variable(project: Project, environment: Environment, key: str, value: Any) -> Environment:
    if isinstance(value, dict | list):  # which --var cannot give
        name, *steps = key.split(".")
        changed = with_value(environment.variables.get(name), steps, value, key)
        return replace(environment, variables={**environment.variables, name: changed})
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return project.environment(environment.name, {**environment.overrides, key: text})


def _image_tags(project: Project, environment: Environment) -> dict[Address, list[str]]:
    """The tag of each function and the pins of each pipeline.

    A source tag is cut out: it follows settings such as `architecture`, which are no release.
    """
    objects = project.load(environment).desired.objects
    tags = {
        address: [
            _SOURCE_TAG.sub("", text)
            for path, text in texts(declared.document)
            if path[-1:] == ("image_tag",)
        ]
        for address, declared in objects.items()
    }
    return {address: tags[address] for address in tags if objects[address].is_valid}

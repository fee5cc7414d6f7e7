"""What a pipeline's code needs in a new file of cases: variables, secrets, services, buckets."""

import posixpath
from collections.abc import Collection, Iterator
from contextlib import suppress

import yaml

from dectl.model.diagnostics import DectlError
from dectl.project import dump
from dectl.project.cases.reading import read_cases
from dectl.project.documents.files import read_documents
from dectl.project.objects.discovery import find_case_files
from dectl.project.templates.rendering import escape_all
from dectl.workspace.workspace import Workspace

_SECTIONS = ("env", "secrets", "files", "http", "allow_hosts")


def settings_text(
    workspace: Workspace, pipeline: str, secrets: Collection[str], folder: str
) -> str:
    """Return the settings of the pipeline's first case that has any, or else of `simulate`.

    `secrets` are those that the pipeline uses, and `folder` is where the new file will be.
    """
    copies = _from_cases(workspace, pipeline, folder)
    return next(copies, None) or next(_from_simulate(workspace, secrets), "")


def output_buckets(workspace: Workspace, pipeline: str) -> set[str]:
    """The buckets in which the pipeline's cases expect objects. Only a case can create them."""
    with suppress(DectlError):  # `dectl test` reports a broken file
        return {
            expectation.path[1].partition("/")[0]
            for case in read_cases(workspace.tree, workspace.environment.variables)
            if pipeline in case.pipelines
            for expectation in case.expectations
            if expectation.path[0] == "objects"
        }
    return set()


def _from_cases(workspace: Workspace, pipeline: str, folder: str) -> Iterator[str]:
    """Yield each case file's settings, copied as YAML nodes to keep `0.5` and `"0.5"` apart."""
    for path in find_case_files(workspace.tree.paths()):
        with suppress(DectlError, yaml.YAMLError):  # `dectl test` reports a broken file
            for written in read_documents(workspace.tree, path):
                if isinstance(written.value, dict) and written.value.get("pipeline") == pipeline:
                    roots = list(yaml.compose_all(written.file.text, yaml.BaseLoader))
                    if sections := _sections(roots[written.index]):
                        way = posixpath.relpath(posixpath.dirname(path), folder)
                        moved = sections if way == "." else _moved(sections, way)
                        yield yaml.serialize(moved, Dumper=yaml.BaseDumper, allow_unicode=True)


def _sections(file: yaml.Node) -> yaml.Node | None:
    """The file's own sections, with those of its first case laid over them."""
    top = _entries(file)
    cases = top.get("cases")
    first = _entries(cases.value[0]) if isinstance(cases, yaml.SequenceNode) and cases.value else {}
    merged = {}
    for name in _SECTIONS:
        if entries := _entries(top.get(name)) | _entries(first.get(name)):
            merged[name] = _mapping(entries)
        elif section := first.get(name) or top.get(name):
            merged[name] = section
    return _mapping(merged) if merged else None


def _moved(node: yaml.Node, way: str, *, is_data: bool = False) -> yaml.Node:
    """Rewrite a node's paths for a new file. `way` leads from its folder to the old file's."""
    if isinstance(node, yaml.ScalarNode):
        text = node.value.replace("{here}", f"{{here}}/{way}")
        return yaml.ScalarNode(node.tag, text, style=node.style)
    if isinstance(node, yaml.SequenceNode):
        items = [_moved(item, way, is_data=is_data) for item in node.value]
        return yaml.SequenceNode(node.tag, items)
    entries = {}
    for name, value in _entries(node).items():
        if name == "file" and not is_data and isinstance(value, yaml.ScalarNode):
            entries[name] = _text(f"{way}/{value.value}")
        else:
            holds_data = is_data or name in ("json", "env", "secrets", "headers")
            entries[name] = _moved(value, way, is_data=holds_data)
    return _mapping(entries)


def _entries(node: yaml.Node | None) -> dict[str, yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return {key.value: value for key, value in pairs if isinstance(key, yaml.ScalarNode)}


def _mapping(entries: dict[str, yaml.Node]) -> yaml.Node:
    pairs = [(_text(name), value) for name, value in entries.items()]
    return yaml.MappingNode(yaml.BaseLoader.DEFAULT_MAPPING_TAG, pairs, flow_style=False)


def _text(text: str) -> yaml.Node:
    return yaml.ScalarNode(yaml.BaseLoader.DEFAULT_SCALAR_TAG, text)


def _from_simulate(workspace: Workspace, secrets: Collection[str]) -> Iterator[str]:
    """Yield each environment's `simulate` values. The letters' own environment often has none."""
    project = workspace.project
    for name in (workspace.environment.name, *project.environment_names):
        with suppress(DectlError):  # another environment may need a --var
            simulate = project.environment(name, workspace.variables).simulate
            sections = {
                "env": dict(simulate.env),
                "secrets": {n: dict(keys) for n, keys in simulate.secrets.items() if n in secrets},
            }
            if given := {key: value for key, value in sections.items() if value}:
                yield dump([escape_all(given)])

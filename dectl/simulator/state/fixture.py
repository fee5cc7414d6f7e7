"""Reads the fixture file: what a cluster holds beyond the defaults."""

import difflib
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import yaml

from dectl.simulator.errors import SimulatorError

T = TypeVar("T")
DEFAULT_CLUSTERS = {"sim": ["dev", "default"]}
MAX_REVISIONS = 1000
_FAULTS = ("crashes", "hangs", "missing")
_EXAMPLES = {
    "clusters": "{east: [media-prod]}",
    "registries": "[hub], or {hub: [east/media-prod]}",
    "functions": "{legacy-ocr: 3}",
    "function_tags": "{legacy-ocr: [team:scans]}",
    "triggers": "[nightly]",
    "secrets": "[shared-keys]",
    "images": '{"acme/ocr:bad": crashes}',
}


@dataclass(frozen=True)
class Fixture:
    """A registry's places are `namespace` or `cluster/namespace`; none means everywhere."""

    clusters: dict[str, list[str]] = field(default_factory=dict)
    registries: dict[str, list[str]] = field(default_factory=dict)
    functions: dict[str, int] = field(default_factory=dict)
    triggers: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    images: dict[str, str] = field(default_factory=dict)
    function_tags: dict[str, list[str]] = field(default_factory=dict)


class _Mistake(Exception):
    def __init__(self, node: yaml.Node, problem: str) -> None:
        super().__init__(f"{node.start_mark.line + 1}: {problem}")


def read_fixture(path: Path) -> Fixture:
    try:
        # Nodes keep their line, and their text as typed: a namespace may be called `no`.
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        return _fixture(yaml.compose(path.read_bytes(), loader))
    except OSError as error:
        raise SimulatorError(
            f"{path}: cannot read the fixture: {error.strerror}. Create it, or correct its path."
        ) from error
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SimulatorError(
            f"{path}{line}: the fixture is not valid YAML: {error.problem}. Correct the syntax."
        ) from error
    except yaml.YAMLError as error:
        raise SimulatorError(f"{path}: the fixture is not text. Save it as UTF-8.") from error
    except _Mistake as mistake:
        raise SimulatorError(f"{path}:{mistake}") from None


def _fixture(root: yaml.Node | None) -> Fixture:
    sections = _map(root, lambda node: node, key=lambda node: _choice(node, _EXAMPLES, "key"))

    def section(name: str, read: Callable[[yaml.Node | None], T]) -> T:
        try:
            return read(sections.get(name))
        except _Mistake as mistake:
            mistake.args = (f"{mistake} For example, {name}: {_EXAMPLES[name]}",)
            raise

    clusters = section("clusters", lambda node: _map(node, _list))
    return Fixture(
        clusters,
        section("registries", lambda node: _registries(node, clusters)),
        section("functions", lambda node: _map(node, _revision_count)),
        section("triggers", _list),
        section("secrets", _list),
        section("images", lambda node: _map(node, _fault, key=_image)),
        section("function_tags", lambda node: _map(node, _list)),
    )


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode) or not node.value:
        raise _Mistake(node, "expected a single value.")
    return str(node.value)


def _list(node: yaml.Node | None, item: Callable[[yaml.Node], str] = _text) -> list[str]:
    if node is None or node.tag.endswith(":null"):
        return []
    if not isinstance(node, yaml.SequenceNode):
        raise _Mistake(node, "expected a list.")
    return [item(each) for each in node.value]


def _map(
    node: yaml.Node | None, value: Callable[[yaml.Node], T], key: Callable[[yaml.Node], str] = _text
) -> dict[str, T]:
    if node is None or node.tag.endswith(":null"):
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise _Mistake(node, "expected a map, written as `key: value`.")
    entries: dict[str, T] = {}
    for key_node, value_node in node.value:
        if (name := key(key_node)) in entries:
            raise _Mistake(key_node, f"{name!r} is given twice. Keep one.")
        entries[name] = value(value_node)
    return entries


def _choice(node: yaml.Node, choices: Collection[str], noun: str) -> str:
    if (text := _text(node)) in choices:
        return text
    near = difflib.get_close_matches(text, choices, n=1)
    fix = f"Did you mean {near[0]!r}?" if near else f"Use one of: {', '.join(choices)}."
    raise _Mistake(node, f"unknown {noun} {text!r}. {fix}")


def _fault(node: yaml.Node) -> str:
    return _choice(node, _FAULTS, "fault")


def _image(node: yaml.Node) -> str:
    if ":" not in (image := _text(node)):
        raise _Mistake(node, f"the image {image!r} needs a tag.")
    return image


def _revision_count(node: yaml.Node) -> int:
    if not re.fullmatch("[0-9]{1,9}", text := _text(node)) or not 1 <= int(text) <= MAX_REVISIONS:
        raise _Mistake(node, f"expected a number of revisions from 1 to {MAX_REVISIONS}.")
    return int(text)


def _registries(node: yaml.Node | None, clusters: dict[str, list[str]]) -> dict[str, list[str]]:
    if not isinstance(node, yaml.MappingNode):
        return {name: [] for name in _list(node)}
    known = dict.fromkeys(
        place
        for cluster, namespaces in [*DEFAULT_CLUSTERS.items(), *clusters.items()]
        for namespace in namespaces
        for place in (namespace, f"{cluster}/{namespace}")
    )
    return _map(node, lambda places: _list(places, lambda one: _choice(one, known, "namespace")))

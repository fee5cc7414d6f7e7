"""Reads the fixture file: what a cluster holds beyond the defaults."""

import difflib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from dectl.simulator.errors import SimulatorError

DEFAULT_CLUSTERS = {"sim": ["dev", "default"]}
_DEEPEST = 3  # a section, a name, an item
_EXAMPLES = {
    "clusters": "{east: [media-prod]}",
    "registries": "[hub], or {hub: [east/media-prod]}",
    "functions": "{legacy-ocr: 3}",
    "function_tags": "{legacy-ocr: [team:scans]}",
    "triggers": "[nightly]",
    "secrets": "[shared-keys]",
    "images": '{"acme/ocr:bad": crashes, "acme/ocr:flaky": fails 20%}',
    "traffic": '{"scans-*": 2}',
    "failures": '{"scans-*": 10%}',
}

# In these schemas, `problem` is what to say of a value that does not fit.
_TEXT = {"type": "string", "minLength": 1, "problem": "expected a single value."}
_LIST = {"type": ["array", "null"], "items": _TEXT, "problem": "expected a list."}
_MAP = {"type": ["object", "null"], "problem": "expected a map, written as `key: value`."}
_LISTS = _MAP | {"additionalProperties": _LIST}
_COUNT = {
    "type": "string",
    "pattern": "^0{0,5}([1-9][0-9]{0,2}|1000)$",
    "problem": "expected a number of revisions from 1 to 1000.",
}
_SHARE = r"(100|[1-9][0-9]?(\.[0-9]+)?|0\.0*[1-9][0-9]*)%"
_FAULTS = ["crashes", "hangs", "missing", "fails", "fails once", "fails init", "needs 1Gi"]
_MEMORY_OR_FAULT = {
    "if": {"type": "string", "pattern": "^needs "},
    "then": {
        "pattern": r"^needs [0-9]{1,9}(\.[0-9]{1,9})?[MG]i?$",
        "problem": "expected an amount of memory, such as `needs 512Mi` or `needs 1Gi`.",
    },
    "else": {"enum": _FAULTS, "title": "fault"},
}
_IMAGES = {
    "propertyNames": {"pattern": ":", "problem": "the image {!r} needs a tag."},
    "additionalProperties": {
        "if": {"type": "string", "pattern": "^fails( once)? +[^a-z]"},
        "then": {
            "pattern": f"^fails( once)? {_SHARE}$",
            "problem": "expected a share above 0% and up to 100%.",
        },
        "else": _MEMORY_OR_FAULT,
    },
}
_RATE = {
    "type": "string",
    "pattern": r"^(10000|[0-9]{1,4}(\.[0-9]{1,6})?)$",
    "problem": "expected a number of events a second, from 0 to 10000.",
}
_FAILURES = {
    "type": "string",
    "pattern": r"^(0|(100|[0-9]{1,2}(\.[0-9]{1,6})?)%)$",
    "problem": "expected a share from 0% to 100%.",
}
_SCHEMA = _MAP | {
    "propertyNames": {"enum": list(_EXAMPLES), "title": "key"},
    "properties": {
        "clusters": _LISTS,
        "registries": _LISTS | _LIST | {"type": ["object", "array", "null"]},
        "functions": _MAP | {"additionalProperties": _COUNT},
        "function_tags": _LISTS,
        "triggers": _LIST,
        "secrets": _LIST,
        "images": _MAP | _IMAGES,
        "traffic": _MAP | {"additionalProperties": _RATE},
        "failures": _MAP | {"additionalProperties": _FAILURES},
    },
}

_Lines = dict[tuple[str | int, ...], int]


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
    traffic: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


class FixtureError(SimulatorError):
    """A fixture cannot be used."""

    def __init__(self, path: Path, line: int | None, problem: str) -> None:
        super().__init__(f"{path}:{line}: {problem}" if line else f"{path}: {problem}")
        self.line, self.problem = line, problem


class _Mistake(Exception):
    """A fault in the fixture. Its arguments are the number of the line, and the problem."""


def read_fixture(path: Path) -> Fixture:
    try:
        # Nodes keep their line, and their text as typed: a namespace may be called `no`.
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        return _fixture(yaml.compose(path.read_bytes(), loader))
    except OSError as error:
        problem = f"cannot read the fixture: {error.strerror}. Create it, or correct its path."
        raise FixtureError(path, None, problem) from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        problem = f"the fixture is not valid YAML: {error.problem}. Correct the syntax."
        raise FixtureError(path, line, problem) from error
    except yaml.YAMLError as error:
        raise FixtureError(path, None, "the fixture is not text. Save it as UTF-8.") from error
    except _Mistake as mistake:
        raise FixtureError(path, *mistake.args) from None


def _fixture(root: yaml.Node | None) -> Fixture:
    lines: _Lines = {(): root.start_mark.line + 1 if root else 1}
    document = root and _plain(root, (), lines)
    _check(document, _SCHEMA, lines)
    given = {name: section for name, section in (document or {}).items() if section}
    if isinstance(given.get("registries"), list):
        given["registries"] = dict.fromkeys(given["registries"])
    for name in given.keys() & {"clusters", "registries", "function_tags"}:
        given[name] = {key: items or [] for key, items in given[name].items()}
    given["functions"] = {name: int(count) for name, count in given.get("functions", {}).items()}
    places = [
        place
        for cluster, namespaces in [*DEFAULT_CLUSTERS.items(), *given.get("clusters", {}).items()]
        for namespace in namespaces
        for place in (namespace, f"{cluster}/{namespace}")
    ]
    place = {"enum": list(dict.fromkeys(places)), "title": "namespace"}
    _check(given, {"properties": {"registries": {"additionalProperties": {"items": place}}}}, lines)
    return Fixture(**given)


def _plain(node: yaml.Node, path: tuple[str | int, ...], lines: _Lines) -> Any:
    """Turn a YAML node into plain data, and note the line of each part in `lines`.

    Scalars stay text, except that a key without a value gets None.
    """
    if isinstance(node, yaml.ScalarNode):
        is_item = path and isinstance(path[-1], int)
        return None if node.tag.endswith(":null") and not is_item else node.value
    if len(path) == _DEEPEST:  # it fits no schema, and an alias may lead back up
        return {}
    if isinstance(node, yaml.SequenceNode):
        lines |= {(*path, at): item.start_mark.line + 1 for at, item in enumerate(node.value)}
        return [_plain(item, (*path, at), lines) for at, item in enumerate(node.value)]
    entries = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode) or not key.value:
            raise _Mistake(line, _TEXT["problem"])
        if key.value in entries:
            raise _Mistake(line, f"{key.value!r} is given twice. Keep one.")
        lines[*path, key.value] = line
        entries[key.value] = _plain(value, (*path, key.value), lines)
    return entries


def _check(document: Any, schema: dict[str, Any], lines: _Lines) -> None:
    from jsonschema import Draft202012Validator  # slow to import

    for error in Draft202012Validator(schema).iter_errors(document):
        rule: Any = error.schema
        path, value = tuple(error.path), str(error.instance)
        if choices := rule.get("enum"):
            near = difflib.get_close_matches(value, choices, n=1)
            fix = f"Did you mean {near[0]!r}?" if near else f"Use one of: {', '.join(choices)}."
            problem = f"unknown {rule['title']} {value!r}. {fix}"
        else:
            problem = rule["problem"].format(value)
        example = f" For example, {path[0]}: {_EXAMPLES[str(path[0])]}" if path else ""
        line = lines[(*path, value) if "propertyNames" in error.schema_path else path]
        raise _Mistake(line, problem + example)

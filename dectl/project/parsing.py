"""YAML nodes to plain values, without losing how a scalar was typed."""

import re
from typing import Any

import yaml

from dectl.model.desired import DocumentPath
from dectl.project.findings import Finding

MAX_NODES = 500_000
MAX_DEPTH = 64
MERGE_KEY = "<<"

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]+)?")
_STANDARD_TAG = "tag:yaml.org,2002:"


class TooLargeError(Exception):
    """A file nests too deeply, or its aliases expand too far."""


class _No(str):
    """A word such as `no` or `Off`: text as typed, yet false in a template's condition."""

    def __bool__(self) -> bool:
        return False


_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **{word: _No(word) for word in ("no", "No", "NO", "off", "Off", "OFF", "False", "FALSE")},
    "true": True,
    "false": False,
}


def read_scalar(text: str) -> Any:
    """Type an unquoted scalar only if it prints back the same: `1.10` and `0755` stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match[1] else int(text)
        if str(number) == text:
            return number
    return text


def compose(text: str) -> list[yaml.Node]:
    return list(yaml.compose_all(text, Loader=yaml.CBaseLoader))


class NodeReader:
    """Reads the documents of one file, which share a budget of nodes."""

    def __init__(self) -> None:
        self._budget = MAX_NODES

    def read(self, node: yaml.Node) -> tuple[Any, tuple[Finding, ...]]:
        findings: list[Finding] = []
        return self._value(node, (), findings), tuple(findings)

    def _value(self, node: yaml.Node, path: DocumentPath, findings: list[Finding]) -> Any:
        self._budget -= 1
        if self._budget < 0 or len(path) > MAX_DEPTH:
            raise TooLargeError
        if not node.tag.startswith(_STANDARD_TAG):
            message = f'YAML reads "{node.tag}" as a tag'
            findings.append(Finding(path, "yaml-tag", message, "Put the value in quotes."))
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else read_scalar(node.value)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path, findings)
        return [self._value(item, (*path, at), findings) for at, item in enumerate(node.value)]

    def _mapping(self, node: yaml.Node, path: DocumentPath, findings: list[Finding]) -> Any:
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = key_node.value
            if not isinstance(key, str):
                message = "YAML reads an unquoted {{ ... }} as a mapping"
                hint = 'Put the template in quotes: "{{ name }}".'
                findings.append(Finding(path, "unquoted-template", message, hint))
                continue
            if key in own:
                message = f'the key "{key}" is written twice'
                findings.append(Finding((*path, key), "duplicate-key", message, "Keep one."))
            own[key] = self._value(value_node, (*path, key), findings)
        return _merged(own) if MERGE_KEY in own else own


def _merged(mapping: dict[str, Any]) -> dict[str, Any]:
    bases = mapping[MERGE_KEY] if isinstance(mapping[MERGE_KEY], list) else [mapping[MERGE_KEY]]
    if not all(isinstance(base, dict) for base in bases):
        return mapping
    layers = [*reversed(bases), mapping]
    return {key: value for layer in layers for key, value in layer.items() if key != MERGE_KEY}

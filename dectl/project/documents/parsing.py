"""YAML nodes to plain values, without losing how a scalar was typed."""

import re
import sys
from contextlib import suppress
from typing import Any

import yaml

from dectl.model.desired import DocumentPath
from dectl.project.findings import Finding
from dectl.project.limits import MAX_DEPTH, MAX_NODES, TooLargeError

MERGE_KEY = "<<"
NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]+)?")
_SPOILT_SYNTAX = re.compile(rf"{NO_BREAK_SPACE}|-{NO_BREAK_SPACE}|[\w.-]+:{NO_BREAK_SPACE}")
_STANDARD_TAG = "tag:yaml.org,2002:"
_TOO_SHORT_TO_OVERFLOW = 5_000
# Without brackets, a level takes indentation: at least a column for every two.
_MAY_BE_DEEP = re.compile(rf"[\[{{]|[\s?:-]{{{MAX_DEPTH // 2 - 2}}}")
_CHARACTERS_PER_NODE = 100
_MERGE_BOTH = "Merge both under one key: `<<: [*first, *second]`. The first one wins."


class _PythonLoader(yaml.BaseLoader):
    """For a PyYAML without libyaml. Like that, it allows a tab wherever it is not indentation."""

    def scan_to_next_token(self) -> None:
        scanner: Any = super()
        scanner.scan_to_next_token()
        while scanner.peek() == "\t" and (self.flow_level or not self.allow_simple_key):
            scanner.forward()
            scanner.scan_to_next_token()


LOADER: Any = getattr(yaml, "CBaseLoader", _PythonLoader)


class _Composer(LOADER):  # type: ignore[misc]
    """Guesses no tags, which takes a third of the time: `read_scalar` does the typing."""

    def resolve(self, _kind: object, _value: object, _implicit: object) -> str:
        return _STANDARD_TAG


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
    if len(text) > _TOO_SHORT_TO_OVERFLOW:
        if len(text) < MAX_NODES // 2 and not _MAY_BE_DEEP.search(text):
            with suppress(yaml.YAMLError):  # the check finds a later, plainer fault first
                return list(yaml.compose_all(text, Loader=_Composer))
        _check_shape(text)
    return list(yaml.compose_all(text, Loader=_Composer))


def _check_shape(text: str) -> None:
    """The composer recurses in C, where deep nesting would crash the process."""
    depth = nodes = 0
    for event in yaml.parse(text, Loader=LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        nodes += isinstance(event, yaml.NodeEvent)
        if depth > MAX_DEPTH + 1 or nodes > 2 * MAX_NODES:  # a key for each value
            raise TooLargeError


class NodeReader:
    """Reads the documents of one file, which share a budget of nodes."""

    def __init__(self) -> None:
        self._budget = MAX_NODES
        self._characters = 0

    @property
    def aliased(self) -> int:
        """How many more values were read than the text could hold without aliases."""
        return max(0, MAX_NODES - self._budget - self._characters)

    def read(self, node: yaml.Node) -> tuple[Any, tuple[Finding, ...]]:
        self._characters = node.end_mark.index
        findings = [_spoilt(())] if _is_spoilt(node) else []
        return self._value(node, (), findings), tuple(findings)

    def _value(self, node: yaml.Node, path: DocumentPath, findings: list[Finding]) -> Any:
        is_scalar = isinstance(node, yaml.ScalarNode)
        self._budget -= 1 + len(node.value) // _CHARACTERS_PER_NODE if is_scalar else 1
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

    def _mapping(self, node: yaml.MappingNode, path: DocumentPath, findings: list[Finding]) -> Any:
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = key_node.value
            self._budget -= len(key) // _CHARACTERS_PER_NODE if isinstance(key, str) else 1
            if self._budget < 0:
                raise TooLargeError
            if not isinstance(key, str):
                message = "YAML reads an unquoted {{ ... }} as a mapping"
                hint = 'Put the template in quotes: "{{ name }}".'
                findings.append(Finding(path, "unquoted-template", message, hint))
                continue
            if ":" in key and not key_node.style and value_node.value == "" and node.flow_style:
                message = f'YAML reads "{key}" as a key without a value'
                hint = "Put a space after the colon."
                meant = (*path, key.partition(":")[0])
                findings.append(Finding((*path, key), "missing-space", message, hint, meant=meant))
            if key in own:
                message = f'the key "{key}" is written twice'
                hint = _MERGE_BOTH if key == MERGE_KEY else "Keep one."
                findings.append(Finding((*path, key), "duplicate-key", message, hint))
            is_suspect = NO_BREAK_SPACE in key or NO_BREAK_SPACE in value_node.value
            if is_suspect and _is_spoilt_entry(key_node, value_node):
                findings.append(_spoilt((*path, key)))
            own[sys.intern(key)] = self._value(value_node, (*path, key), findings)
        return _merged(own) if MERGE_KEY in own else own


def _is_spoilt(node: yaml.Node) -> bool:
    """A no-break space in place of indentation, or after a colon, can still give valid YAML."""
    is_plain = isinstance(node, yaml.ScalarNode) and not node.style
    return is_plain and NO_BREAK_SPACE in node.value and bool(_SPOILT_SYNTAX.match(node.value))


def _is_spoilt_entry(key: yaml.ScalarNode, value: yaml.Node) -> bool:
    starts_a_line = value.start_mark.line > key.start_mark.line
    is_padded = not key.style and key.value.endswith(NO_BREAK_SPACE)
    return is_padded or _is_spoilt(key) or (starts_a_line and _is_spoilt(value))


def _spoilt(path: DocumentPath) -> Finding:
    message = "YAML reads a no-break space (U+00A0) here as text"
    return Finding(path, "no-break-space", message, "Type a plain space for each no-break space.")


def _merged(mapping: dict[str, Any]) -> dict[str, Any]:
    bases = mapping[MERGE_KEY] if isinstance(mapping[MERGE_KEY], list) else [mapping[MERGE_KEY]]
    if not all(isinstance(base, dict) for base in bases):
        return mapping
    layers = [*reversed(bases), mapping]
    return {key: value for layer in layers for key, value in layer.items() if key != MERGE_KEY}

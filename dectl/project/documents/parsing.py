"""Turns YAML nodes into plain values, and keeps a scalar such as `1.10` as it was typed."""

import re
import sys
from contextlib import suppress
from typing import Any

import yaml

from dectl.model.files.desired import DocumentPath
from dectl.project.findings import Finding
from dectl.project.limits import MAX_DEPTH, MAX_NODES, TooLargeError

MERGE_KEY = "<<"
NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]+)?")
_NO_BREAK_SYNTAX = re.compile(rf"{NO_BREAK_SPACE}|-{NO_BREAK_SPACE}|[\w.-]+:{NO_BREAK_SPACE}")
_STANDARD_TAG = "tag:yaml.org,2002:"
# A text this short cannot nest deeply enough to overflow the C stack.
_TOO_SHORT_TO_OVERFLOW = 5_000
# Deep nesting needs either brackets or long indentation: at least one column for two levels.
_MAY_BE_DEEP = re.compile(rf"[\[{{]|[\s?:-]{{{MAX_DEPTH // 2 - 2}}}")
_CHARACTERS_PER_NODE = 100
_MERGE_BOTH = "Merge both under one key: `<<: [*first, *second]`. The first one wins."


class _PythonLoader(yaml.BaseLoader):
    """The loader for a PyYAML without libyaml. Like libyaml, it allows tabs between tokens."""

    def scan_to_next_token(self) -> None:
        scanner: Any = super()
        scanner.scan_to_next_token()
        while scanner.peek() == "\t" and (self.flow_level or not self.allow_simple_key):
            scanner.forward()
            scanner.scan_to_next_token()


LOADER: Any = getattr(yaml, "CBaseLoader", _PythonLoader)


class _Composer(LOADER):  # type: ignore[misc]
    """A loader that does not guess the types of scalars, since `read_scalar` decides them."""

    def resolve(self, _kind: object, _value: object, _implicit: object) -> str:
        return _STANDARD_TAG


class _FalseWord(str):
    """A word such as `no` or `Off`. It stays text, but is false in a template's condition."""

    def __bool__(self) -> bool:
        return False


_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **{
        word: _FalseWord(word) for word in ("no", "No", "NO", "off", "Off", "OFF", "False", "FALSE")
    },
    "true": True,
    "false": False,
}


def read_scalar(text: str) -> Any:
    """The value of an unquoted scalar.

    It becomes a number only if that prints the same, so `1.10` and `0755` stay text.
    """
    if text in _WORDS:
        return _WORDS[text]
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match[1] else int(text)
        if str(number) == text:
            return number
    return text


def compose(text: str) -> list[yaml.Node]:
    """Parse a text into one node for each document. Raises if it is too deep or too large."""
    if len(text) > _TOO_SHORT_TO_OVERFLOW:
        if len(text) < MAX_NODES // 2 and not _MAY_BE_DEEP.search(text):
            with suppress(yaml.YAMLError):  # the check below may give a clearer error
                return list(yaml.compose_all(text, Loader=_Composer))
        _check_depth_and_size(text)
    return list(yaml.compose_all(text, Loader=_Composer))


def _check_depth_and_size(text: str) -> None:
    """Refuse a huge or deeply nested text before the composer, which recurses in C, crashes."""
    depth = nodes = 0
    for event in yaml.parse(text, Loader=LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        nodes += isinstance(event, yaml.NodeEvent)
        if depth > MAX_DEPTH + 1 or nodes > 2 * MAX_NODES:  # a key for each value
            raise TooLargeError


class NodeReader:
    """Turns the nodes of one file into values, and limits how many there are in total."""

    def __init__(self) -> None:
        self._nodes_left = MAX_NODES
        self._characters = 0

    @property
    def aliased(self) -> int:
        """A lower bound on the number of values that aliases added to the file."""
        return max(0, MAX_NODES - self._nodes_left - self._characters)

    def read(self, node: yaml.Node) -> tuple[Any, tuple[Finding, ...]]:
        """The value of one document, and the problems noticed in it."""
        self._characters = node.end_mark.index
        findings = [_no_break_finding(())] if _has_no_break_syntax(node) else []
        return self._value(node, (), findings), tuple(findings)

    def _value(self, node: yaml.Node, path: DocumentPath, findings: list[Finding]) -> Any:
        is_scalar = isinstance(node, yaml.ScalarNode)
        self._nodes_left -= 1 + len(node.value) // _CHARACTERS_PER_NODE if is_scalar else 1
        if self._nodes_left < 0 or len(path) > MAX_DEPTH:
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
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = key_node.value
            self._nodes_left -= len(key) // _CHARACTERS_PER_NODE if isinstance(key, str) else 1
            if self._nodes_left < 0:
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
            if key in mapping:
                message = f'the key "{key}" is written twice'
                hint = _MERGE_BOTH if key == MERGE_KEY else "Keep one."
                findings.append(Finding((*path, key), "duplicate-key", message, hint))
            has_no_break_space = NO_BREAK_SPACE in key or NO_BREAK_SPACE in value_node.value
            if has_no_break_space and _entry_has_no_break_syntax(key_node, value_node):
                findings.append(_no_break_finding((*path, key)))
            mapping[sys.intern(key)] = self._value(value_node, (*path, key), findings)
        return _with_merge_key_applied(mapping) if MERGE_KEY in mapping else mapping


def _has_no_break_syntax(node: yaml.Node) -> bool:
    """Whether a plain scalar has a no-break space as indentation, or after a dash or colon.

    That can still be valid YAML, but it does not mean what it looks like.
    """
    is_plain = isinstance(node, yaml.ScalarNode) and not node.style
    return is_plain and NO_BREAK_SPACE in node.value and bool(_NO_BREAK_SYNTAX.match(node.value))


def _entry_has_no_break_syntax(key: yaml.ScalarNode, value: yaml.Node) -> bool:
    starts_a_line = value.start_mark.line > key.start_mark.line
    is_padded = not key.style and key.value.endswith(NO_BREAK_SPACE)
    return is_padded or _has_no_break_syntax(key) or (starts_a_line and _has_no_break_syntax(value))


def _no_break_finding(path: DocumentPath) -> Finding:
    message = "YAML reads a no-break space (U+00A0) here as text"
    return Finding(path, "no-break-space", message, "Type a plain space for each no-break space.")


def _with_merge_key_applied(mapping: dict[str, Any]) -> dict[str, Any]:
    """Replace `<<` with the keys that it merges in. The mapping's own keys win."""
    bases = mapping[MERGE_KEY] if isinstance(mapping[MERGE_KEY], list) else [mapping[MERGE_KEY]]
    if not all(isinstance(base, dict) for base in bases):
        return mapping
    layers = [*reversed(bases), mapping]
    return {key: value for layer in layers for key, value in layer.items() if key != MERGE_KEY}

"""Keeping credentials out of output: telling them by their names, and masking their values."""

import base64
import json
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

MASK = "(sensitive)"

_SHORTEST_FRAGMENT = 6
_SHORTEST_TELLING_PART = 4
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CREDENTIAL = re.compile(
    r"(password|passwd|passphrase|secret|token|credentials?|authorization"
    r"|(api|access|secret|private|signing|encryption)key(id)?)$"
    r"|^(key|pass|pwd|auth|dsn|pat)$"
)
_ABOUT_A_CREDENTIAL = frozenset(
    {"count", "dir", "enabled", "endpoint", "file", "length", "limit", "mode", "name", "path"}
    | {"prefix", "seconds", "size", "suffix", "ttl", "type", "url"}
)
_HARMLESS_KEYS = frozenset(
    {"cache", "group", "index", "object", "partition", "primary", "public", "routing", "sort"}
)
_FREE_TEXT = frozenset({"environment_variables", "custom_extensions", "data", "binaryData"})
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:[^/\s]+@")


def looks_like_credential(name: str, value: object = "") -> bool:
    """True for `S3_SECRET_KEY` or a URL with a password; false for `MAX_TOKENS` or `TOKEN_URL`."""
    if _PASSWORD_IN_URL.search(str(value)):
        return True
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[-1] in _ABOUT_A_CREDENTIAL:
        return False
    if _HARMLESS_KEYS.intersection(words):
        words = [word for word in words if word != "key"]
    return any(_CREDENTIAL.search(word) for word in words)


def gives_away(text: str, credentials: Iterable[object]) -> bool:
    """Whether text is one of the credentials, or a part of one too long to be there by chance."""
    is_telling = len(text) >= _SHORTEST_TELLING_PART
    return any(text in each if is_telling else text == each for each in map(str, credentials))


def is_sensitive(path: tuple[str, ...], value: object) -> bool:
    """Whether the value at a path of names, as a canonical form has them, must not be shown."""
    if value is None or len(path) < 2 or path[-2] not in _FREE_TEXT:
        return False
    return "secret_definitions" in path or looks_like_credential(path[-1], value)


def map_leaves(
    value: Any, change: Callable[[tuple[str, ...], Any], Any], path: tuple[str, ...] = ()
) -> Any:
    """Copy a document or a canonical form, with `change(path, leaf)` for each value in it.

    A path holds only names, so it is the same in both: a variable's value goes by its `name`.
    """
    if isinstance(value, dict):
        return {key: map_leaves(part, change, (*path, key)) for key, part in value.items()}
    if not isinstance(value, list):
        return change(path, value)
    items = []
    for item in value:
        match path, item:
            case (*_, "environment_variables"), {"name": str(name), "value": text}:
                variable = map_leaves(item | {"value": {}}, change)
                items.append(variable | {"value": map_leaves(text, change, (*path, name))})
            case _:
                items.append(map_leaves(item, change, path))
    return items


def masked(path: tuple[str, ...], value: Any) -> Any:
    return MASK if is_sensitive(path, value) else value


def sensitive_values(document: Any) -> list[str]:
    leaves: list[tuple[tuple[str, ...], Any]] = []
    map_leaves(document, lambda path, leaf: leaves.append((path, leaf)))
    return [leaf for path, leaf in leaves if is_sensitive(path, leaf)]


def redact(text: str, values: Iterable[str]) -> str:
    """Mask the values even if they are cut short, escaped or in base64."""
    fragments, sizes = _all_fragments(frozenset(values))
    hidden = [False] * len(text)
    for size in sizes:
        for start in range(len(text) - size + 1):
            if text[start : start + size] in fragments:
                hidden[start : start + size] = [True] * size
    return "".join(
        character if not hidden[index] else "" if index and hidden[index - 1] else MASK
        for index, character in enumerate(text)
    )


@lru_cache(maxsize=1)  # a log's lines are all masked with the same values
def _all_fragments(values: frozenset[str]) -> tuple[set[str], set[int]]:
    fragments = {fragment for value in values if value for fragment in _fragments(value)}
    return fragments, set(map(len, fragments))


def _fragments(value: str) -> list[str]:
    if len(value) < _SHORTEST_FRAGMENT:  # too short to tell from an ordinary word unless quoted
        return [f'"{value}"', f"'{value}'", f'\\"{value}\\"']
    encoded = base64.b64encode(value.encode(errors="replace")).decode()
    forms = (value, " ".join(value.split()), json.dumps(value)[1:-1], encoded)
    return [
        form[start : start + _SHORTEST_FRAGMENT]
        for form in forms
        for start in range(len(form) - _SHORTEST_FRAGMENT + 1)
    ]

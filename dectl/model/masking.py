"""Keeping credentials out of output: telling them by their names, and masking their values."""

import base64
import json
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from functools import lru_cache
from typing import Any, TypeVar, cast
from urllib.parse import quote

MASK = "(sensitive)"

_SHORTEST_FRAGMENT = 6
_FRAGMENT_IN_ANY_TEXT = 10
"""Longer than `https://`, and than most words that a value shares with dectl's own sentences."""
_SHORTEST_REVEALING_PART = 4
_CODES = frozenset({"action", "blocked_by", "code", "reason_code", "result", "severity"})
"""The fields that hold one of dectl's fixed words, which programs compare."""
_CODE = re.compile(r"[a-z-]+")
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

Shown = TypeVar("Shown")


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
    is_long_enough = len(text) >= _SHORTEST_REVEALING_PART
    return any(
        text in secret if is_long_enough else text == secret for secret in map(str, credentials)
    )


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


class OutputMask:
    """The secret values that a run knows. Whatever leaves dectl passes through it first."""

    def __init__(self) -> None:
        self._fragments: frozenset[str] = frozenset()
        self._sizes: set[int] = set()
        self._public: set[str] = set()
        self._lock = threading.Lock()

    def learn(self, values: Iterable[str], documents: Iterable[Any]) -> None:
        """Add these values, and the credentials that the documents hold.

        The documents' other text is no secret. It is never masked, so that names and printed
        commands stay whole when a secret holds a bucket's name too.
        """
        hidden, public = set(values), set[str]()

        def sort(path: tuple[str, ...], leaf: Any) -> None:
            (hidden if is_sensitive(path, leaf) else public).add(str(leaf))

        map_leaves(list(documents), sort)
        new = {part for value in hidden for part in _fragments(value, _FRAGMENT_IN_ANY_TEXT)}
        with self._lock:
            known = self._fragments | new
            self._sizes = set(map(len, known))
            if known:
                for quoted in (f'"{text}"' for text in public):
                    self._public.update(quoted[a:b] for a, b in _spans(quoted, known, self._sizes))
            self._fragments = known - self._public

    def __call__(self, shown: Shown) -> Shown:
        """Mask a text, or every text inside JSON data or a dataclass. Keys stay as they are."""
        return cast("Shown", self._masked(shown)) if self._fragments else shown

    def cut_short(self, text: str) -> str:
        """Mask a text that was cut, and drop its end, which may be the start of a value."""
        shown = self(text)
        end = len(shown) - _FRAGMENT_IN_ANY_TEXT + 1
        return shown[: max(end, shown.rfind(MASK) + len(MASK) if MASK in shown else 0)]

    def _masked(self, value: Any) -> Any:
        if isinstance(value, str) and not isinstance(value, Enum):
            return _without(value, self._fragments, self._sizes)
        if isinstance(value, list | tuple):
            items = [self._masked(item) for item in value]
            return getattr(value, "_make", type(value))(items)
        if isinstance(value, Mapping):
            return {**value, **self._changed(value)}
        if is_dataclass(value) and not isinstance(value, type):
            parts = {
                field.name: getattr(value, field.name) for field in fields(value) if field.init
            }
            changed = self._changed(parts)
            return replace(value, **changed) if changed else value
        return value

    def _changed(self, parts: Mapping[Any, Any]) -> dict[Any, Any]:
        return {
            name: masked_part
            for name, part in parts.items()
            if not (name in _CODES and isinstance(part, str) and _CODE.fullmatch(part))
            if (masked_part := self._masked(part)) != part
        }


def redact(text: str, values: Iterable[str]) -> str:
    """Mask the values in a text that is all someone else's, such as a server's refusal."""
    return _without(text, *_all_fragments(frozenset(values)))


def _spans(text: str, fragments: Collection[str], sizes: set[int]) -> Iterator[tuple[int, int]]:
    for size in sizes:
        for start in range(len(text) - size + 1):
            if text[start : start + size] in fragments:
                yield start, start + size


def _without(text: str, fragments: Collection[str], sizes: set[int]) -> str:
    """Put one mask in the place of each run of fragments."""
    hidden = {index for span in _spans(text, fragments, sizes) for index in range(*span)}
    if not hidden:
        return text
    parts = []
    for index, character in enumerate(text):
        if index not in hidden:
            parts.append(character)
        elif index - 1 not in hidden:
            parts.append(MASK)
    return "".join(parts)


@lru_cache(maxsize=1)  # a log's lines are all masked with the same values
def _all_fragments(values: frozenset[str]) -> tuple[set[str], set[int]]:
    fragments = {part for value in values for part in _fragments(value, _SHORTEST_FRAGMENT)}
    return fragments, set(map(len, fragments))


def _fragments(value: str, size: int) -> list[str]:
    """Return the pieces that give a value away, even if it is cut short, escaped or in base64."""
    if len(value) < _SHORTEST_FRAGMENT:  # too short to tell from an ordinary word unless quoted
        return [f'"{value}"', f"'{value}'", f'\\"{value}\\"'] if value else []
    data = value.encode(errors="replace")
    escaped = (json.dumps(value)[1:-1], repr(value)[1:-1], quote(data, safe=""))
    # Inside a longer text, a value's base64 depends on where in a group of three bytes it starts.
    encoded = [base64.b64encode(data[skipped:]).decode() for skipped in range(3)]
    return [
        form[start : start + size]
        for form in {value, *value.splitlines(), " ".join(value.split()), *escaped, *encoded}
        if len(form) >= _SHORTEST_FRAGMENT
        for start in range(max(len(form) - size, 0) + 1)
    ]

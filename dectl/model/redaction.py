"""Masking the secret values that a server echoes, in time linear in the text."""

import base64
import json
from collections.abc import Iterable
from functools import lru_cache

from dectl.model.masking import MASK

_SHORTEST_FRAGMENT = 6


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

"""Keeps the credentials in a live object out of files and reports."""

import re
from collections.abc import Collection
from itertools import count
from typing import Any

from dectl.model.masking import MASK, is_sensitive, map_leaves
from dectl.project.templates.rendering import escape


class _Credential(str):
    """Equal to its text, so it is compared like any value, yet known wherever it ends up."""

    label: str


def marked(spec: Any) -> Any:
    """Return a canonical form whose credentials `shown` and `Placeholders` will recognise."""

    def mark(at: tuple[str, ...], value: Any) -> Any:
        if not (value and is_sensitive(at, value)):
            return value
        credential = _Credential(value)
        credential.label = at[-1]
        return credential

    return map_leaves(spec, mark)


def shown(value: Any) -> Any:
    return map_leaves(value, lambda _, leaf: MASK if isinstance(leaf, _Credential) else leaf)


class Placeholders:
    """Invents a variable for each credential, unlike any name in `taken`."""

    def __init__(self, taken: Collection[str]) -> None:
        self._taken = taken
        self.values: dict[str, str] = {}

    def written(self, value: Any, owner: str) -> Any:
        """Return a value of the object called `owner` as its file must spell it."""

        def spell(_: object, text: Any) -> Any:
            if isinstance(text, _Credential):
                return f"{{{{ {self._variable(owner, text)} }}}}"
            return escape(text) if isinstance(text, str) else text

        return map_leaves(value, spell)

    def _variable(self, owner: str, credential: _Credential) -> str:
        stem = re.sub(r"[^a-z0-9]+|^(?=\d)", "_", f"{owner}_{credential.label}".lower())
        names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
        free = (name for name in names if name not in self._taken)
        text = str(credential)
        return next(name for name in free if self.values.setdefault(name, text) == text)

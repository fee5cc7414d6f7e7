"""Keeps the credentials of a live object out of the files and reports of an import."""

import re
from collections.abc import Collection
from itertools import count
from typing import Any

from dectl.model.masking import MASK, is_sensitive, map_leaves
from dectl.project.templates.rendering import escape


class _Credential(str):
    """A string that is marked as a credential. It still compares equal to its text."""

    label: str


def mark_credentials(spec: Any) -> Any:
    """Mark the credentials in a canonical form, for `mask_credentials` and `Placeholders`."""

    def mark(at: tuple[str, ...], value: Any) -> Any:
        if not (value and is_sensitive(at, value)):
            return value
        credential = _Credential(value)
        credential.label = at[-1]
        return credential

    return map_leaves(spec, mark)


def mask_credentials(value: Any) -> Any:
    return map_leaves(value, lambda _, leaf: MASK if isinstance(leaf, _Credential) else leaf)


class Placeholders:
    """Replaces each credential with a new variable, whose name is not in `taken`."""

    def __init__(self, taken: Collection[str]) -> None:
        self._taken = taken
        self.values: dict[str, str] = {}

    def for_file(self, value: Any, owner: str) -> Any:
        """A value of the object `owner` as its file has it: credentials become variables."""

        def spell(_: object, text: Any) -> Any:
            if isinstance(text, _Credential):
                return f"{{{{ {self._variable(owner, text)} }}}}"
            return escape(text) if isinstance(text, str) else text

        return map_leaves(value, spell)

    def _variable(self, owner: str, credential: _Credential) -> str:
        """The variable for a credential. A number is added if the name has another value."""
        stem = re.sub(r"[^a-z0-9]+|^(?=\d)", "_", f"{owner}_{credential.label}".lower())
        names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
        free = (name for name in names if name not in self._taken)
        text = str(credential)
        return next(name for name in free if self.values.setdefault(name, text) == text)

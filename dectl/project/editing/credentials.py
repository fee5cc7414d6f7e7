"""Keeps the credentials in a live object out of files and reports."""

import re
from collections.abc import Collection
from itertools import count
from typing import Any

from dectl.model.masking import MASK, is_sensitive
from dectl.project.templates.rendering import escape, map_texts


class _Credential(str):
    """Equal to its text, so it is compared like any value, yet known wherever it ends up."""

    label: str


def marked(spec: Any, path: tuple[str, ...] = ()) -> Any:
    """Return a canonical form whose credentials `shown` and `Placeholders` will recognise."""
    if isinstance(spec, dict):
        return {key: marked(part, (*path, key)) for key, part in spec.items()}
    if not (spec and is_sensitive(path, spec)):
        return spec
    credential = _Credential(spec)
    credential.label = path[-1]
    return credential


def shown(value: Any) -> Any:
    return map_texts(value, lambda text: MASK if isinstance(text, _Credential) else text)


class Placeholders:
    """Invents a variable for each credential, unlike any name in `taken`."""

    def __init__(self, taken: Collection[str]) -> None:
        self._taken = taken
        self.values: dict[str, str] = {}

    def written(self, value: Any, owner: str) -> Any:
        """Return a value of the object called `owner` as its file must spell it."""

        def spell(text: str) -> str:
            if isinstance(text, _Credential):
                return f"{{{{ {self._variable(owner, text)} }}}}"
            return escape(text)

        return map_texts(value, spell)

    def _variable(self, owner: str, credential: _Credential) -> str:
        stem = re.sub(r"[^a-z0-9]+|^(?=\d)", "_", f"{owner}_{credential.label}".lower())
        names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
        free = (name for name in names if name not in self._taken)
        text = str(credential)
        return next(name for name in free if self.values.setdefault(name, text) == text)

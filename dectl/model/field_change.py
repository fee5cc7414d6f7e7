"""One changed field, as plans, drift, imports and `set` report it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class FieldChange:
    """A difference that is safe to show. None is "absent"; the notes are image tags."""

    path: tuple[str, ...]
    before: Any
    after: Any
    before_note: str | None = None
    after_note: str | None = None

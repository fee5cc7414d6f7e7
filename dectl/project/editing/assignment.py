"""A variable that was given a value in a file."""

from dataclasses import dataclass
from typing import Any

from dectl.model.diagnostics import Diagnostic


@dataclass(frozen=True)
class Assignment:
    key: str
    before: Any
    after: Any
    file: str | None
    """None if it had that value already."""
    warnings: tuple[Diagnostic, ...] = ()

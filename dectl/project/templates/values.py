"""The types that templates share with their callers. Importing them does not load Jinja."""

from collections.abc import Mapping
from typing import Any

Variables = Mapping[str, Any]
DottedName = tuple[str, tuple[str, ...]]
"""A name in an expression, and the fields that are written after it."""


class BadTemplateError(Exception):
    """A template or a condition cannot be evaluated. The arguments are a message and a hint."""


def as_text(value: object) -> str:
    """Spell a scalar as YAML does."""
    return str(value).lower() if isinstance(value, bool) else str(value)

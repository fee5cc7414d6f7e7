"""What the sandbox and its callers both know, without loading Jinja."""

from collections.abc import Mapping
from typing import Any

Variables = Mapping[str, Any]
Dotted = tuple[str, tuple[str, ...]]
"""A name in an expression, and the fields that are written after it."""


class BadTemplateError(Exception):
    """Its arguments are a message and a hint."""


def as_text(value: object) -> str:
    """Spell a scalar as YAML does."""
    return str(value).lower() if isinstance(value, bool) else str(value)

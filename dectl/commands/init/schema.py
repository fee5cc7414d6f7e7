"""A schema for editors."""

from dectl.project.checks.editor_schema import editor_schema

__all__ = ["editor_schema"]

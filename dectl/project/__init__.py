"""Reads a project's YAML files into the objects that they declare, and edits those files."""

from dectl.project.checks.schemas import schema
from dectl.project.config import Environment, find_root
from dectl.project.editing.writing import dump
from dectl.project.project import Loaded, Project

__all__ = ["Environment", "Loaded", "Project", "dump", "find_root", "schema"]

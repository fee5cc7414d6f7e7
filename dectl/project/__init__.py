"""From a folder of YAML to the objects it asks for, and back."""

from dectl.project.checks.schemas import schema
from dectl.project.config import Environment, find_root
from dectl.project.editing.writing import dump
from dectl.project.project import Loaded, Project

__all__ = ["Environment", "Loaded", "Project", "dump", "find_root", "schema"]

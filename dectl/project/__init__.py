"""From a folder of YAML to the objects it asks for, and back."""

from dectl.project.config import Environment, find_root
from dectl.project.project import Loaded, Project, Validation
from dectl.project.schemas import schema
from dectl.project.writing import dump

__all__ = ["Environment", "Loaded", "Project", "Validation", "dump", "find_root", "schema"]

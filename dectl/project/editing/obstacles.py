"""Finds out why an edit cannot be made without changing more than the cluster's one value."""

from typing import Any

from dectl.model.address import Kind
from dectl.model.files.desired import Document, DocumentPath
from dectl.project.checks.schemas import SECTIONS
from dectl.project.defaults import Defaults
from dectl.project.documents.aliases import as_written
from dectl.project.editing.differences import Edit
from dectl.project.templates.rendering import escape, is_template, render


def obstacle_to(kind: Kind, edit: Edit, written: Document, defaults: Defaults) -> str | None:
    """The reason not to make an edit, in words for the user, or None if it is safe."""
    if "for_each" in written:
        return "for_each makes several objects from this document"
    if _has_template(written_at(written, as_written(written, edit.path))):
        return "it is a template"
    if any(default_varies(kind, path, defaults) for path in _newly_set_paths(kind, edit, written)):
        return "its default is a template, or differs between environments"
    return None


def default_varies(kind: Kind, path: DocumentPath, defaults: Defaults) -> bool:
    """Whether the default for `path` is a template, or differs between environments."""
    part, depth = _part_of(kind, path)
    sections = (parts.get(part) for parts in defaults.of_each_environment)
    values = [written_at(section, as_written(section, path[depth:])) for section in sections]
    return any(_has_template(value) or value != values[0] for value in values)


def written_at(value: Any, path: DocumentPath) -> Any:
    """The value at `path`. If a scalar is met before the path ends, that scalar."""
    for step in path:
        if isinstance(value, dict | list):
            value = (value if isinstance(value, dict) else dict(enumerate(value))).get(step)
    return value


def _part_of(kind: Kind, path: DocumentPath) -> tuple[str, int]:
    """Which section of the defaults applies at `path`, and how many steps lead to its object."""
    match path:
        case ("manifest", str(section), int(), *_) if section in SECTIONS:
            return SECTIONS[section], 3
    return kind, 0


def _newly_set_paths(kind: Kind, edit: Edit, written: Document) -> list[DocumentPath]:
    """The paths that an edit sets and that the file has so far left to the defaults."""
    below = edit.path[_part_of(kind, edit.path)[1] :]
    if edit.removes or not below or any(isinstance(step, int) for step in below):
        return []  # a whole deployment or link, or an item of the file's own list
    if isinstance(edit.value, dict):
        parts = (edit.at(key, value=value) for key, value in edit.value.items())
        explicit = (part._replace(writes_null=True) for part in parts)
        return [path for part in explicit for path in _newly_set_paths(kind, part, written)]
    *parent, key = as_written(written, edit.path)
    return [] if key in (written_at(written, tuple(parent)) or ()) else [edit.path]


def _has_template(value: Any) -> bool:
    """Whether any text under `value` is a real template."""
    if isinstance(value, dict | list):
        return any(map(_has_template, value.values() if isinstance(value, dict) else value))
    if not is_template(value):
        return False
    # Text that an import only wrapped in `{% raw %}` is a plain value.
    text, failures = render(value, {})
    return bool(failures) or not isinstance(text, str) or escape(text) != value

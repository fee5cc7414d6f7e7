"""Size limits for objects and settings. They are checked before any work that grows with size."""

from collections.abc import Iterator
from typing import Any

from dectl.model.files.desired import Document, DocumentPath
from dectl.model.forms.shapes import value_at
from dectl.project.documents.placeholders import NAME_KEYS
from dectl.project.findings import Finding, label, texts
from dectl.project.limits import MAX_NAME, MAX_PATTERNS, MAX_ROUTES, TOO_LARGE

_SETTING_NAMES = frozenset({"project", "name_prefix", "tenant", "protect", "ignore"})
_PATTERN_LISTS = ("include", "exclude", "protect", "ignore")


def check_sizes(document: Document) -> Iterator[Finding]:
    """Report an object's overlong names, and links that join too many pairs."""
    for path, text in texts(document):
        if len(text) > MAX_NAME and NAME_KEYS.intersection(path[-2:]) and "data" not in path:
            yield _too_long(path, label(path))
    at = ("manifest", "links")
    links = value_at(document, at)
    if isinstance(links, list) and sum(map(_route_count, links)) > MAX_ROUTES:
        message = f"the links join over {MAX_ROUTES:,} pairs of a source and a destination"
        yield Finding(at, TOO_LARGE, message, "Split the pipeline.")


def check_setting_sizes(section: Document, at: DocumentPath) -> Iterator[Finding]:
    """Report overlong names and lists in the project's settings, or an environment's at `at`."""
    if at and len(str(at[-1])) > MAX_NAME:
        yield _too_long(at, "an environment's name")
    for path, text in texts({key: section[key] for key in section if key in _SETTING_NAMES}, at):
        if len(text) > MAX_NAME:
            yield _too_long(path, label(path))
    for key in _PATTERN_LISTS:
        if len(section.get(key, ())) > MAX_PATTERNS:
            message = f"{key} has over {MAX_PATTERNS:,} entries"
            yield Finding((*at, key), TOO_LARGE, message, "Cover several with one pattern.")


def _too_long(path: DocumentPath, what: str) -> Finding:
    return Finding(path, TOO_LARGE, f"{what} is over {MAX_NAME:,} characters long", "Shorten it.")


def _route_count(link: Any) -> int:
    match link:
        case {"source": list(sources), "destination": list(destinations)}:
            return len(sources) * len(destinations)
    return 0

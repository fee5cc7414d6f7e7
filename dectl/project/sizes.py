"""The limits on one object, checked before anything that takes longer the larger it is."""

from collections.abc import Iterator
from typing import Any

from dectl.model.desired import Document
from dectl.model.shapes import value_at
from dectl.project.findings import Finding, label, texts
from dectl.project.limits import MAX_NAME, MAX_ROUTES, TOO_LARGE
from dectl.project.placeholders import NAMES


def check_sizes(document: Document) -> Iterator[Finding]:
    for path, text in texts(document):
        if len(text) > MAX_NAME and NAMES.intersection(path[-2:]) and "data" not in path:
            message = f"{label(path)} is over {MAX_NAME:,} characters long"
            yield Finding(path, TOO_LARGE, message, "Shorten it.")
    at = ("manifest", "links")
    links = value_at(document, at)
    if isinstance(links, list) and sum(map(_routes, links)) > MAX_ROUTES:
        message = f"the links join over {MAX_ROUTES:,} pairs of a source and a destination"
        yield Finding(at, TOO_LARGE, message, "Split the pipeline.")


def _routes(link: Any) -> int:
    match link:
        case {"source": list(sources), "destination": list(destinations)}:
            return len(sources) * len(destinations)
    return 0

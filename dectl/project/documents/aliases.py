"""Other names and places for a key, from vastde's flags and from the requests that it sends."""

from collections.abc import Iterator, Mapping
from typing import Any

from dectl.model.desired import Document, DocumentPath
from dectl.model.diagnostics import did_you_mean
from dectl.model.kinds import KINDS
from dectl.model.shapes import value_at
from dectl.project.findings import Finding

ALIASES: dict[str, Mapping[str, tuple[str, ...]]] = {k: rules.aliases for k, rules in KINDS.items()}
_PLACES = {
    key: [tuple(name.split(".")) for name in (key, *others)]
    for aliases in ALIASES.values()
    for key, others in aliases.items()
}
_OTHER_PLACES = {
    kind: [place for key in aliases for place in _PLACES[key][1:]]
    for kind, aliases in ALIASES.items()
}
_ROOTS = {kind: {place[0] for place in places} for kind, places in _OTHER_PLACES.items()}


def has_aliases(kind: str, document: Document) -> bool:
    return not _ROOTS[kind].isdisjoint(document)


def spellings_of(key: str, document: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each place at which a document gives `key` a value, with that value."""
    for place in _PLACES.get(key, ()):
        if (value := value_at(document, place)) is not None:
            yield place, value


def as_written(document: Any, path: DocumentPath) -> DocumentPath:
    """Spell a path as `document` does."""
    for place, _ in spellings_of(str(path[0]), document) if path else ():
        return (*place, *path[1:])
    return path


def without_aliases(kind: str, document: Document) -> tuple[Document, list[Finding]]:
    """Drop the aliases, and report what else the sections that held them contain."""
    places, roots = _OTHER_PLACES.get(kind, []), _ROOTS.get(kind, set())
    sections = {key: value for key, value in document.items() if key in roots}
    rest = {key: value for key, value in document.items() if key not in roots}
    return rest, list(_strays(sections, (), places))


def _strays(value: Any, at: tuple[str, ...], places: list[tuple[str, ...]]) -> Iterator[Finding]:
    if value is None or at in places:
        return
    known = list(dict.fromkeys(place[len(at)] for place in places if place[: len(at)] == at))
    choices = f"The keys here: {', '.join(known)}."
    if not isinstance(value, dict):
        yield Finding(at, "wrong-type", f"{at[-1]} must be a mapping", choices)
        return
    for key, part in value.items():
        if key in known:
            yield from _strays(part, (*at, key), places)
        else:
            hint = did_you_mean(key, known) or choices
            yield Finding((*at, key), "unknown-key", f'unknown key "{key}"', hint)

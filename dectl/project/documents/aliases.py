"""Alternative names and paths for a key, as in vastde's flags and in the requests it sends."""

from collections.abc import Iterator, Mapping
from typing import Any

from dectl.model.diagnostics import did_you_mean
from dectl.model.files.desired import Document, DocumentPath
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.shapes import value_at
from dectl.project.findings import Finding

ALIASES: dict[str, Mapping[str, tuple[str, ...]]] = {k: rules.aliases for k, rules in KINDS.items()}
# For each key, every path at which it may be written. The usual one comes first.
_SPELLINGS = {
    key: [tuple(name.split(".")) for name in (key, *others)]
    for aliases in ALIASES.values()
    for key, others in aliases.items()
}
_ALIAS_PATHS = {
    kind: [spelling for key in aliases for spelling in _SPELLINGS[key][1:]]
    for kind, aliases in ALIASES.items()
}
# For each kind, the top-level keys at which an alias starts.
_ALIAS_ROOTS = {
    kind: {spelling[0] for spelling in spellings} for kind, spellings in _ALIAS_PATHS.items()
}


def has_aliases(kind: str, document: Document) -> bool:
    return not _ALIAS_ROOTS[kind].isdisjoint(document)


def spellings_of(key: str, document: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each path at which a document gives `key` a value, with that value."""
    for spelling in _SPELLINGS.get(key, ()):
        if (value := value_at(document, spelling)) is not None:
            yield spelling, value


def as_written(document: Any, path: DocumentPath) -> DocumentPath:
    """Translate a path from the usual spelling to the alias that `document` uses, if any."""
    if path:
        for spelling, _ in spellings_of(str(path[0]), document):
            return (*spelling, *path[1:])
    return path


def without_aliases(kind: str, document: Document) -> tuple[Document, list[Finding]]:
    """Drop the aliased keys, and report the unknown keys in the sections that held them."""
    spellings, roots = _ALIAS_PATHS.get(kind, []), _ALIAS_ROOTS.get(kind, set())
    sections = {key: value for key, value in document.items() if key in roots}
    rest = {key: value for key, value in document.items() if key not in roots}
    return rest, list(_unknown_keys(sections, (), spellings))


def _unknown_keys(
    value: Any, at: tuple[str, ...], spellings: list[tuple[str, ...]]
) -> Iterator[Finding]:
    if value is None or at in spellings:
        return
    known = list(
        dict.fromkeys(spelling[len(at)] for spelling in spellings if spelling[: len(at)] == at)
    )
    choices = f"The keys here: {', '.join(known)}."
    if not isinstance(value, dict):
        yield Finding(at, "wrong-type", f"{at[-1]} must be a mapping", choices)
        return
    for key, part in value.items():
        if key in known:
            yield from _unknown_keys(part, (*at, key), spellings)
        else:
            hint = did_you_mean(key, known) or choices
            yield Finding((*at, key), "unknown-key", f'unknown key "{key}"', hint)

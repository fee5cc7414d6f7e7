"""The shapes that each kind's fields are written in.

A shape can turn a document's value into its canonical form, turn that back into a document, and
drop its defaults. Null and empty values count as absent, for which a shape returns None.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

Spec = dict[str, Any]
"""A canonical form: defaults spelled out, lists keyed by name, sets as sorted tuples.

A pipeline's also has `inputs`, the fingerprints that travel in `INPUTS_VARIABLE`.
"""


class Shape(Protocol):
    def canonical(self, value: Any) -> Any: ...

    def document(self, value: Any) -> Any: ...

    def without_defaults(self, value: Any) -> Any: ...


@dataclass(frozen=True)
class Value:
    """A single value.

    `spell` normalises it. `default` is filled in when it is absent. A value equal to `implied` is
    treated as absent.
    """

    spell: Callable[[Any], Any] = str
    default: Any = None
    implied: Any = None

    def canonical(self, value: Any) -> Any:
        if not value and (value is None or value in ("", [], ())):
            return self.default
        spelled = self.spell(value)
        return None if spelled == self.implied else spelled

    def document(self, value: Any) -> Any:
        return list(value) if isinstance(value, tuple) else value

    def without_defaults(self, value: Any) -> Any:
        return None if value == self.default else value


@dataclass(frozen=True)
class Texts:
    """Text by name: a map, or a list of pairs if `pair` names their two keys.

    A name that a cluster's list gives several texts keeps them all, as a tuple.
    """

    pair: tuple[str, str] | None = None

    def canonical(self, value: Any) -> dict[str, Any]:
        if not value:
            return {}
        if not self.pair:
            return {name: _text(text) for name, text in value.items()}
        name_key, text_key = self.pair
        texts: dict[str, list[str]] = {}
        for item in value:
            texts.setdefault(item[name_key], []).append(_text(item.get(text_key)))
        return {
            name: given[0] if len(set(given)) == 1 else tuple(given)
            for name, given in texts.items()
        }

    def document(self, value: dict[str, Any]) -> Any:
        if not self.pair:
            return dict(value)
        return [
            dict(zip(self.pair, (name, text), strict=True))
            for name, texts in value.items()
            for text in (texts if isinstance(texts, tuple) else [texts])
        ]

    def without_defaults(self, value: Any) -> Any:
        return value


@dataclass(frozen=True)
class Struct:
    """A mapping with known fields; any other is dropped.

    `absent` names the fields that do not apply, given the other values.
    """

    fields: Mapping[str, Shape]
    absent: Callable[[Mapping[str, Any]], tuple[str, ...]] = lambda _: ()

    def canonical(self, value: Any) -> dict[str, Any]:
        given = value or {}
        absent = self.absent(given)
        spec = {}
        for name, shape in self.fields.items():
            if name in absent:
                continue
            part = given.get(name)
            # Most values are not set, and need no call.
            spelled = (
                shape.default if part is None and type(shape) is Value else shape.canonical(part)
            )
            if spelled is not None:
                spec[name] = spelled
        return spec

    def document(self, value: dict[str, Any]) -> dict[str, Any]:
        return _filled(
            {
                name: shape.document(value[name])
                for name, shape in self.fields.items()
                if name in value
            }
        )

    def without_defaults(self, value: dict[str, Any]) -> dict[str, Any]:
        return _filled(
            {
                name: self.fields[name].without_defaults(part) if name in self.fields else part
                for name, part in value.items()
            }
        )


@dataclass(frozen=True)
class Keyed:
    """A list of structs in no particular order, matched by `key`."""

    item: Struct
    key: Callable[[dict[str, Any]], str] = lambda item: item.get("name", "")

    def canonical(self, value: Any) -> dict[str, Any]:
        if not value:
            return {}
        items = [self.item.canonical(item) for item in value]
        keyed = {self.key(item): item for item in items}
        if len(keyed) == len(items):
            return keyed
        # Two links may share their ends; number them in an order that both sides agree on.
        keyed = {}
        for item in sorted(items, key=lambda item: sorted(map(repr, leaves(item).items()))):
            key, number = self.key(item), 1
            while key in keyed:
                number += 1
                key = f"{self.key(item)} #{number}"
            keyed[key] = item
        return keyed

    def document(self, value: dict[str, Any]) -> list[Any]:
        return [self.item.document(item) for item in value.values()]

    def without_defaults(self, value: dict[str, Any]) -> dict[str, Any]:
        return {key: self.item.without_defaults(item) for key, item in value.items()}


def unordered(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(sorted({str(value) for value in values}))


TEXT = Value()
NUMBER = Value(int)
SET = Value(unordered)


def leaves(value: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten a canonical form to its values by dotted path."""
    return _add_leaves({}, value, prefix)


def _add_leaves(flat: dict[str, Any], value: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    for key, part in value.items():
        if not isinstance(part, dict):
            flat[prefix + key] = part
        elif part:
            _add_leaves(flat, part, f"{prefix}{key}.")
    return flat


def value_at(value: Any, path: Iterable[str]) -> Any:
    """The value under a path of keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: part for name, part in fields.items() if part not in (None, {}, [])}


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
